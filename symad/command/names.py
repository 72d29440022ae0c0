"""The functions and constants that a formula may name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import sympy
from sympy.codegen import cfunctions

from symad.command import terms
from symad.command.terms import Refusal, Term

MAX_SPECIAL = 1000
MAX_DEGREE = 100

CONSTANTS = {"pi": sympy.pi, "Pi": sympy.pi, "PI": sympy.pi, "π": sympy.pi, "e": sympy.E}
# People use these letters for variables, so they are constants only where no variable can be meant.
LETTER_CONSTANTS = {"E": sympy.E, "I": sympy.I, "i": sympy.I, "j": sympy.I}
TRUTHS = {"True": True, "true": True, "False": False, "false": False}
NOT_FINITE = {"inf", "infinity", "nan", "oo", "∞"}
SERIES = {"sum": sympy.Sum, "product": sympy.Product, "prod": sympy.Product}


@dataclass(frozen=True)
class Callee:
    build: Callable[..., Term]
    counts: tuple[int, ...] = (1,)  # the numbers of arguments it takes; empty for one or more


def _bounded(limit: int, function: Callable[..., sympy.Expr], *args: Term) -> Term:
    # SymPy expands these functions at whole numbers, at a cost that grows with the number.
    if any(arg.value is not None and abs(arg.value) > limit for arg in args):
        raise Refusal(f"a constant argument of this function may be at most {limit:,} in size")
    return terms.apply(function, *args)


def _ordered(function: Callable[..., sympy.Expr], order: Term, x: Term) -> Term:
    # At negative or tiny constants, mpmath's series for these functions can run for minutes.
    is_constant = order.value is not None and x.value is not None
    if is_constant and not all(map(_is_ordinary, (order.value, x.value))):
        raise Refusal("if both arguments are constants, each must be 0, or at least 0.001")
    return _bounded(MAX_DEGREE, function, order, x)


def _is_ordinary(value: sympy.Expr) -> bool:
    return bool(value.is_zero or (value.is_real and float(value) >= 0.001))


def _polynomial(function: Callable[..., sympy.Expr], degree: Term, *args: Term) -> Term:
    if not (degree.expr.is_Integer and degree.expr >= 0):
        raise Refusal("the first argument is the degree, and must be a whole number, 0 or more")
    return _bounded(MAX_DEGREE, function, degree, *args)


def _log(x: Term, base: Term | None = None) -> Term:
    log = terms.apply(sympy.log, x)
    return log if base is None else terms.apply(sympy.Mul, log, terms.reciprocal(_log(base)))


def _logistic(x: Term) -> Term:
    decay = terms.apply(sympy.exp, terms.negative(x))
    return terms.reciprocal(terms.apply(sympy.Add, terms.integer(1), decay))


def _rows(
    names: str, *counts: int, by: Callable[..., Term] = terms.apply, module: object = sympy
) -> dict[str, Callee]:
    return {name: Callee(partial(by, getattr(module, name)), counts) for name in names.split()}


_special = partial(_bounded, MAX_SPECIAL)
_CIRCULAR = "sin cos tan cot sec csc sinh cosh tanh coth sech csch"
_INVERSES = " ".join("a" + name for name in _CIRCULAR.split())
_ROWS = {
    **_rows(f"{_CIRCULAR} {_INVERSES} exp sinc Abs sign floor ceiling frac", 1),
    **_rows("re im arg conjugate erf erfc erfi erfinv", 1),
    **_rows("expm1 log1p exp2 log2 log10", 1, module=cfunctions),
    **_rows("hypot", 2, module=cfunctions),
    **_rows("fma", 3, module=cfunctions),
    **_rows("atan2 Mod Pow KroneckerDelta", 2),
    **_rows("Heaviside", 1, 2),
    **_rows("Max Min"),
    **_rows("gamma loggamma digamma trigamma factorial Ei Si Ci", 1, by=_special),
    **_rows("airyai airybi airyaiprime airybiprime elliptic_k elliptic_e", 1, by=_special),
    **_rows("LambertW", 1, 2, by=_special),
    **_rows("beta binomial", 2, by=_special),
    **_rows("polygamma lowergamma uppergamma besselj bessely besseli besselk", 2, by=_ordered),
    **_rows("legendre chebyshevt chebyshevu hermite hermite_prob laguerre", 2, by=_polynomial),
    **_rows("gegenbauer assoc_laguerre assoc_legendre", 3, by=_polynomial),
    **_rows("jacobi", 4, by=_polynomial),
    **_rows("Eq Ne Lt Le Gt Ge", 2, by=terms.compare),
    **_rows("And Or", by=terms.connect),
    **_rows("Xor", 2, by=terms.connect),
    **_rows("Not", 1, by=terms.connect),
    "log": Callee(_log, (1, 2)),
    "sqrt": Callee(lambda x: terms.root(x, terms.integer(2))),
    "cbrt": Callee(partial(terms.apply, cfunctions.Cbrt)),
    "root": Callee(terms.root, (2,)),
    "logistic": Callee(_logistic),
    "UnevaluatedExpr": Callee(terms.number),  # as every term is
    "where": Callee(terms.where, (3,)),
}
_ALIASES = {
    **{"arc" + name: "a" + name for name in [*_CIRCULAR.split(), "tan2"]},
    **{"ar" + name: "a" + name for name in _CIRCULAR.split() if name.endswith("h")},
    **{"ln": "log", "cosec": "csc", "power": "pow", "fabs": "abs", "absolute": "abs"},
    **{"sgn": "sign", "ceil": "ceiling", "maximum": "max", "minimum": "min", "ite": "where"},
    **{"real": "re", "imag": "im", "angle": "arg", "conj": "conjugate"},
    **{"lgamma": "loggamma", "gammaln": "loggamma", "comb": "binomial", "Γ": "gamma"},
    **{"jv": "besselj", "yv": "bessely", "iv": "besseli", "kv": "besselk", "expi": "ei"},
    **{"ellipk": "elliptic_k", "ellipe": "elliptic_e", "sigmoid": "logistic", "expit": "logistic"},
}
FUNCTIONS = {name.lower(): row for name, row in _ROWS.items()}
FUNCTIONS |= {alias: FUNCTIONS[name] for alias, name in _ALIASES.items()}

# With square brackets these are Mathematica's calls, whose two arguments are not SymPy's.
MATHEMATICA = {
    "Log": Callee(lambda base, x: _log(x, base), (2,)),
    "ArcTan": Callee(lambda x, y: FUNCTIONS["atan2"].build(y, x), (2,)),
    "LambertW": Callee(lambda branch, x: FUNCTIONS["lambertw"].build(x, branch), (2,)),
    "Gamma": FUNCTIONS["uppergamma"],
}
# In any other spelling with square brackets, either meaning may be the one intended.
UNCLEAR_IN_BRACKETS = {
    FUNCTIONS["log"]: "log(x, base)",
    FUNCTIONS["atan2"]: "atan2(y, x)",
    FUNCTIONS["lambertw"]: "LambertW(x, branch)",
    FUNCTIONS["root"]: "root(x, degree)",
}

# Nobody calls a variable `sin`, so `sin x` is a call. `gamma x` is a product.
_PREFIXES = [FUNCTIONS[name] for name in f"{_CIRCULAR} {_INVERSES} exp log sqrt abs".split()]


def function(name: str) -> Callee | None:
    return FUNCTIONS.get(name.lower() if name.isascii() else name)


def is_prefix(name: str) -> bool:
    """Return whether `name` is a function even with no bracket after it."""
    return function(name) in _PREFIXES
