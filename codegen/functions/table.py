"""One row for each function."""

from collections.abc import Callable
from functools import partial

from ..ir import Value
from . import (
    bessel,
    elliptic,
    error_function,
    exponential,
    fresnel,
    gamma,
    hyperbolic,
    incomplete_gamma,
    inverse_hyperbolic,
    inverse_trigonometric,
    lambert,
    logarithm,
    orthogonal,
    power,
    sigmoid,
    special,
    spherical,
    trigonometric,
)
from .library import libm, scipy
from .routine import Routine


def _with_scipy(arity: int, emit: Callable[..., Value], cost: float) -> Routine:
    return Routine(arity, emit, cost, needs_scipy=True, is_inline=False)


_called = partial(Routine, is_inline=False)


# The textbook forms of these cancel or overflow.
_C_LEG = "sqrt(fabs({0}) - 1.0)*sqrt(fabs({0}) + 1.0)"
_C_ACOTH = "copysign(0.5*log1p(2.0/(fabs({0}) - 1.0)), {0})"
_C_ASECH = "(log1p(sqrt((1.0 - {0})*(1.0 + {0}))) - log({0}))"
_C_ACSCH = "(fabs({0}) < 1e-300 ? copysign(log(fabs({0})) - log(2.0), {0}) : asinh(1.0/{0}))"
_C_LOGCOSH = "(fabs({0}) < 20.0 ? log1p(2.0*pow(sinh(0.5*{0}), 2.0)) : fabs({0}) - log(2.0))"

FUNCTIONS = {
    "exp": Routine(1, exponential.exp, 3, "exp({0})"),
    "exp2": Routine(1, exponential.exp2, 3, "exp2({0})"),
    "expm1": Routine(1, exponential.expm1, 4, "expm1({0})"),
    "log": Routine(1, logarithm.log, 3, "log({0})"),
    "log2": Routine(1, logarithm.log2, 3, "log2({0})"),
    "log10": Routine(1, logarithm.log10, 3, "log10({0})"),
    "log1p": Routine(1, logarithm.log1p, 5, "log1p({0})"),
    "pow": Routine(2, power.power, 12, "pow({0}, {1})"),
    "cbrt": Routine(1, power.cbrt, 6, "cbrt({0})"),
    "hypot": Routine(2, power.hypot, 3, "hypot({0}, {1})"),
    "sin": Routine(1, trigonometric.sin, 4, "sin({0})"),
    "cos": Routine(1, trigonometric.cos, 4, "cos({0})"),
    "tan": Routine(1, trigonometric.tan, 9, "tan({0})"),
    "cot": Routine(1, trigonometric.cot, 9, "(1.0/tan({0}))"),
    "sec": Routine(1, trigonometric.sec, 9, "(1.0/cos({0}))"),
    "csc": Routine(1, trigonometric.csc, 9, "(1.0/sin({0}))"),
    "sinc": Routine(
        1, trigonometric.sinc, 9, "({0} == 0.0 ? 1.0 : isinf({0}) ? 0.0 : sin({0})/{0})"
    ),
    "spherical": _called(2, spherical.spherical, 10),
    "asin": Routine(1, inverse_trigonometric.asin, 4, "asin({0})"),
    "acos": Routine(1, inverse_trigonometric.acos, 4, "acos({0})"),
    "atan": Routine(1, inverse_trigonometric.atan, 4, "atan({0})"),
    "atan2": Routine(2, inverse_trigonometric.atan2, 6, "atan2({0}, {1})"),
    "acot": Routine(1, inverse_trigonometric.acot, 4, "atan(1.0/({0} + 0.0))"),
    "asec": Routine(1, inverse_trigonometric.asec, 8, f"atan2({_C_LEG}, copysign(1.0, {{0}}))"),
    "acsc": Routine(1, inverse_trigonometric.acsc, 8, f"atan2(copysign(1.0, {{0}}), {_C_LEG})"),
    "sinh": Routine(1, hyperbolic.sinh, 4, "sinh({0})"),
    "cosh": Routine(1, hyperbolic.cosh, 4, "cosh({0})"),
    "coth": Routine(1, hyperbolic.coth, 7, "(1.0/tanh({0}))"),
    "sech": Routine(1, hyperbolic.sech, 7, "(1.0/cosh({0}))"),
    "csch": Routine(1, hyperbolic.csch, 7, "(1.0/sinh({0}))"),
    "tanh": Routine(1, sigmoid.tanh, 5, "tanh({0})"),
    "sech2": Routine(1, sigmoid.sech2, 5, "pow(cosh({0}), -2.0)"),
    "logistic": Routine(1, sigmoid.logistic, 5, "(exp(fmin({0}, 0.0))/(1.0 + exp(-fabs({0}))))"),
    "logistic_slope": Routine(1, sigmoid.logistic_slope, 5, "pow(2.0*cosh(0.5*{0}), -2.0)"),
    "softplus": Routine(1, sigmoid.softplus, 9, "(fmax({0}, 0.0) + log1p(exp(-fabs({0}))))"),
    "logcosh": Routine(1, sigmoid.logcosh, 11, _C_LOGCOSH),
    "asinh": Routine(1, inverse_hyperbolic.asinh, 20, "asinh({0})"),
    "acosh": Routine(1, inverse_hyperbolic.acosh, 20, "acosh({0})"),
    "atanh": Routine(1, inverse_hyperbolic.atanh, 12, "atanh({0})"),
    "acoth": Routine(1, inverse_hyperbolic.acoth, 12, _C_ACOTH),
    "asech": Routine(1, inverse_hyperbolic.asech, 25, _C_ASECH),
    "acsch": Routine(1, inverse_hyperbolic.acsch, 25, _C_ACSCH),
    "erf": Routine(1, error_function.erf, 7, "erf({0})"),
    "gaussian": Routine(1, error_function.gaussian, 3, "exp(-{0}*{0})"),
    "erfc": Routine(1, error_function.erfc, 13, "erfc({0})"),
    "lambertw": _called(1, lambert.lambertw, 150),
    "lambertw_lower": _called(1, lambert.lambertw_lower, 150),
    "fmod": _called(2, partial(libm, "fmod"), 20, "fmod({0}, {1})"),
    "gamma": _called(1, gamma.gamma, 50, "tgamma({0})"),
    "loggamma": _called(
        1, gamma.loggamma, 20, "({0} < 0.0 && {0} != floor({0}) ? NAN : lgamma({0}))"
    ),
    "hermite": _called(2, orthogonal.hermite, 10),
    "hermite_prob": _called(2, orthogonal.hermite_prob, 10),
    "digamma": _with_scipy(1, partial(scipy, "psi"), 20),
    "polygamma": _with_scipy(2, gamma.polygamma, 300),
    "beta": _with_scipy(2, partial(scipy, "beta"), 60),
    "binomial": _with_scipy(2, gamma.binomial, 60),
    "lowergamma": _with_scipy(2, incomplete_gamma.lowergamma, 150),
    "uppergamma": _with_scipy(2, incomplete_gamma.uppergamma, 150),
    "expint": _with_scipy(2, incomplete_gamma.expint, 200),
    "erfi": _with_scipy(1, partial(scipy, "erfi"), 20),
    "erfinv": _with_scipy(1, partial(scipy, "erfinv"), 20),
    "erfcinv": _with_scipy(1, partial(scipy, "erfcinv"), 20),
    "besselj": _with_scipy(2, bessel.besselj, 300),
    "bessely": _with_scipy(2, bessel.bessely, 500),
    "besseli": _with_scipy(2, bessel.besseli, 200),
    "besselk": _with_scipy(2, bessel.besselk, 200),
    "besseli_scaled": _with_scipy(2, partial(scipy, "ive"), 200),
    "besselk_scaled": _with_scipy(2, partial(scipy, "kve"), 200),
    "jn": _with_scipy(2, bessel.jn, 300),
    "yn": _with_scipy(2, bessel.yn, 500),
    "airyai": _with_scipy(1, partial(bessel.airy, 0), 100),
    "airyaiprime": _with_scipy(1, partial(bessel.airy, 1), 100),
    "airybi": _with_scipy(1, partial(bessel.airy, 2), 100),
    "airybiprime": _with_scipy(1, partial(bessel.airy, 3), 100),
    "fresnels": _with_scipy(1, partial(fresnel.fresnel, 0), 40),
    "fresnelc": _with_scipy(1, partial(fresnel.fresnel, 1), 40),
    "quarter_turns": _called(1, fresnel.quarter_turns, 30),
    "elliptic_k": _with_scipy(1, partial(scipy, "ellipk"), 15),
    "elliptic_e": _with_scipy(1, partial(scipy, "ellipe"), 15),
    "elliptic_k_slope": _with_scipy(2, elliptic.elliptic_k_slope, 300),
    "elliptic_e_slope": _with_scipy(2, elliptic.elliptic_e_slope, 300),
    "Ei": _with_scipy(1, partial(scipy, "expi"), 100),
    "Si": _with_scipy(1, special.result_of("sici", "dDD", 0), 20),
    "Ci": _with_scipy(1, partial(special.cosine_integral, "sici"), 20),
    "Shi": _with_scipy(1, special.result_of("shichi", "dDD", 0), 60),
    "Chi": _with_scipy(1, partial(special.cosine_integral, "shichi"), 60),
    "jacobi": _with_scipy(4, orthogonal.jacobi, 50),
    "gegenbauer": _with_scipy(3, orthogonal.gegenbauer, 20),
    "chebyshevt": _with_scipy(2, partial(orthogonal.from_scipy, "eval_chebyt"), 10),
    "chebyshevu": _with_scipy(2, partial(orthogonal.from_scipy, "eval_chebyu"), 10),
    "legendre": _with_scipy(2, partial(orthogonal.from_scipy, "eval_legendre"), 15),
    "laguerre": _with_scipy(2, orthogonal.laguerre, 20),
    "assoc_laguerre": _with_scipy(3, orthogonal.assoc_laguerre, 20),
    "assoc_legendre": _with_scipy(3, orthogonal.assoc_legendre, 60),
}

# Of a complex argument: SciPy's name, its parameters, and where the real part is in its results.
_COMPLEX = {
    "erf": ("erf", "z", 0),
    "erfc": ("erfc", "z", 0),
    "erfi": ("erfi", "z", 0),
    "gamma": ("gamma", "z", 0),
    "loggamma": ("loggamma", "z", 0),
    "digamma": ("psi", "z", 0),
    "Ei": ("expi", "z", 0),
    "airyai": ("airy", "zZZZZ", 0),
    "airyaiprime": ("airy", "zZZZZ", 2),
    "airybi": ("airy", "zZZZZ", 4),
    "airybiprime": ("airy", "zZZZZ", 6),
    "fresnels": ("fresnel", "zZZ", 0),
    "fresnelc": ("fresnel", "zZZ", 2),
}
FUNCTIONS |= {
    f"{name}_{part}": _with_scipy(2, special.complex_part(source, parameters, first + offset), 300)
    for name, (source, parameters, first) in _COMPLEX.items()
    for offset, part in enumerate(["re", "im"])
}
FUNCTIONS |= {
    f"bessel{kind}_{part}": _with_scipy(
        3, bessel.bessel_part(f"{kind}v", FUNCTIONS[f"bessel{kind}"].emit, offset), 300
    )
    for kind in "jyik"
    for offset, part in enumerate(["re", "im"])
}
FUNCTIONS["Ei_im"] = _with_scipy(2, special.exponential_integral_im, 300)
