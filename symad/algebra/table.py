"""The elementary functions, one row each. `y` is the result, and `at` lists test points.

A rule must not overflow or cancel where the derivative itself is an ordinary number.
The rows go on in `special.py`.
"""

import math
from fractions import Fraction
from typing import Any

import sympy as sp
from sympy.codegen import cfunctions as c99
from sympy.codegen.numpy_nodes import logaddexp

from .op import Op, Term, Wirtinger, define, where
from .patterns import is_of_indices
from .tails import gate_underflow

HALF = Fraction(1, 2)
LN2, LN10 = sp.log(2), sp.log(10)
ODD: dict[str, Any] = {"parity": "odd"}
EVEN: dict[str, Any] = {"parity": "even"}
CUT: dict[str, Any] = {"has_cut": True}
REAL: dict[str, Any] = {"complex": "none"}

# fmt: off

# Powers. Integer powers are part of "mul", and closed forms keep every numeric power there.

def _power_partials(y: Term, x: Term, e: Term, *hint: Term) -> tuple:
    g = x.graph
    if g.for_closed_forms:
        return e * (y / x if g.for_steps else x ** (e - 1)), y * log(x)
    if e.is_number:
        slope = e * power_below(x, e, y)
        # A derivative holds this power times a slope of x, which is zero at the origin.
        is_bounded = hint and 0 < e.edge[0] < 1 and g.squares_in(x.edge)
        return where(~x.equals(0), slope) if is_bounded else slope, 0
    # Nothing is differentiated by an index, so its zeroth power is flat even where 1/x overflows.
    is_flat = e.equals(0) if is_of_indices(g, e.edge) else x.equals(0) & e.equals(0)
    return where(~is_flat, e * power_below(x, e, y)), power_log(1, x, e, y)


def power_below(x: Term, e: Term, y: Term) -> Term:
    """Return x**(e - 1). Given y = x**e, a kernel can mostly divide that, and save a second pow."""
    return Term(x.graph, (1, x.graph.node("pow", (x.edge, (e - 1).edge, y.edge))))


def _power_log_partials(result: Term, k: Term, x: Term, e: Term, y: Term) -> tuple:
    below = power_below(x, e, y)
    fewer = power_log(k - 1, x, e - 1, below) if k.edge[0] > 1 else below
    return 0, e * power_log(k, x, e - 1, below) + k * fewer, power_log(k + 1, x, e, y), 0


power = define("pow", sp.Pow, _power_partials, [(1.7, 0.3), (1e-30, 2.5), (3.0, 0.0)], **CUT)
# x**e * log(x)**k, given y = x**e. It is 0 where x and y are.
power_log = define("power_log", None, _power_log_partials, [(1, 1.7, 0.3), (3, 1e-30, 2.5)],
                   plain=lambda k, x, e, y: where(~(x.equals(0) & y.equals(0)), y * log(x) ** k))


def _odd_power_partials(y: Term, x: Term, e: Term, size: Term) -> tuple:
    by_size, by_exponent = _power_partials(size, absolute(x), e)
    return by_size, sign(x) * by_exponent, 0


# sign(x)*Abs(x)**e, given the power. Its slope by x has no sign(x)**2, which would be 0 at 0.
odd_power = define("odd_power", None, _odd_power_partials, [(-1.7, 0.3)])
cbrt = define("cbrt", c99.Cbrt, lambda y, x: (y**-2 / 3,), [-8.0, 0.3], **ODD, **REAL)


def _unsigned_sides(a: Term, b: Term) -> Term | None:
    if min(a.edge[0], b.edge[0]) >= 0:
        return None
    return hypot(*(-side if side.edge[0] < 0 else side for side in (a, b)))


hypot = define("hypot", c99.hypot, lambda y, a, b: (divide(a, y), divide(b, y)),
               [(3.0, -4.0), (3e100, 4e100)], **REAL, shortcut=_unsigned_sides)
# One rounding, and no reciprocal to overflow.
divide = define("divide", None, lambda y, a, b: (1 / b, -y / b), [(3.0, -4.0), (3e-100, 4e-100)],
                plain=lambda a, b: a / b)
# k*a/d, given d = c*a + b and numbers k and c. Its slope by a is not a difference.
share = define("share", None, lambda y, k, c, a, b, d: (
    0, 0, k * share(1, 1, b, c * a, d) / d, -y / d, 0), [(2, 3, 0.7, -0.4), (1, 1, 1e20, 1.5)])

# Exponentials and logarithms

exp = define("exp", sp.exp, gate_underflow, [-30.0, 0.7, 700.0])
exp2 = define("exp2", c99.exp2, lambda y, x: gate_underflow(y, x, LN2), [-30.0, 0.7])
expm1 = define("expm1", c99.expm1, lambda y, x: gate_underflow(exp(x), x), [-45.0, 1e-12])
# The slope of erf, whose routine computes it anyway.
gaussian = define("gaussian", None, lambda y, x: gate_underflow(y, x, -2 * x), [0.3, 7.0],
                  plain=lambda x: exp(-x**2), **EVEN)
# w*exp(u), which is 0 where w is, even if exp(u) overflows.
weighted_exp = define("weighted_exp", None, lambda y, w, u: (exp(u), y), [(0.3, 2.0)],
                      plain=lambda w, u: w * exp(u))
# log(Abs(exp(x) - 1))
log_expm1 = define("log_expm1", None, lambda y, x: gate_underflow(-bose(-x), x),
                   [-40.0, 1e-9, 800.0], plain=lambda x: log(absolute(exp(x) - 1)))
# w*u where w is 0 and u is an infinite logarithm. It stays 0 as u moves.
zero_times = define("zero_times", None, lambda y, w, u: (u, where(~w.equals(0), w)), [(0.3, 2.0)],
                    plain=lambda w, u: w * u)
# k*log(p) + m*log(1 - p). Its slope by p does not cancel at the mode, where fits end.
log_chance = define("log_chance", None, lambda y, k, m, p: (
    log(p), log1p(-p), (k - (k + m) * p) / (p * (1 - p))), [(3.0, 5.0, 0.3)],
    plain=lambda k, m, p: k * log(p) + m * log(1 - p))
log = define("log", sp.log, lambda y, x: (1 / x,), [0.7, 1e100], **CUT)
log2 = define("log2", c99.log2, lambda y, x: (1 / x / LN2,), [0.7], **CUT)
log10 = define("log10", c99.log10, lambda y, x: (1 / x / LN10,), [0.7], **CUT)
log1p = define("log1p", c99.log1p, lambda y, x: (1 / (1 + x),), [1e-12, -0.5], **CUT)
logistic = define("logistic", None, lambda y, x: gate_underflow(logistic_slope(x), x),
                  [-40.0, 0.3, 40.0], plain=lambda x: 1 / (1 + exp(-x)))
logistic_slope = define("logistic_slope", None, lambda y, x: gate_underflow(y, x, -tanh(x / 2)),
                        [1e-9, 40.0], plain=lambda x: exp(-x) / (1 + exp(-x)) ** 2, **EVEN)
softplus = define("softplus", None, lambda y, x: gate_underflow(logistic(x), x),
                  [-40.0, 0.3, 800.0], plain=lambda x: log(1 + exp(x)))
add_logs = define("logaddexp", logaddexp, lambda y, a, b: (logistic(a - b), logistic(b - a)),
                  [(800.0, 799.0), (0.001, -50.0)], **REAL)


def _portion_partials(y: Term, k: Term, *x: Term) -> tuple:
    """The slope by its own exponent is y*(1 - y). The other portions give that uncancelled."""
    slopes = {j: -y * portion(j, *x) for j in range(len(x)) if j != k.edge[0]}
    own = -Term(y.graph, y.graph.add([slope.edge for slope in slopes.values()]))
    return 0, *(slopes.get(j, own) for j in range(len(x)))


# log(exp(a) + exp(b) + ...), and the share of term number k in that sum.
log_sum = define("log_sum", None, lambda y, *x: [portion(k, *x) for k in range(len(x))],
                 [(0.3, -1.2), (800.0, 799.0, 760.0)])
portion = define("portion", None, _portion_partials, [(0, 0.3, -1.2), (1, 760.0, 800.0, 750.0)])
bose = define("bose", None, lambda y, x: (y * bose(-x),), [-40.0, 1e-9, 800.0],
              plain=lambda x: 1 / (exp(x) - 1))
logcosh = define("logcosh", None, lambda y, x: (tanh(x),), [1e-5, 800.0],
                 plain=lambda x: log(cosh(x)), **EVEN)

# Trigonometric functions


def _of_root(order: int, x: Term) -> Term | None:
    """cos(sqrt(u)) and sinc(sqrt(u)) are smooth at u = 0, though sqrt is not."""
    inside = x.operands_if("pow")
    if not inside or inside[1].edge != (0.5, 0) or x.is_complex or x.graph.for_closed_forms:
        return None
    return radial(order, inside[0] * x.edge[0] * x.edge[0], x)


def _sinc_partials(y: Term, x: Term) -> tuple:
    return ((cos(x) - y) / x if x.graph.for_closed_forms else -x * spherical(1, x),)


def _spherical_plain(k: Term, x: Term) -> Term:
    """Only complex operands come here."""
    order = int(k.edge[0])
    below, value = cos(x), sin(x) / x
    for n in range(order):
        below, value = value, ((2 * n + 1) * value - below) / x**2
    series = term = x.like(1 / sp.factorial2(2 * order + 1))
    for n in range(1, 14):
        term = term * x**2 * Fraction(-1, 2 * n * (2 * order + 2 * n + 1))
        series = series + term
    return where(absolute(x) < 2, series, value)


sin = define("sin", sp.sin, lambda y, x: (cos(x),), [0.4, 1e6], **ODD)
cos = define("cos", sp.cos, lambda y, x: (-sin(x),), [0.4, 1e6], **EVEN,
             shortcut=lambda x: _of_root(-1, x))
tan = define("tan", sp.tan, lambda y, x: (sec(x) ** 2 if x.is_complex else 1 + y**2,), [0.4, 1.57],
             **ODD)
cot = define("cot", sp.cot, lambda y, x: (-(csc(x) ** 2 if x.is_complex else 1 + y**2),), [0.4],
             **ODD)
sec = define("sec", sp.sec, lambda y, x: (y * tan(x),), [0.4, 2.5], **EVEN)
csc = define("csc", sp.csc, lambda y, x: (-y * cot(x),), [0.4, 2.5], **ODD)
sinc = define("sinc", sp.sinc, _sinc_partials, [1e-9, 0.4, 30.0], **EVEN,
              shortcut=lambda x: _of_root(0, x))
# j_k(x)/x**k, with j the spherical Bessel function: sinc for k = 0.
spherical = define("spherical", None, lambda y, k, x: (0, -x * spherical(k + 1, x)),
                   [(1, 1e-9), (2, -3.1), (1, 30.0), (16, 9.0), (30, 25.0), (20, -70.0)],
                   plain=_spherical_plain, **EVEN)
# spherical(k, r) as a function of u = r**2, and cos(r) for k = -1.
radial = define("radial", None, lambda y, k, u, r: (0, -radial(k + 1, u, r) / 2, 0),
                [(-1, 1e-20), (0, 0.7), (2, 900.0)], **EVEN)

# Their inverses


def _atan2_partials(angle: Term, y: Term, x: Term) -> tuple:
    if x.graph.for_closed_forms:
        return x / (x**2 + y**2), -y / (x**2 + y**2)
    return inversion(x, y), -inversion(y, x)


def _inversion_partials(y: Term, a: Term, b: Term) -> tuple:
    other = inversion(b, a)
    return (other - y) * (other + y), -2 * y * other


def _odd_but_at_zero(op: Op, x: Term) -> Term | None:
    """Closed forms follow SymPy, which takes these to be odd."""
    return -op(-x) if x.graph.for_closed_forms and x.edge[0] < 0 else None


def _over_root(x: Term, sign: int) -> Term:
    """Return 1/sqrt(1 + sign*x**2). A complex x is not squared, as that could overflow."""
    if x.is_complex and not x.graph.for_closed_forms:
        x = x * sp.I if sign > 0 else x
        return (1 - x) ** -HALF * (1 + x) ** -HALF
    return (1 + x**2 if sign > 0 else one_minus_square(x)) ** -HALF


def _reciprocal_root(x: Term, sign: int) -> Term:
    """Return 1/(x**2 * sqrt(1 + sign/x**2)), the slope of the inverse secants and cosecants."""
    if x.graph.for_closed_forms or x.is_complex:
        return x**-2 / (1 + sign * x**-2) ** HALF
    return (asinh_slope(x) if sign > 0 else acosh_slope(absolute(x))) / absolute(x)


def _one_minus_square(x: Term) -> Term:
    return 1 - x**2 if x.graph.for_closed_forms else (1 - x) * (1 + x)


one_minus_square = define("one_minus_square", None, lambda y, x: (-2 * x,), [0.999999993],
                          plain=_one_minus_square, **EVEN)
# a/(a**2 + b**2), at any scale.
inversion = define("inversion", None, _inversion_partials, [(3e-100, 4e-100), (0.5, -2.0)],
                   plain=lambda a, b: a / (a**2 + b**2), **EVEN)
atan_slope = define("atan_slope", None, lambda y, x: (-2 * (x * y) * y,), [0.3, 1e100],
                    plain=lambda x: 1 / (1 + x**2), **EVEN)
asinh_slope = define("asinh_slope", None, lambda y, x: (-(x * y) * y * y,), [0.3, 1e100],
                     plain=lambda x: _over_root(x, 1), **EVEN)
acosh_slope = define("acosh_slope", None, lambda y, x: (-(x * y) * y * y,), [1.0000001, 1e100],
                     plain=lambda x: (x - 1) ** -HALF * (x + 1) ** -HALF)
asin = define("asin", sp.asin, lambda y, x: (_over_root(x, -1),), [0.3, 0.999999993], **ODD, **CUT)
acos = define("acos", sp.acos, lambda y, x: (-_over_root(x, -1),), [-0.3, 0.999999993], **CUT)
atan = define("atan", sp.atan, lambda y, x: gate_underflow(atan_slope(x), x, is_exponential=False),
              [0.3, 1e50], **ODD, **CUT)
acot = define("acot", sp.acot,
              lambda y, x: gate_underflow(atan_slope(x), x, -1, is_exponential=False),
              [-2.0, 0.3], **CUT, shortcut=lambda x: _odd_but_at_zero(acot, x))
asec = define("asec", sp.asec, lambda y, x: (_reciprocal_root(x, -1),), [-3.0, 1.0000001], **CUT)
acsc = define("acsc", sp.acsc, lambda y, x: (-_reciprocal_root(x, -1),), [-3.0, 1e50], **ODD, **CUT)
atan2 = define("atan2", sp.atan2, _atan2_partials, [(0.5, -2.0), (3e-100, 4e-100)], **REAL)

# Hyperbolic functions

sinh = define("sinh", sp.sinh, lambda y, x: (cosh(x),), [1e-9, 30.0], **ODD)
cosh = define("cosh", sp.cosh, lambda y, x: (sinh(x),), [1e-9, 30.0], **EVEN)
# 1 - y*y would be cheaper, but has cancelled to zero by x = 20.
tanh = define("tanh", sp.tanh, lambda y, x: gate_underflow(sech2(x), x), [0.3, 20.0], **ODD)
sech2 = define("sech2", None, lambda y, x: gate_underflow(y, x, -2 * tanh(x)), [0.3, 20.0],
               plain=lambda x: sech(x) ** 2, **EVEN)
coth = define("coth", sp.coth, lambda y, x: gate_underflow(csch(x) ** 2, x, -1), [0.3, 20.0], **ODD)
sech = define("sech", sp.sech, lambda y, x: gate_underflow(y, x, -tanh(x)), [0.3, 20.0], **EVEN)
csch = define("csch", sp.csch, lambda y, x: gate_underflow(y, x, -coth(x)), [0.3, 20.0], **ODD)
asinh = define("asinh", sp.asinh, lambda y, x: (asinh_slope(x),), [0.3, -1e100], **ODD, **CUT)
acosh = define("acosh", sp.acosh, lambda y, x: (acosh_slope(x),), [1.0000001, 1e100], **CUT)
atanh = define("atanh", sp.atanh, lambda y, x: (1 / one_minus_square(x),), [0.3, 0.999999993],
               **ODD, **CUT)
acoth = define("acoth", sp.acoth, lambda y, x: (1 / one_minus_square(x),), [-3.0, 1.0000001], **CUT,
               shortcut=lambda x: _odd_but_at_zero(acoth, x))
asech = define("asech", sp.asech, lambda y, x: (
    -acosh_slope(1 / x) / x**2 if x.is_complex else -one_minus_square(x) ** -HALF / x,
), [0.3, 0.999999993], **CUT)
acsch = define("acsch", sp.acsch, lambda y, x: (-_reciprocal_root(x, 1),), [-3.0, 1e-50],
               **ODD, **CUT)

# Kinks and steps


def _shares(y: Term, operands: tuple[Term, ...], direction: int) -> list[Term]:
    """Ties share the slope evenly. A NaN has no order, so it reaches every slope."""
    # Each of these slopes lists all the other operands, so they suit only a few. Steps do better
    # to name the number of ties.
    if y.graph.for_closed_forms and 1 < len(operands) <= (2 if y.graph.for_steps else 8):
        others = (operands[:k] + operands[k + 1 :] for k in range(len(operands)))
        extreme = maximum if direction > 0 else minimum
        rivals = (extreme(*rest) if len(rest) > 1 else rest[0] for rest in others)
        return [heaviside((x - r) * direction, HALF) for x, r in zip(operands, rivals, strict=True)]
    if len(operands) == 2:
        a, b = operands[::direction]
        part = where(a.equals(b), HALF, where(y.equals(y), 1, math.nan))
        return [where(~(a < b), part), where(~(b < a), part)]
    ties = Term(y.graph, y.graph.add([where(x.equals(y), 1).edge for x in operands]))
    if y.graph.for_closed_forms:
        return [where(x.equals(y), 1 / ties) for x in operands]
    part = where(y.equals(y), 1 / ties, math.nan)
    return [where(~(x < y if direction > 0 else y < x), part) for x in operands]


def _sign_partials(y: Term, z: Term) -> tuple:
    if not z.is_complex:
        return (0,)
    half = HALF / absolute(z)
    half = half if z.graph.for_closed_forms else where(~z.equals(0), half)
    # SymPy takes sign(z)**2 to be 1, so a closed form must not hold it.
    return (Wirtinger(half, -half * (z / conjugate(z) if z.graph.for_closed_forms else y**2)),)


def _step(x: Term, at_zero: Term) -> Term | None:
    if x.graph.for_closed_forms:
        return None
    # Written so that NaN stays NaN, and so that the zero side hides what it multiplies.
    return where(~(x < 0), where(x > 0, 1, where(x.equals(0), at_zero, x)))


absolute = define("abs", sp.Abs, lambda y, x: (conjugate(sign(x)),), [-2.0, 0.3], **EVEN,
                  is_real=True)
sign = define("sign", sp.sign, _sign_partials, [-2.0], **ODD)
maximum = define("max", sp.Max, lambda y, *x: _shares(y, x, 1), [(1.0, 2.0), (3.0, 1.0, 2.0)],
                 is_symmetric=True, **REAL)
minimum = define("min", sp.Min, lambda y, *x: _shares(y, x, -1), [(1.0, 2.0), (3.0, 1.0, 2.0)],
                 is_symmetric=True, **REAL)
heaviside = define("heaviside", sp.Heaviside, lambda y, x, h: (0, where(x.equals(0), 1)),
                   [(-2.0, 0.5), (2.0, 0.5)], shortcut=_step, **REAL)
floor = define("floor", sp.floor, lambda y, x: (0,), [-2.5], **CUT)
ceiling = define("ceiling", sp.ceiling, lambda y, x: (0,), [-2.5], **CUT)
frac = define("frac", sp.frac, lambda y, x: (1,), [-2.25], **REAL)
mod = define("mod", sp.Mod, lambda y, a, b: (1, -quotient(a, b)), [(-7.0, 3.0), (1.1, -0.3)],
             **REAL)
# The number of times that Mod took b from a. The rounded a/b can be one more: 1/0.1 is 10.
quotient = define("quotient", None, lambda y, a, b: (0, 0), [(-7.0, 3.0), (1.1, -0.3)],
                  plain=lambda a, b: floor(a / b))
# How far the greatest operand lies beyond a safe exponent, and an estimate of log(Abs(x)) for it.
# Exponentials are shifted by that, and the shift cancels, so derivatives treat it as a constant.
excess = define("excess", None, lambda y, *x: (), [(3.0, -500.0), (800.5, 2.0), (-900.5, -750.5)])
rough_log = define("rough_log", None, lambda y, x: (), [-3.0, 1e-200, 1e300])

# Parts of a complex number


def _conjugate_shortcut(z: Term) -> Term | None:
    if not z.is_complex:
        return z
    if inside := z.operands_if("conjugate"):
        return inside[0] * z.edge[0]
    return -z if z.graph.nodes[z.edge[1]][2] is sp.I else None


conjugate = define("conjugate", sp.conjugate, lambda y, z: (Wirtinger(0, 1),), [0.3], **ODD,
                   shortcut=_conjugate_shortcut)
real = define("re", sp.re, lambda y, z: (1,), [0.3], **ODD, is_real=True,
              shortcut=lambda z: None if z.is_complex else z)
imaginary = define("im", sp.im, lambda y, z: (-z.like(sp.I),), [0.3], **ODD, is_real=True,
                   shortcut=lambda z: None if z.is_complex else z.like(0))
argument = define("arg", sp.arg, lambda y, z: (-z.like(sp.I) / z if z.is_complex else 0,), [-2.0],
                  is_real=True)
# A real value that goes on as a complex one, so that its root or logarithm is not NaN.
define("complex", None, lambda y, x: (1,), [-2.0, 0.3])
# Abs(z)**2, which is smooth at zero.
norm = define("norm", lambda z: sp.Abs(z, evaluate=False) ** 2, lambda y, z: (2 * conjugate(z),),
              [0.0, -2.0], **EVEN, is_real=True)
