"""The one class that users work with."""

from __future__ import annotations

import copy
import copyreg
import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from inspect import Signature
from typing import TYPE_CHECKING, Any, Literal

import sympy

from . import forms
from .algebra.kernel_graph import KernelGraph
from .attributes import user_attributes
from .building import requests
from .building.built import Built
from .caching import cached_property
from .calling import labels, signature, sparse
from .calling.caller import Caller, make_caller
from .calling.kernel import Kernel
from .calling.source import c_function, native_source
from .calling.units import require_no_units
from .calls import Call, Callee, Outline
from .codegen import foreign
from .codegen.system.vectorcall import with_vectorcall
from .composition import value_of
from .constructs.naming import with_named_roots
from .definition import Definition, Kind, Model
from .errors import InputTypeError, InputValueError, require_scipy
from .reading.model import read_model
from .reading.source import source_of
from .trees import describe

if TYPE_CHECKING:
    from .check import Report

Convention = Literal["hermitian", "jax"]


@with_vectorcall
class Function:
    """SymPy expressions as a callable that can be differentiated, shown and checked.

    `args` lists the arguments as for `sympy.lambdify`. `outputs` is an expression, a list, Matrix
    or Array of them, or a tuple of those. `steps` are assignments that the outputs may use, as
    `sympy.cse` gives them. Axes after an argument's own shape are batch axes.

    >>> import sympy, symad
    >>> x, y = sympy.symbols("x y")
    >>> f = symad.Function([x, y], x**2 * y)
    >>> f(3, 2)
    18.0
    >>> f([1, 2, 3], 2)
    array([ 2.,  8., 18.])
    """

    # `__call__` is a slot that holds the native entry point, so a call runs no Python code.
    __slots__ = ("__call__", "__dict__", "__weakref__")
    __call__: Callable[..., Any]
    definition: Definition
    # The Function that this is a copy of, and whose machine code it shares.
    copied_from: Function | None = None

    def __init__(self, args: Any, outputs: Any, steps: Iterable | None = None) -> None:
        self._start(read_model(args, outputs, steps), None)

    def _start(self, definition: Definition, built: Built | None) -> Function:
        self.definition = definition
        if built is not None:
            self.built = built
        elif isinstance(definition, Model):
            # A fault in the model is reported now, even where the rest of the work can wait.
            if (outlines := source_of(definition).outlines(definition)) is not None:
                self.results = outlines
            else:
                _ = self.built
        # A weak reference leaves no cycle, so machine code is freed as soon as the Function is.
        self.__call__ = partial(_call, weakref.ref(self))
        return self

    @classmethod
    def from_definition(cls, definition: Definition, built: Built | None = None) -> Function:
        """Only a Model may come without its graph."""
        return object.__new__(cls)._start(definition, built)

    @cached_property
    def built(self) -> Built:
        assert isinstance(self.definition, Model)
        return Built.from_model(KernelGraph(), self.definition)

    @cached_property
    def results(self) -> Sequence[Outline]:
        return [result.outline(self.built.graph) for result in self.built.results]

    @cached_property
    def callee(self) -> Callee:
        return Callee(self.definition, self.results)

    @cached_property
    def caller(self) -> Caller:
        original = self.copied_from
        return original.caller if original else make_caller(self.definition, self.built)

    # Derivatives

    def _derive(self, kind: Kind, wrt: Any, **options: Any) -> Function:
        definition = requests.derivative(self.definition, self.results, kind, wrt, **options)
        return self.from_definition(definition, self.built.derived(definition))

    def diff(self, *variables: Any) -> Function:
        """Return a partial derivative, of the same shape. It is spelled like `sympy.diff`.

        >>> import sympy, symad
        >>> x, y = sympy.symbols("x y")
        >>> symad.Function([x, y], x**3 * y).diff(x, 2).expr
        6*x*y
        """
        if not variables:
            variables = tuple(v for a in self.definition.arguments for v in a.variables)
            if len(variables) != 1:
                raise InputValueError("Name the variable to differentiate by, as in f.diff(x).")
        return self._derive("diff", requests.expand_orders(variables))

    def gradient(self, wrt: Any = None, *, convention: Convention = "hermitian") -> Function:
        """Return the gradient of a scalar, with shape `(n,)`, or that of a lone data array.

        `wrt` is a variable, an argument or a list of them. By default it is every argument but
        data arrays, tangents and cotangents.

        >>> import sympy, symad
        >>> x, y = sympy.symbols("x y")
        >>> symad.Function([x, y], x**2 * y).gradient()(3, 2)
        array([12.,  9.])
        """
        return self._derive("gradient", wrt, convention=convention)

    def jacobian(self, wrt: Any = None, sparse: bool = False) -> Function:
        """Return the Jacobian: this shape plus `(n,)`, or a `scipy.sparse.csc_array` if `sparse`.

        >>> import sympy, symad
        >>> x, y = sympy.symbols("x y")
        >>> symad.Function([x, y], [x * y, x + y]).jacobian().expr
        Matrix([
        [y, x],
        [1, 1]])
        """
        return self._derive("jacobian", wrt, sparse=sparse)

    def hessian(self, wrt: Any = None, sparse: bool = False) -> Function:
        """Return the Hessian, exactly symmetric: this shape plus `(n, n)`.

        >>> import sympy, symad
        >>> x, y = sympy.symbols("x y")
        >>> symad.Function([x, y], x**2 * y).hessian()(3, 2).tolist()
        [[4.0, 6.0], [6.0, 0.0]]
        """
        return self._derive("hessian", wrt, sparse=sparse)

    def jvp(self, wrt: Any = None) -> Function:
        """Return the Jacobian times a tangent, which follows the last argument in `wrt`.

        >>> import sympy, symad
        >>> x, y = sympy.symbols("x y")
        >>> symad.Function([x, y], x * y).jvp()(3, 2, [1, 10])
        32.0
        """
        return self._derive("jvp", wrt)

    def vjp(self, wrt: Any = None, *, convention: Convention = "hermitian") -> Function:
        """Return a cotangent times the Jacobian. The cotangent follows the last argument in `wrt`.

        >>> import sympy, symad
        >>> x, y = sympy.symbols("x y")
        >>> symad.Function([x, y], [x * y, x]).vjp()(3, 2, [1, 10])
        array([12.,  3.])
        """
        return self._derive("vjp", wrt, convention=convention)

    def wirtinger(self, wrt: Any = None) -> Function:
        """Return the pair of Jacobians by `z` and by `conjugate(z)`.

        >>> import sympy, symad
        >>> z = sympy.Symbol("z", complex=True)
        >>> symad.Function(z, sympy.Abs(z) ** 2).wirtinger().expr
        (Matrix([[conjugate(z)]]), Matrix([[z]]))
        """
        return self._derive("wirtinger", wrt)

    # Closed forms

    @property
    def args(self) -> tuple:
        """The arguments, tangents and cotangents included, as the constructor takes them.

        >>> import sympy, symad
        >>> x = sympy.Symbol("x")
        >>> symad.Function(x, x**2).jvp().args
        (x, [v_0])
        """
        return tuple(argument.as_given() for argument in self.definition.arguments)

    @property
    def expr(self) -> Any:
        """The closed form, in the user's own symbols and with canonical signs.

        >>> import sympy, symad
        >>> x = sympy.Symbol("x")
        >>> symad.Function(x, x * sympy.exp(x)).diff(x).expr
        (x + 1)*exp(x)
        """
        # A Matrix can be edited, so each reader gets its own.
        parts = self._expr if self.definition.is_tuple else (self._expr,)
        parts = tuple(p.copy() if isinstance(p, sympy.MatrixBase) else p for p in parts)
        return parts if self.definition.is_tuple else parts[0]

    @cached_property
    def _expr(self) -> Any:
        return forms.closed_form(self.definition, self.built.results)

    @property
    def steps(self) -> tuple[list[tuple[sympy.Basic, sympy.Basic]], list[sympy.Expr]]:
        """`(assignments, results)` like `sympy.cse`, with the results flat. Linear in size.

        >>> import sympy, symad
        >>> x, y = sympy.symbols("x y")
        >>> symad.Function([x, y], sympy.sin(x * y)).gradient().steps
        ([(x0, cos(x*y))], [x0*y, x*x0])
        """
        found = forms.steps(self.definition, self.built.results)
        return with_named_roots(*found, self.definition.arguments)

    @property
    def sparsity(self) -> Any:
        """Where a matrix result can be non-zero, as a boolean `csc_array`. Nothing is evaluated.

        >>> import sympy, symad
        >>> x, y = sympy.symbols("x y")
        >>> symad.Function([x, y], [x * y, y]).jacobian(sparse=True).sparsity.toarray().tolist()
        [[True, True], [False, True]]
        """
        if self.definition.is_tuple or len(self.results[0].shape) != 2:
            raise InputValueError("sparsity is for one result with two axes, such as a Jacobian.")
        require_scipy("sparsity")
        return sparse.sparsity(self.definition.arguments, self.built)

    def __repr__(self) -> str:
        return forms.as_text(self.definition, self.built)

    def _repr_latex_(self) -> str:
        return forms.as_latex(self.definition, self.built)

    # Native code

    def source(self, language: Literal["llvm", "asm", "c"] = "llvm") -> str:
        """Return the generated code as text: LLVM IR, this CPU's assembly, or one C99 function.

        >>> import sympy, symad
        >>> x = sympy.Symbol("x")
        >>> "fmul" in symad.Function(x, x**2).source("llvm")
        True
        """
        if language not in ("llvm", "asm", "c"):
            raise InputValueError(
                f'The language is "llvm", "asm" or "c", not {describe(language)}.'
            )
        if language == "c":
            return c_function(self.definition.arguments, self.built)
        return native_source(self.caller, as_assembly=language == "asm")

    def compile(self) -> Function:
        """Optimise now rather than when hot, and return this Function.

        >>> import sympy, symad
        >>> x = sympy.Symbol("x")
        >>> symad.Function(x, x**2).compile()(3)
        9.0
        """
        self.caller.usual.optimise()
        return self

    @cached_property
    def cfunc(self) -> Any:
        """A ctypes pointer to `int64_t f(const double *inputs, double *outputs)`, for Numba and C.

        Arguments and results lie one after another, each in row-major order, and a complex number
        is two doubles. Each data array adds a pointer and its lengths. It returns 0 on success.
        The kernel lives as long as this object does.

        >>> import numpy as np, sympy, symad
        >>> x, y = sympy.symbols("x y")
        >>> inputs, outputs = np.array([3.0, 2.0]), np.empty(1)
        >>> symad.Function([x, y], x * y).cfunc(inputs.ctypes.data, outputs.ctypes.data), outputs
        (0, array([6.]))
        """
        kernel: Kernel = self.caller
        if kernel.lowered.hidden:  # Only Python can find a pattern, so C gets a list of terms.
            kernel = Kernel(self.definition.arguments, self.built, is_listed=True)
        return foreign.flat_function(kernel.usual)

    def check(self, /, *point: Any, rtol: float = 1e-9, atol: float = 0.0, **named: Any) -> Report:
        """Compare the kernel with dual numbers. Return a report, or raise `CheckError`.

        >>> import sympy, symad
        >>> x = sympy.Symbol("x")
        >>> symad.Function(x, sympy.tanh(x)).hessian().check(0.5).ok
        True
        """
        from .checking import check

        point = labels.unlabelled(
            self.definition, signature.bind(self.definition.arguments, point, named)
        )
        return check(self.definition, self.caller, self, point, rtol, atol)

    # Protocols

    @property
    def __signature__(self) -> Signature:
        return signature.signature(self.definition.arguments)

    def __copy__(self) -> Function:
        twin = self.from_definition(self.definition, self.built)
        vars(twin).update(user_attributes(self), copied_from=self.copied_from or self)
        return twin

    def __deepcopy__(self, memo: dict) -> Function:
        twin = memo[id(self)] = copy.copy(self)
        vars(twin).update(copy.deepcopy(user_attributes(self), memo))
        return twin

    def __reduce__(self) -> Any:
        # `symad.storage` registers how to pickle a Function. This extends that to subclasses.
        return copyreg.dispatch_table[Function](self)


def _call(reference: weakref.ref[Function], /, *args: Any, out: Any = None, **kwargs: Any) -> Any:
    """Handle the first call, and every call that the native entry point passes on."""
    function = reference()
    if function is None:
        raise InputValueError("This Function no longer exists. Keep it, not only its `__call__`.")
    arguments = function.definition.arguments
    args = signature.bind(arguments, args, kwargs)
    if out is not None:
        require_no_units(out)
    if any(map(signature.is_symbolic, args)):
        if out is not None:
            raise InputTypeError("`out` is for numbers, and this call has SymPy expressions.")
        return value_of(Call.of(function, signature.operands(arguments, args)))
    if labels.has_labels(args):
        return labels.call(function.definition, function, args, out)
    return function.caller.first_call(function, partial(_call, reference), args, out)


def join(*functions: Function) -> Function:
    """Return one Function that gives the tuple of their results, and shares their work.

    >>> import sympy, symad
    >>> x = sympy.Symbol("x")
    >>> f = symad.Function(x, x**3)
    >>> symad.join(f, f.diff(x))(2)
    (8.0, 12.0)
    """
    for function in functions or [None]:
        if not isinstance(function, Function):
            raise InputTypeError(f"join takes one or more Functions, not {describe(function)}.")
    definition = requests.joined([function.definition for function in functions])
    return Function.from_definition(
        definition, Built.joined([function.built for function in functions])
    )
