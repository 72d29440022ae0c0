"""Every function that duals know, under its name in SymPy and its names among the ufuncs."""

import math
import operator
from collections.abc import Callable

from . import elementary as e
from . import kinks, number, polynomials, sequences, special
from .number import comparison, constant, divide, primal
from .primals import Number
from .rules import Formula, whole


def _logic(test: Callable[..., object]) -> Formula:
    return lambda *args: bool(test(*[bool(x != 0) for x in args]))


def _of_reciprocal(inverse: Formula) -> Formula:
    return lambda x: inverse(divide(1, x))


def _log(x: Number, base: Number | None = None) -> Number:
    return e.log(x) if base is None else divide(e.log(x), e.log(base))


def _beta(a: Number, b: Number | None = None) -> Number:
    return special.beta(a, a if b is None else b)


def _kronecker_delta(i: Number, j: Number, index_range: object = None) -> bool:
    return bool(i == j)


def _normal_cdf(x: Number) -> Number:
    return special.erfc(-x / e.sqrt(constant(2, x))) / 2


def _singularity(x: Number, start: Number, n: Number) -> Number:
    if n < 0:
        return constant(math.inf if x == start else 0, x)
    return constant(0, x) if x < start else e.power(x - start, n)


def _spherical_harmonic(n: Number, m: Number, theta: Number, phi: Number) -> Number:
    order = abs(m)
    if n < 0 or whole(m) is None:
        return constant(math.nan, theta)
    if order > n:
        return constant(math.nan if whole(n) is None else 0, theta)
    gamma, sine = special.gamma, e.sin(theta)
    scale = e.sqrt((2 * n + 1) * gamma(n - order + 1) / gamma(n + order + 1) / (4 * e.pi(n)))
    side = e.power(-1, order) if m > 0 else 1
    ring = e.power(-sine if sine < 0 else sine, order) * sequences.factorial2(2 * order - 1)
    polynomial = polynomials.gegenbauer(n - order, order + 0.5, e.cos(theta))
    return side * scale * ring * polynomial * e.exp(1j * m * phi)


_equal = comparison(operator.eq)
_maximum, _minimum = kinks.extreme(operator.gt), kinks.extreme(operator.lt)

# SymPy's class (or None), the ufuncs of NumPy and scipy.special, and the formula.
_ROWS: list[tuple[str | None, str, Formula]] = [
    (None, "add", number.add),
    (None, "subtract", number.subtract),
    (None, "multiply", number.multiply),
    (None, "divide", divide),
    (None, "negative", number.negate),
    (None, "reciprocal", lambda x: divide(1, x)),
    (None, "square", lambda x: number.multiply(x, x)),
    ("UnevaluatedExpr", "positive", lambda x: x),
    ("fma", "", lambda x, y, z: x * y + z),
    ("Pow", "power float_power", e.power),
    ("Sqrt", "sqrt", e.sqrt),
    ("Cbrt", "cbrt", e.cbrt),
    ("hypot", "hypot", e.hypot),
    ("exp", "exp", e.exp),
    ("expm1", "expm1", e.expm1),
    ("powm1", "powm1", special.powm1),
    ("exp2", "exp2", e.exp2),
    (None, "exp10", lambda x: e.power(10, x)),
    ("log", "log", _log),
    ("log1p", "log1p", e.log1p),
    ("log2", "log2", e.log2),
    ("log10", "log10", e.log10),
    ("logaddexp", "logaddexp", e.logaddexp),
    ("logaddexp2", "logaddexp2", e.logaddexp2),
    (None, "expit", e.expit),
    (None, "log_expit", lambda x: -e.logaddexp(-x, 0)),
    (None, "logit", lambda p: e.log(divide(p, 1 - p))),
    (None, "xlogy", lambda x, y: x if type(x) is float and x == 0 else x * e.log(y)),
    (None, "deg2rad radians", lambda x: x * e.pi(x) / 180),
    (None, "rad2deg degrees", lambda x: x * 180 / e.pi(x)),
    ("sin", "sin", e.sin),
    ("cos", "cos", kinks.even(e.cos)),
    ("cosm1", "cosm1", lambda x: -2 * e.power(e.sin(x / 2), 2)),
    ("tan", "tan", e.tan),
    ("sec", "", kinks.even(e.sec)),
    ("csc", "", e.csc),
    ("cot", "", e.cot),
    ("sinc", "", kinks.even(special.sinc)),
    ("asin", "arcsin", e.asin),
    ("acos", "arccos", e.acos),
    ("atan", "arctan", e.atan),
    ("atan2", "arctan2", e.atan2),
    ("asec", "", _of_reciprocal(e.acos)),
    ("acsc", "", _of_reciprocal(e.asin)),
    ("acot", "", e.acot),
    ("sinh", "sinh", e.sinh),
    ("cosh", "cosh", kinks.even(e.cosh)),
    ("tanh", "tanh", e.tanh),
    ("sech", "", kinks.even(e.sech)),
    ("csch", "", e.csch),
    ("coth", "", e.coth),
    ("asinh", "arcsinh", e.asinh),
    ("acosh", "arccosh", e.acosh),
    ("atanh", "arctanh", e.atanh),
    ("asech", "", _of_reciprocal(e.acosh)),
    ("acsch", "", _of_reciprocal(e.asinh)),
    ("acoth", "", e.acoth),
    ("re", "", number.real),
    ("im", "", number.imag),
    ("conjugate", "conjugate conj", number.conjugate),
    ("arg", "", kinks.argument),
    ("Abs", "absolute fabs", kinks.absolute),
    ("sign", "sign", kinks.sign),
    (None, "copysign", lambda x, y: kinks.absolute(x) * math.copysign(1, primal(y))),
    ("Heaviside", "heaviside", kinks.heaviside),
    ("SingularityFunction", "", _singularity),
    ("floor", "floor", kinks.floor),
    ("ceiling", "ceil", kinks.ceiling),
    (None, "rint", kinks.nearest),
    (None, "trunc", lambda x: kinks.floor(x) if x > 0 else kinks.ceiling(x)),
    ("frac", "", lambda x: x - kinks.floor(x)),
    ("Mod", "remainder", kinks.mod),
    (None, "floor_divide", kinks.quotient),
    ("Max", "maximum", _maximum),
    ("Min", "minimum", _minimum),
    ("maximum", "", _maximum),
    ("minimum", "", _minimum),
    (None, "clip", lambda x, low, high: _minimum(_maximum(x, low), high)),
    ("StrictLessThan", "less", comparison(operator.lt)),
    ("LessThan", "less_equal", comparison(operator.le)),
    ("StrictGreaterThan", "greater", comparison(operator.gt)),
    ("GreaterThan", "greater_equal", comparison(operator.ge)),
    ("Equality", "equal", _equal),
    ("Unequality", "not_equal", comparison(operator.ne)),
    ("KroneckerDelta", "", _kronecker_delta),
    ("isnan", "isnan", lambda x: not _equal(x, x)),
    ("isinf", "isinf", lambda x: _equal(abs(primal(x)), math.inf)),
    (None, "isfinite", lambda x: abs(primal(x)) < math.inf),
    ("Not", "logical_not", _logic(operator.not_)),
    ("And", "logical_and", _logic(lambda *bits: all(bits))),
    ("Or", "logical_or", _logic(lambda *bits: any(bits))),
    ("Xor", "logical_xor", _logic(lambda *bits: sum(bits) % 2)),
    ("Xnor", "", _logic(lambda *bits: not sum(bits) % 2)),
    ("Nand", "", _logic(lambda *bits: not all(bits))),
    ("Nor", "", _logic(lambda *bits: not any(bits))),
    ("Implies", "", _logic(lambda a, b: b or not a)),
    ("Equivalent", "", _logic(lambda *bits: len(set(bits)) < 2)),
    ("erf", "erf", special.erf),
    ("erfc", "erfc", special.erfc),
    ("erf2", "", special.erf2),
    ("fresnels", "", special.fresnels),
    ("fresnelc", "", special.fresnelc),
    ("erfi", "erfi", special.erfi),
    ("erfinv", "erfinv", special.erfinv),
    ("erfcinv", "erfcinv", special.erfcinv),
    (None, "ndtr", _normal_cdf),
    (None, "ndtri", lambda p: -e.sqrt(constant(2, p)) * special.erfcinv(2 * p)),
    ("gamma", "gamma", special.gamma),
    ("factorial", "", lambda x: special.gamma(x + 1)),
    ("loggamma", "loggamma", special.loggamma),
    (None, "gammaln", special.log_abs_gamma),
    ("polygamma", "", special.polygamma),
    ("digamma", "psi", lambda x: special.polygamma(0, x)),
    ("trigamma", "", lambda x: special.polygamma(1, x)),
    ("beta", "beta", _beta),
    ("binomial", "binom", special.binomial),
    ("RisingFactorial", "poch", sequences.rising),
    ("FallingFactorial", "", sequences.falling),
    ("factorial2", "", sequences.factorial2),
    ("catalan", "", sequences.catalan),
    ("fibonacci", "", sequences.fibonacci),
    ("lucas", "", sequences.lucas),
    ("harmonic", "", lambda n, order=1: sequences.harmonic(n, order)),
    ("polylog", "", sequences.polylog),
    ("lowergamma", "", special.lowergamma),
    ("uppergamma", "", special.uppergamma),
    (None, "gammainc", lambda s, x: divide(special.lowergamma(s, x), special.gamma(s))),
    (None, "gammaincc", lambda s, x: divide(special.uppergamma(s, x), special.gamma(s))),
    ("besselj", "jv", special.besselj),
    ("bessely", "yv yn", special.bessely),
    ("besseli", "iv", special.besseli),
    ("besselk", "kv kn", special.besselk),
    ("jn", "", special.jn),
    ("yn", "", special.yn),
    ("hankel1", "", special.hankel1),
    ("hankel2", "", special.hankel2),
    ("hn1", "", special.spherical_hankel(special.hankel1)),
    ("hn2", "", special.spherical_hankel(special.hankel2)),
    (None, "j0", lambda x: special.besselj(0, x)),
    (None, "j1", lambda x: special.besselj(1, x)),
    (None, "y0", lambda x: special.bessely(0, x)),
    (None, "y1", lambda x: special.bessely(1, x)),
    (None, "i0", lambda x: special.besseli(0, x)),
    (None, "i1", lambda x: special.besseli(1, x)),
    (None, "k0", lambda x: special.besselk(0, x)),
    (None, "k1", lambda x: special.besselk(1, x)),
    ("airyai", "", special.airyai),
    ("airybi", "", special.airybi),
    ("airyaiprime", "", special.airyaiprime),
    ("airybiprime", "", special.airybiprime),
    ("LambertW", "", lambda x, branch=0: special.lambertw(branch, x)),
    ("elliptic_k", "ellipk", special.elliptic_k),
    ("elliptic_e", "ellipe", special.elliptic_e),
    ("Ei", "expi", special.ei),
    ("li", "", special.li),
    ("Li", "", lambda x: special.li(x) - special.li(constant(2, x))),
    ("expint", "expn", special.expint),
    (None, "exp1", lambda x: special.expint(1, x)),
    ("Si", "", special.si),
    ("Ci", "", special.ci),
    ("Shi", "", special.shi),
    ("Chi", "", special.chi),
    ("jacobi", "eval_jacobi", polynomials.jacobi),
    ("gegenbauer", "eval_gegenbauer", polynomials.gegenbauer),
    ("chebyshevt", "eval_chebyt", polynomials.chebyshevt),
    ("chebyshevu", "eval_chebyu", polynomials.chebyshevu),
    ("legendre", "eval_legendre", polynomials.legendre),
    ("assoc_legendre", "", polynomials.assoc_legendre),
    ("Ynm", "", _spherical_harmonic),
    ("hermite", "eval_hermite", polynomials.hermite),
    ("hermite_prob", "eval_hermitenorm", polynomials.hermite_prob),
    ("laguerre", "eval_laguerre", lambda n, x: polynomials.assoc_laguerre(n, 0, x)),
    ("assoc_laguerre", "eval_genlaguerre", polynomials.assoc_laguerre),
]

FUNCTIONS = {name: formula for name, _, formula in _ROWS if name}
UFUNCS = {name: formula for _, names, formula in _ROWS for name in names.split()}
