"""The dual number and its arithmetic.

The outermost layer of a dual belongs to the innermost call. A number that does not depend on a
perturbation has no layer for it, which keeps structural zeros exact.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from sympy import SympifyError

from ..errors import InputTypeError
from . import primals
from .lanes import Lanes
from .primals import Context, Number
from .tags import Scope, Tag, scope_of


class Sparse(dict):
    """A tangent in many directions at once. Directions that it lacks are exactly zero."""

    __slots__ = ()


# The tangent, by a complex variable, of what has passed through conjugate, re, im or Abs.
NOT_HOLOMORPHIC = "not holomorphic"
Tangent = Any  # a Number, a Sparse of them, or NOT_HOLOMORPHIC


class NumPyHooks:
    """How a dual meets NumPy. `arrays` fills these in, since its formulas are built on Dual."""

    ufuncs: Mapping[str, Callable[..., Number]]
    elementwise: Callable[..., Any]
    apply_ufunc: Callable[..., Any]
    apply_function: Callable[..., Any]


def _operator(method: Callable[[Number, Number], Number], reflected: bool = False) -> Any:
    """Return an operator of Dual, which takes any number or array as its other operand."""

    def call(self: Dual, other: Any) -> Number:
        if type(other) is not Dual and type(other) is not float:
            if isinstance(other, np.ndarray) and not isinstance(other, Lanes):
                return NumPyHooks.elementwise(call, self, other)
            if (other := admit(other, like=self)) is None:
                return NotImplemented
        return method(other, self) if reflected else method(self, other)

    return call


def _ufunc(name: str) -> Callable[..., Number]:
    return lambda *operands: NumPyHooks.ufuncs[name](*operands)


def comparison(test: Callable[[Any, Any], Any]) -> Callable[[Number, Number], bool]:
    def compare(a: Number, b: Number) -> bool:
        a, b = primal(a), primal(b)
        if test not in (operator.eq, operator.ne) and (
            primals.is_complex(a) or primals.is_complex(b)
        ):
            raise InputTypeError("complex numbers have no order. Compare their `re` or `Abs`.")
        return bool(test(a, b))

    return compare


def add(a: Number, b: Number) -> Number:
    if _level(a) < _level(b):
        a, b = b, a
    if not isinstance(a, Dual):
        return a + b
    if _level(b) < a._scope.level:
        return layer(add(a.value, b), a.tangent, a._scope)
    return layer(add(a.value, b.value), total_tangent((a.tangent, b.tangent)), a._scope)


def negate(x: Number) -> Number:
    if not isinstance(x, Dual):
        return -x
    return layer(negate(x.value), each(negate, x.tangent), x._scope)


def subtract(a: Number, b: Number) -> Number:
    return add(a, negate(b))


def multiply(a: Number, b: Number) -> Number:
    if _level(a) < _level(b):
        a, b = b, a
    if not isinstance(a, Dual):
        return a * b
    if _level(b) < a._scope.level:
        return layer(multiply(a.value, b), scale(a.tangent, b), a._scope)
    if a is b and isinstance(a, Kink):
        return a.square()
    tangent = total_tangent((scale(a.tangent, b.value), scale(b.tangent, a.value)))
    return layer(multiply(a.value, b.value), tangent, a._scope)


def divide(a: Number, b: Number) -> Number:
    if (scope := innermost((a, b))) is None:
        return primals.divide(a, b)
    (a, da), (b, db) = split(a, scope), split(b, scope)
    quotient = divide(a, b)
    # Dividing last avoids b**2, which overflows long before the slope does.
    tangents = [] if da is None else [da]
    if db is not None:
        tangents.append(scale(db, negate(quotient)))
    return layer(quotient, each(lambda t: divide(t, b), total_tangent(tangents)), scope)


class Dual:
    """`value + tangent * epsilon`, where `tag` says which epsilon. Both parts may be duals.

    Operators, `abs` and NumPy's ufuncs carry the tangent along; comparisons read the value. Inside
    `gradient`, `jacobian` and `hessian`, `tangent` is a dict with one entry for each direction.

    >>> import numpy as np
    >>> from symad.dual import Dual, Tag
    >>> x = Dual(3.0, 1.0, Tag("x"))
    >>> x * x + np.exp(x - 3)
    Dual(10.0, 7.0, Tag('x'))
    """

    __slots__ = ("_scope", "tangent", "value")
    value: Number
    tangent: Tangent
    _scope: Scope

    def __new__(cls, value: Number, tangent: Number, tag: Tag) -> Dual:
        value, tangent = require_number(value, "`value`"), require_number(tangent, "`tangent`")
        scope = scope_of(tag)
        if max(_level(value), _level(tangent)) < scope.level:
            return layer(value, tangent, scope)
        return add(value, multiply(tangent, layer(0.0, 1.0, scope)))

    @property
    def tag(self) -> Tag:
        return self._scope.tag

    @property
    def real(self) -> Number:
        return real(self)

    @property
    def imag(self) -> Number:
        return imag(self)

    __add__ = __radd__ = _operator(add)
    __mul__ = __rmul__ = _operator(multiply)
    __sub__, __rsub__ = _operator(subtract), _operator(subtract, True)
    __truediv__, __rtruediv__ = _operator(divide), _operator(divide, True)
    __pow__, __rpow__ = _operator(_ufunc("power")), _operator(_ufunc("power"), True)
    __mod__, __rmod__ = _operator(_ufunc("remainder")), _operator(_ufunc("remainder"), True)
    __floordiv__ = _operator(_ufunc("floor_divide"))
    __rfloordiv__ = _operator(_ufunc("floor_divide"), True)
    __lt__, __le__ = _operator(comparison(operator.lt)), _operator(comparison(operator.le))
    __gt__, __ge__ = _operator(comparison(operator.gt)), _operator(comparison(operator.ge))
    __eq__, __ne__ = _operator(comparison(operator.eq)), _operator(comparison(operator.ne))
    __hash__ = None  # type: ignore[assignment]  # a cache would mix up equal values' tangents
    __neg__, __pos__, __abs__ = negate, _ufunc("positive"), _ufunc("absolute")

    def __divmod__(self, other: Number) -> tuple[Number, Number]:
        return self // other, self % other

    def __rdivmod__(self, other: Number) -> tuple[Number, Number]:
        return other // self, other % self

    def __bool__(self) -> bool:
        return self != 0

    def __floor__(self) -> int:
        return math.floor(primal(self))

    def __ceil__(self) -> int:
        return math.ceil(primal(self))

    def __int__(self) -> int:
        return int(primal(self))

    __trunc__ = __int__

    def __round__(self, digits: int | None = None) -> Number:
        return round(primal(self), digits)

    def __float__(self) -> NoReturn:
        raise dropped_tangent()

    __complex__ = __float__

    def _sympy_(self) -> NoReturn:
        """Make `Rational(1, 2) * dual` fall back to this class's operator."""
        raise SympifyError(self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return NumPyHooks.apply_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return NumPyHooks.apply_function(function, args, options)

    def __getattr__(self, name: str) -> Callable[..., Number]:
        if name == "__array_struct__" and is_complex(self):  # NumPy asks this of a new element
            self._scope.has_loose_array = True
        # On an object array, `np.sin` calls the method `sin` of each element.
        if name.startswith("_") or name not in NumPyHooks.ufuncs:
            raise AttributeError(f"a dual number has no attribute {name!r}")
        return lambda *others: NumPyHooks.ufuncs[name](self, *others)

    def __deepcopy__(self, memo: object = None) -> Dual:
        return self

    __copy__ = __deepcopy__

    def __reduce__(self) -> NoReturn:
        raise InputTypeError(
            "a dual number cannot be pickled: its perturbation exists only in this process. "
            "Take the whole derivative in the other process, or use threads."
        )

    def __repr__(self) -> str:
        return f"Dual({self.value!r}, {self.tangent!r}, {self.tag!r})"

    def __format__(self, spec: str) -> str:
        return format(primal(self), spec) if spec else repr(self)


class Kink(Dual):
    """`abs(operand)` at 0. Its square is smooth, which `Abs'(0) = 0` alone would hide."""

    __slots__ = ("operand",)
    operand: Dual

    def square(self) -> Number:
        return real(multiply(self.operand, conjugate(self.operand)))


def dropped_tangent() -> InputTypeError:
    return InputTypeError(
        "a dual number cannot become a float, which would drop its derivative. Use NumPy's "
        "functions (`np.sin`) for those of math, cmath or mpmath, and arrays of `dtype=object`; "
        "or take `.value` if the derivative is not wanted."
    )


def layer(value: Number, tangent: Tangent, scope: Scope, cls: type[Dual] = Dual) -> Any:
    """Return a dual whose parts hold only scopes further out than `scope`."""
    if not scope.is_open:
        raise scope.escaped()
    self = object.__new__(cls)
    self.value, self.tangent, self._scope = value, tangent, scope
    return self


def _level(x: Number) -> int:
    return x._scope.level if isinstance(x, Dual) else -1


def innermost(values: Iterable[Number]) -> Scope | None:
    scope = None
    for x in values:
        if isinstance(x, Dual) and (scope is None or x._scope.level > scope.level):
            scope = x._scope
    return scope


def split(x: Number, scope: Scope) -> tuple[Number, Tangent | None]:
    """Return the value and tangent in `scope`, which no layer of `x` may lie inside."""
    return (x.value, x.tangent) if isinstance(x, Dual) and x._scope is scope else (x, None)


def primal(x: Number) -> Number:
    """Return the primal: the number under every layer."""
    while isinstance(x, Dual):
        if not x._scope.is_open:
            raise x._scope.escaped()
        x = x.value
    return x


def with_primal(x: Number, value: Number) -> Number:
    """Return `value` with the tangents of `x`."""
    if not isinstance(x, Dual):
        return value
    return layer(with_primal(x.value, value), x.tangent, x._scope)


def is_complex(x: Number) -> bool:
    return primals.is_complex(primal(x))


def context_of(*values: Number) -> Context:
    return primals.context_of(*map(primal, values))


def constant(value: Number, like: Number) -> Number:
    """Return an exact `value` in the precision of `like`."""
    return primals.convert(value, context_of(like))


def admit(x: object, like: Number = 0.0) -> Number | None:
    """Return a user's number, in at least the precision of `like`; None if it is no number."""
    if isinstance(x, np.ndarray) and x.ndim == 0:
        x = x.item()
    if isinstance(x, Dual):
        primal(x)  # refuses one that has escaped
        return x
    number = primals.admit(x)
    return None if number is None else primals.convert(number, context_of(number, like))


def require_number(x: object, what: str, like: Number = 0.0) -> Number:
    if (number := admit(x, like)) is None:
        raise InputTypeError(
            f"{what} is a {type(x).__name__}. It must be a float, an int, a complex number, "
            "an mpmath number or a dual number."
        )
    return number


def each(change: Callable[[Number], Number], tangent: Tangent) -> Tangent:
    """Apply `change` in every direction."""
    if type(tangent) is Sparse:
        return Sparse({k: t if t is NOT_HOLOMORPHIC else change(t) for k, t in tangent.items()})
    return tangent if tangent is NOT_HOLOMORPHIC else change(tangent)


def scale(tangent: Tangent, factor: Number) -> Tangent:
    return each(lambda t: multiply(t, factor), tangent)


def total(terms: Sequence[Number]) -> Number:
    """Add one or more terms, at a cost that follows their non-zeros."""
    if (scope := innermost(terms)) is None:
        return sum(terms[1:], terms[0])
    parts = [split(x, scope) for x in terms]
    tangent = total_tangent([t for _, t in parts if t is not None])
    return layer(total([value for value, _ in parts]), tangent, scope)


def total_tangent(tangents: Sequence[Tangent]) -> Tangent:
    if len(tangents) == 1:
        return tangents[0]
    if type(tangents[0]) is not Sparse:
        return NOT_HOLOMORPHIC if any(t is NOT_HOLOMORPHIC for t in tangents) else total(tangents)
    result = Sparse(tangents[0])
    shared: dict[Any, list[Number]] = {}
    for tangent in tangents[1:]:
        for key, t in tangent.items():
            if key in result:
                shared.setdefault(key, [result[key]]).append(t)
            else:
                result[key] = t
    for key, terms in shared.items():
        result[key] = total_tangent(terms)
    return result


def map_parts(change: Callable[[Number], Number], x: Number) -> Number:
    """Apply `change` to every primal and every part of a tangent in `x`."""
    if not isinstance(x, Dual):
        return change(x)
    tangent = each(lambda t: map_parts(change, t), x.tangent)
    return layer(map_parts(change, x.value), tangent, x._scope)


def _not_holomorphic(change: Callable[[Number], Number], x: Number) -> Number:
    """Apply a map that is linear over the reals only."""
    if not isinstance(x, Dual):
        return change(x)
    tangent = each(lambda t: _not_holomorphic(change, t), x.tangent)
    if None in x._scope.holomorphic:
        tangent = NOT_HOLOMORPHIC
    elif x._scope.holomorphic:
        tangent.update(dict.fromkeys(x._scope.holomorphic.intersection(tangent), NOT_HOLOMORPHIC))
    return layer(_not_holomorphic(change, x.value), tangent, x._scope)


def conjugate(x: Number) -> Number:
    return _not_holomorphic(lambda z: z.conjugate(), x)


def real(x: Number) -> Number:
    return _not_holomorphic(lambda z: z.real, x)


def imag(x: Number) -> Number:
    return _not_holomorphic(lambda z: z.imag, x) if is_complex(x) else constant(0, x)
