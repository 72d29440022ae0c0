"""Complex values as pairs of reals, on SymPy's principal branches.

On a cut the sign of a zero is ignored: `log` and `sqrt` take it as +0, and the rest follow.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from .real import MOST_MULTIPLIED, RECIPES, Real, safe_scale


@dataclass(frozen=True)
class Complex:
    re: Real
    im: Real

    def like(self, other: Complex | Real | float) -> Complex:
        return (
            other if isinstance(other, Complex) else Complex(self.re.like(other), self.re.like(0))
        )

    def __add__(self, other: Complex | float) -> Complex:
        other = self.like(other)
        return Complex(self.re + other.re, self.im + other.im)

    def __mul__(self, other: Complex | Real | float) -> Complex:
        w = self.like(other)
        return Complex(self.re * w.re - self.im * w.im, self.re * w.im + self.im * w.re)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Complex:
        return Complex(-self.re, -self.im)

    def __sub__(self, other: Complex | float) -> Complex:
        return self + -other

    def __rsub__(self, other: float) -> Complex:
        return -self + other

    def __truediv__(self, other: Complex) -> Complex:
        if other.im.sign:
            scale = safe_scale(other.re, other.im)
            return self * scale * (other * scale).reciprocal(is_scaled=True)
        return Complex(self.re / other.re, self.im / other.re)

    def reciprocal(self, *, is_scaled: bool = False) -> Complex:
        if not self.im.sign or not self.re.sign:
            return self.like(1 / self.re) if self.re.sign else self.like(-1 / self.im).turned(1)
        if not is_scaled:
            return self.like(1) / self
        norm = self.re * self.re + self.im * self.im
        return (self.conjugate() * (1 / norm)).unless(norm.equals(math.inf), 0)

    def conjugate(self) -> Complex:
        return Complex(self.re, -self.im)

    def turned(self, direction: int) -> Complex:
        """Multiply by i or by -i."""
        return Complex(-self.im, self.re) if direction > 0 else Complex(self.im, -self.re)

    def equals(self, other: Complex | float) -> Real:
        other = self.like(other)
        return self.re.equals(other.re) & self.im.equals(other.im)

    def unless(self, condition: Real, other: Complex | float) -> Complex:
        other = self.like(other)
        return Complex(condition.choose(other.re, self.re), condition.choose(other.im, self.im))

    def __pow__(self, exponent: int) -> Complex:
        if exponent < 0:
            return self.reciprocal() ** -exponent
        if exponent > MOST_MULTIPLIED**8:
            return power(self, self.like(float(min(exponent, 2**1000))))
        result = self
        for bit in f"{exponent:b}"[1:]:
            re, im = result.re, result.im
            result = Complex((re - im) * (re + im), 2 * (re * im))
            result = result * self if bit == "1" else result
        return result if exponent else self.like(1)


def _odd(name: str, x: Real) -> Real:
    return Real(x.program, x.program.emit(name, x.register), x.sign) if x.sign else x


def _even(name: str, x: Real) -> Real:
    return Real(x.program, x.program.emit(name, x.register)) if x.sign else x.like(1)


def _abs(z: Complex) -> Real:
    return z.re.call("hypot", z.im)


def _arg(z: Complex) -> Real:
    return RECIPES["atan2"](z.im, z.re)


def _exp(z: Complex) -> Complex:
    size = z.re.call("exp") if z.re.sign else 1
    return Complex(_even("cos", z.im), _odd("sin", z.im)) * size


def _expm1(z: Complex) -> Complex:
    half = _odd("sin", z.im * 0.5)
    return Complex(z.re.call("expm1") * _even("cos", z.im) - 2 * half * half, _exp(z).im)


def _log(z: Complex) -> Complex:
    size, (a, b) = _abs(z), (abs(z.re), abs(z.im))
    large, small = (a > b).choose(a, b), (a > b).choose(b, a)
    # Near the unit circle, what `size` lost to rounding is a large part of the logarithm.
    lost = ((large - size) * (large + size) + small * small) * 0.5
    return Complex(size.call("log") + (abs(size - 1) < 0.01).choose(lost, 0), _arg(z))


def _log1p(z: Complex) -> Complex:
    whole = _log(z + 1)
    near = (z.re * (z.re + 2) + z.im * z.im).call("log1p") * 0.5
    return Complex((abs(z.re) + abs(z.im) < 0.5).choose(near, whole.re), whole.im)


def sqrt(z: Complex) -> Complex:
    scale = safe_scale(z.re, z.im)
    x, y = z.re * scale, z.im * scale
    large = ((abs(x) + (x * x + y * y).call("sqrt")) * 0.5).call("sqrt")
    large *= (scale < 1).choose(2.0**300, (scale > 1).choose(2.0**-300, 1))
    small, is_left = large.equals(0).choose(0, abs(z.im) * 0.5 / large), z.re < 0
    im = is_left.choose(large, small).call("copysign", z.im.unsigned_zero())
    return Complex(is_left.choose(small, large), im)


def power(z: Complex, w: Complex) -> Complex:
    return _exp(w * _log(z)).unless(z.equals(0) & (w.re > 0), 0).unless(w.equals(0), 1)


def _sinh(z: Complex) -> Complex:
    return Complex(_odd("sinh", z.re) * _even("cos", z.im), _even("cosh", z.re) * _odd("sin", z.im))


def _cosh(z: Complex) -> Complex:
    return Complex(_even("cosh", z.re) * _even("cos", z.im), _odd("sinh", z.re) * _odd("sin", z.im))


def _tanh(z: Complex) -> Complex:
    t, u = _odd("tanh", z.re), _odd("tan", z.im)
    return Complex(t * (1 + u * u), u * _even("sech2", z.re)) * (1 / (1 + (t * u) * (t * u)))


def _sech(z: Complex) -> Complex:
    rest = Complex(_even("cos", z.im), _odd("tanh", z.re) * _odd("sin", z.im))
    return rest.reciprocal() * _even("sech", z.re)


def _csch(z: Complex) -> Complex:
    rest = Complex(_odd("tanh", z.re) * _even("cos", z.im), _odd("sin", z.im))
    return rest.reciprocal() * _even("sech", z.re)


# The inverse functions are products of two roots, as in Kahan's "Branch cuts for complex
# elementary functions", which neither overflows nor cancels.


def _asin(z: Complex) -> Complex:
    a, b = sqrt(1 - z), sqrt(1 + z)
    return Complex(_arg(Complex((a * b).re, z.re)), (a.conjugate() * b).im.call("asinh"))


def _acos(z: Complex) -> Complex:
    return Complex(2 * _arg(Complex(sqrt(1 + z).re, sqrt(1 - z).re)), -_asin(z).im)


def _acosh(z: Complex) -> Complex:
    a, b = sqrt(z - 1), sqrt(z + 1)
    return Complex((a.conjugate() * b).re.call("asinh"), 2 * _arg(Complex(b.re, a.im)))


def _atanh(z: Complex) -> Complex:
    return (_log1p(z) - _log1p(-z)) * 0.5


def _spherical_bessel(name: str, cylindrical: str) -> Callable[[Complex, Complex], Complex]:
    def recipe(n: Complex, z: Complex) -> Complex:
        value = apply(cylindrical, [n + 0.5, z])
        value = z.like(value) / sqrt(z) * math.sqrt(math.pi / 2)
        return value.unless(z.equals(0), z.like(n.re.call(name, z.re)))

    return recipe


def _turned(function: Callable[[Complex], Complex], after: int) -> Callable[[Complex], Complex]:
    """Return `z -> i**after * function(i*z)`."""
    return lambda z: function(z.turned(1)).turned(after) if after else function(z.turned(1))


_sin, _atan, _asinh = _turned(_sinh, -1), _turned(_atanh, -1), _turned(_asin, -1)

COMPLEX_RECIPES: dict[str, Callable[..., Complex | Real]] = {
    "complex": lambda z: z,
    "conjugate": Complex.conjugate,
    "re": lambda z: z.re,
    "im": lambda z: z.im,
    "abs": _abs,
    "arg": _arg,
    "norm": lambda z: z.re * z.re + z.im * z.im,
    "sign": lambda z: (z / z.like(_abs(z))).unless(z.equals(0), 0),
    "floor": lambda z: Complex(z.re.call("floor"), z.im.call("floor")),
    "ceiling": lambda z: Complex(z.re.call("ceiling"), z.im.call("ceiling")),
    "exp": _exp,
    "exp2": lambda z: _exp(z * math.log(2)),
    "expm1": _expm1,
    "log": _log,
    "log2": lambda z: _log(z) * (1 / math.log(2)),
    "log10": lambda z: _log(z) * (1 / math.log(10)),
    "log1p": _log1p,
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": _tanh,
    "coth": lambda z: _tanh(z).reciprocal(),
    "sech": _sech,
    "csch": _csch,
    "sin": _sin,
    "cos": _turned(_cosh, 0),
    "tan": _turned(_tanh, -1),
    "cot": _turned(lambda z: _tanh(z).reciprocal(), 1),
    "sec": _turned(_sech, 0),
    "csc": _turned(_csch, 1),
    "sinc": lambda z: (_sin(z) / z).unless(z.equals(0), 1),
    "asin": _asin,
    "acos": _acos,
    "atan": _atan,
    "acot": lambda z: _atan(z.reciprocal()).unless(z.equals(0), math.pi / 2),
    "asec": lambda z: _acos(z.reciprocal()),
    "acsc": lambda z: _asin(z.reciprocal()),
    "asinh": _asinh,
    "acosh": _acosh,
    "atanh": _atanh,
    "acoth": lambda z: _atanh(z.reciprocal()).unless(z.equals(0), z.like(math.pi / 2).turned(1)),
    "asech": lambda z: _acosh(z.reciprocal()),
    "acsch": lambda z: _asinh(z.reciprocal()),
    "li": lambda z: z.like(apply("Ei", [_log(z)])).unless(z.equals(0), 0),
    "jn": _spherical_bessel("jn", "besselj"),
    "yn": _spherical_bessel("yn", "bessely"),
    "nearest": lambda z: RECIPES["nearest"](z.re),
    "refined": lambda rough, exact: exact,
}


def apply(op: str, operands: list[Complex]) -> Complex | Real:
    if op in COMPLEX_RECIPES:
        return COMPLEX_RECIPES[op](*operands)
    first, *rest = [order.re for order in operands[:-1]] + [operands[-1].re, operands[-1].im]
    return Complex(first.call(f"{op}_re", *rest), first.call(f"{op}_im", *rest))
