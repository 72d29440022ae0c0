"""Real values in a program, with their signs kept aside so that negation costs nothing."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce

from ..codegen.program import Program, constant_value

# Up to here a power is a few multiplications. Beyond, their rounding would add up, and pow is used.
MOST_MULTIPLIED = 16


class Real:
    """`sign * register`. A sign of 0 is a structural zero."""

    __slots__ = ("program", "register", "sign")

    def __init__(self, program: Program, register: int, sign: int = 1) -> None:
        self.program, self.register, self.sign = program, register, sign

    def like(self, other: Real | float) -> Real:
        if isinstance(other, Real):
            return other
        sign = -1 if other < 0 else 1 if other else 0
        return Real(self.program, self.program.constant(abs(other)), sign)

    @property
    def signed(self) -> int:
        """The register that holds this value, sign and all."""
        if not self.sign:
            return self.program.constant(0.0)
        return self.register if self.sign > 0 else self.program.emit("neg", self.register)

    def call(self, op: str, *others: Real | float) -> Real:
        operands = (self.like(other).signed for other in others)
        return Real(self.program, self.program.emit(op, self.signed, *operands))

    def _new(self, sign: int, op: str, *registers: int) -> Real:
        return Real(self.program, self.program.emit(op, *registers), sign)

    def __neg__(self) -> Real:
        return Real(self.program, self.register, -self.sign)

    def __abs__(self) -> Real:
        return self._new(1, "abs", self.register) if self.sign else self

    def __add__(self, other: Real | float) -> Real:
        other = self.like(other)
        if not self.sign or not other.sign:
            return self if self.sign else other
        if self.sign == other.sign:
            return self._new(self.sign, "add", *sorted((self.register, other.register)))
        first, second = (self, other) if self.sign > 0 else (other, self)
        return self._new(1, "sub", first.register, second.register)

    def __mul__(self, other: Real | float) -> Real:
        other, one = self.like(other), self.program.constant(1.0)
        sign = self.sign * other.sign
        if not sign or one in (self.register, other.register):
            return Real(self.program, self.register + other.register - one if sign else one, sign)
        return self._new(sign, "mul", *sorted((self.register, other.register)))

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Real | float) -> Real:
        return self + -other

    def __rsub__(self, other: float) -> Real:
        return -self + other

    def __truediv__(self, other: Real | float) -> Real:
        other = self.like(other)
        if not self.sign or not other.sign:
            return self.call("div", other) if self.sign else self
        return self._new(self.sign * other.sign, "div", self.register, other.register)

    def __rtruediv__(self, other: float) -> Real:
        return self.like(other) / self

    def __lt__(self, other: Real | float) -> Real:
        return self.call("less", other)

    def __gt__(self, other: Real | float) -> Real:
        return self.like(other).call("less", self)

    def __le__(self, other: Real | float) -> Real:
        return self.call("less_equal", other)

    def equals(self, other: Real | float) -> Real:
        return self.call("equal", other)

    def __and__(self, other: Real) -> Real:
        return self.call("and", other)

    def __invert__(self) -> Real:
        op, *operands = self.program.code[self.register]
        return Real(self.program, operands[0]) if op == "not" else self.call("not")

    def __or__(self, other: Real) -> Real:
        return ~(~self & ~other)

    def choose(self, then: Real | float, otherwise: Real | float) -> Real:
        return self.call("select", then, otherwise)

    def unsigned_zero(self) -> Real:
        """Turn -0.0 into 0.0."""
        zero = self.program.constant(0.0)
        op, operands = (
            ("add", (self.register, zero)) if self.sign > 0 else ("sub", (zero, self.register))
        )
        return self._new(1, op, *operands) if self.sign else self


def integer_power(program: Program, base: int, exponent: int) -> int:
    """Return a register to a positive power."""
    if exponent > MOST_MULTIPLIED:
        size = program.constant(float(min(exponent, 2**1000)))
        magnitude = program.emit("pow", program.emit("abs", base), size)
        return program.emit("copysign", magnitude, base) if exponent % 2 else magnitude
    result = base
    for bit in f"{exponent:b}"[1:]:
        result = program.emit("mul", result, result)
        if bit == "1":
            result = program.emit("mul", base, result)
    return result


def is_half_integer(exponent: tuple[float, int]) -> bool:
    """Return whether a power, given as an edge, is cheaper from a square root than from pow."""
    value, is_variable = exponent
    return not is_variable and abs(value) < 6 and value % 1 == 0.5


def root(x: Real) -> Real:
    # sqrt(-0.0) is -0.0, which would give an infinite slope the wrong sign.
    return x.unsigned_zero().call("sqrt")


def safe_scale(a: Real, b: Real) -> Real:
    """Return a power of two that keeps the squares of a and b, and their sum, in range."""
    size = abs(a) + abs(b)
    return (size > 1e150).choose(2.0**-600, (size < 1e-150).choose(2.0**600, 1))


def inversion(a: Real, b: Real) -> Real:
    scale = safe_scale(a, b)
    a, b = a * scale, b * scale
    return a * (1 / (a * a + b * b)) * scale


def _extreme(is_better: Callable[[Real, Real], Real]) -> Callable[..., Real]:
    """NaN in any operand gives NaN."""
    return lambda *operands: reduce(
        lambda a, b: b.equals(b).choose(is_better(b, a).choose(b, a), b), operands
    )


def _mod(a: Real, b: Real) -> Real:
    rest = a.call("fmod", b)
    return (rest * b.like(1).call("copysign", b) < 0).choose(rest + b, rest)


def _slope_of_root(x: Real, square: Real) -> Real:
    """Return 1/sqrt(square), where `square` is about x**2 and may overflow."""
    return 1 / (abs(x) > 1e150).choose(abs(x), root(square))


def _greatest(values: Sequence[Real]) -> Real:
    """Cheaper than `_extreme`, since it need not pass a NaN on."""
    return reduce(lambda a, b: (a > b).choose(a, b), values)


def _excess(*sizes: Real) -> Real:
    top = _greatest(sizes)
    # A whole number, so that subtracting it from an exponent mostly rounds nothing.
    beyond = (top - (top > 100).choose(100, (top < -100).choose(-100, top))).call("floor")
    return (abs(top) < math.inf).choose(beyond, 0)


def _relative_exponentials(exponents: Sequence[Real]) -> tuple[Real, list[Real], Real]:
    """Return the greatest exponent, each term over the greatest, and the sum of those less one."""
    top = _greatest(exponents)
    terms = [x.equals(top).choose(0, x - top).call("exp") for x in exponents]
    largest = rest = top.like(0)
    for term in terms:
        rest += (term > largest).choose(largest, term)
        largest = (largest < term).choose(term, largest)
    return top, terms, rest


def _log_sum(*exponents: Real) -> Real:
    top, _, rest = _relative_exponentials(exponents)
    return top + rest.call("log1p")


def _portion(k: Real, *exponents: Real) -> Real:
    _, terms, rest = _relative_exponentials(exponents)
    return terms[int(_order(k))] * (1 / (1 + rest))


def _bose(x: Real) -> Real:
    above = 1 / abs(x).call("expm1")
    return (x < 0).choose(-1 - above, above)


def _log_expm1(x: Real) -> Real:
    u = -abs(x)
    below = (u < -0.7).choose((-u.call("exp")).call("log1p"), (-u.call("expm1")).call("log"))
    return below + (x > 0).choose(x, 0)


def _lambertw_of_exp(u: Real) -> Real:
    """Solve `w + log(w) = u` by Newton's method, from the first terms of the asymptotic series."""
    w = u - u.call("log") * (1 - 1 / u)
    for _ in range(2):
        w += (u - w - w.call("log")) / (1 + 1 / w)
    return w


def _radial(order: float, r: Real) -> Real:
    if order < 0:
        return r.call("cos")
    if order > 0:
        return r.like(order).call("spherical", r)
    return r.equals(0).choose(1, r.call("sin") * (1 / r))


def _order(k: Real) -> float:
    return k.sign * constant_value(k.program.code[k.register])


# The ops of the table that `codegen` has no routine for.
RECIPES: dict[str, Callable[..., Real]] = {
    "abs": abs,
    "sign": lambda x: (abs(x) > 0).choose(x.like(1).call("copysign", x), abs(x)),
    "arg": lambda x: (x < 0).choose(math.pi, x.equals(x).choose(0, x)),
    "max": _extreme(Real.__gt__),
    "min": _extreme(Real.__lt__),
    "frac": lambda x: x - x.call("floor"),
    "mod": _mod,
    "quotient": lambda a, b: ((a - _mod(a, b)) / b + 0.5).call("floor"),
    "divide": lambda a, b: a / b,
    "atan2": lambda y, x: y.unsigned_zero().call("atan2", x.unsigned_zero()),
    "inversion": inversion,
    "one_minus_square": lambda x: (1 - x) * (1 + x),
    "atan_slope": lambda x: 1 / (1 + x * x),
    "asinh_slope": lambda x: _slope_of_root(x, 1 + x * x),
    "acosh_slope": lambda x: _slope_of_root(x, (x - 1) * (x + 1)),
    "bose": _bose,
    "logaddexp": lambda a, b: (
        (a > b).choose(a, b) + a.equals(b).choose(0, -abs(a - b)).call("softplus")
    ),
    "log_sum": _log_sum,
    "portion": _portion,
    "excess": _excess,
    "weighted_exp": lambda w, u: w.equals(0).choose(0, w * u.call("exp")),
    "log_chance": lambda k, m, p: k * p.call("log") + m * (-p).call("log1p"),
    "zero_times": lambda w, u: w.equals(0).choose(0, w * u),
    "lambertw_of_exp": _lambertw_of_exp,
    "log_expm1": _log_expm1,
    "power_log": lambda k, x, e, y: (x.equals(0) & y.equals(0)).choose(
        0, y * Real(x.program, integer_power(x.program, x.call("log").register, int(_order(k))))
    ),
    "odd_power": lambda x, e, size: RECIPES["sign"](x) * size,
    "radial": lambda k, u, r: _radial(_order(k), r),
    "li": lambda x: x.call("log").call("Ei"),
    "nearest": lambda x: (x + 0.5).call("floor"),
    "refined": lambda rough, exact: exact,
    "pochhammer": lambda x, k, value: value,
}
