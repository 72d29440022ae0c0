"""The mathematical functions that a program may call, by name."""

import math
from functools import partial

from ..builder import select
from .library import lanewise, libm, scipy, scipy_results
from .routine import Routine

FUNCTIONS: dict[str, Routine] = {}
for _n in """exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh asin acos atan asinh
acosh atanh erf erfc cbrt""".split():
    FUNCTIONS[_n] = Routine(1, partial(libm, _n), 10, _n + "({0})")
for _n in "pow atan2 hypot fmod".split():
    FUNCTIONS[_n] = Routine(2, partial(libm, _n), 20, _n + "({0}, {1})")
for _n, _m in dict(cot="tan", sec="cos", csc="sin", coth="tanh", sech="cosh", csch="sinh").items():
    FUNCTIONS[_n] = Routine(1, lambda x, m=_m: 1.0 / libm(m, x), 10, f"(1.0/{_m}({{0}}))")
for _n, _m in dict(
    acot="atan", asec="acos", acsc="asin", acoth="atanh", asech="acosh", acsch="asinh"
).items():
    FUNCTIONS[_n] = Routine(1, lambda x, m=_m: libm(m, 1.0 / x), 10, f"{_m}(1.0/{{0}})")


def _sech2(x):
    c = libm("cosh", x)
    return 1.0 / (c * c)


def _softplus(x):
    return select(x > 0.0, x, 0.0) + libm("log1p", libm("exp", -abs(x)))


def _part(name, parameters, i):
    return lanewise(lambda *x: scipy_results(name, parameters, *x)[i])


def _later(*x):
    return x[-1] * math.nan


FUNCTIONS |= {
    "sinc": Routine(1, lambda x: select(x.eq(0.0), 1.0, libm("sin", x) / x), 10),
    "sech2": Routine(1, _sech2, 10),
    "logistic": Routine(1, lambda x: 1.0 / (1.0 + libm("exp", -x)), 10),
    "logistic_slope": Routine(1, lambda x: _sech2(x * 0.5) * 0.25, 10),
    "softplus": Routine(1, _softplus, 10),
    "logcosh": Routine(1, lambda x: libm("log", libm("cosh", x)), 10),
    "gamma": Routine(1, partial(libm, "tgamma"), 50, "tgamma({0})"),
    "polygamma": Routine(2, _later, 100),
    "lambertw": Routine(1, _later, 100),
    "lambertw_lower": Routine(1, _later, 100),
    "spherical": Routine(2, _later, 100),
    "elliptic_k_slope": Routine(2, _later, 100),
    "elliptic_e_slope": Routine(2, _later, 100),
}
for _n, (_m, _p, _i) in dict(
    loggamma=("loggamma", "d", 0), digamma=("psi", "d", 0), beta=("beta", "dd", 0),
    binomial=("binom", "dd", 0), erfi=("erfi", "d", 0), erfinv=("erfinv", "d", 0),
    erfcinv=("erfcinv", "d", 0), besselj=("jv", "dd", 0), bessely=("yv", "dd", 0),
    besseli=("iv", "dd", 0), besselk=("kv", "dd", 0), airyai=("airy", "dDDDD", 0),
    airyaiprime=("airy", "dDDDD", 1), airybi=("airy", "dDDDD", 2), airybiprime=("airy", "dDDDD", 3),
    elliptic_k=("ellipk", "d", 0), elliptic_e=("ellipe", "d", 0), Ei=("expi", "d", 0),
    Si=("sici", "dDD", 0), Ci=("sici", "dDD", 1), Shi=("shichi", "dDD", 0), Chi=("shichi", "dDD", 1),
    expint=("expn", "dd", 0), jacobi=("eval_jacobi", "dddd", 0),
    gegenbauer=("eval_gegenbauer", "ddd", 0), chebyshevt=("eval_chebyt", "dd", 0),
    chebyshevu=("eval_chebyu", "dd", 0), legendre=("eval_legendre", "dd", 0),
    laguerre=("eval_laguerre", "dd", 0), assoc_laguerre=("eval_genlaguerre", "ddd", 0),
).items():  # fmt: skip
    FUNCTIONS[_n] = Routine(_p.count("d"), _part(_m, _p, _i), 100, None, True)
for _n, _m in dict(lowergamma="gammainc", uppergamma="gammaincc").items():
    FUNCTIONS[_n] = Routine(
        2, lambda a, x, m=_m: scipy(m, a, x) * libm("tgamma", a), 100, None, True
    )
FUNCTIONS["hermite"] = FUNCTIONS["hermite_prob"] = Routine(2, _later, 100)
FUNCTIONS["assoc_legendre"] = Routine(3, lambda n, m, x: scipy("lpmv", m, n, x), 100, None, True)
for _n, (_m, _p, _i) in dict(
    erf=("erf", "z", 0), erfc=("erfc", "z", 0), erfi=("erfi", "z", 0), gamma=("gamma", "z", 0),
    loggamma=("loggamma", "z", 0), digamma=("psi", "z", 0), Ei=("expi", "z", 0),
    airyai=("airy", "zZZZZ", 0), airyaiprime=("airy", "zZZZZ", 2), airybi=("airy", "zZZZZ", 4),
    airybiprime=("airy", "zZZZZ", 6), besselj=("jv", "dz", 0), bessely=("yv", "dz", 0),
    besseli=("iv", "dz", 0), besselk=("kv", "dz", 0),
).items():  # fmt: skip
    for _j, _s in enumerate(["_re", "_im"]):
        FUNCTIONS[_n + _s] = Routine(2 + _p.count("d"), _part(_m, _p, _i + _j), 200, None, True)
