"""Seeded random expressions, for the fuzzer and the property tests."""

import random
from collections.abc import Sequence

import sympy as sp
from sympy.codegen import cfunctions

SMOOTH = [sp.exp, sp.sin, sp.cos, sp.tanh, sp.atan, sp.sinh, sp.cosh, sp.asinh, sp.erf]
PARTIAL = [sp.log, sp.sqrt, sp.tan, sp.asin, sp.acos, sp.atanh, sp.acosh, sp.sec, sp.coth, sp.sinc]
KINKED = [sp.Abs, sp.sign, sp.floor, sp.Heaviside, cfunctions.log1p, cfunctions.expm1, sp.erfc]
NOT_HOLOMORPHIC = [sp.conjugate, sp.re, sp.im, sp.Abs, sp.arg, sp.sign]
NUMBERS = [1, 2, 3, -1, -2, sp.Rational(1, 2), sp.Rational(-2, 3), 0.25, -1.5, sp.pi]
EXPONENTS = [2, 3, -1, -2, 5, sp.Rational(1, 2), sp.Rational(3, 2), sp.Rational(-1, 2), 2.0, 0.3]


def expression(
    rng: random.Random,
    symbols: Sequence[sp.Expr],
    depth: int,
    functions: Sequence,
    *,
    branches: bool = False,
) -> sp.Expr:
    """Return an expression that is free of infinities, and in which subexpressions recur."""
    made: list[sp.Expr] = []

    def grow(depth: int) -> sp.Expr:
        if made and rng.random() < 0.15:
            return rng.choice(made)
        if not depth:
            return rng.choice(symbols) if rng.random() < 0.8 else sp.sympify(rng.choice(NUMBERS))
        a, b = grow(depth - 1), grow(rng.randrange(depth))
        ways = [
            lambda: a + b,
            lambda: a - b,
            lambda: a * b,
            lambda: a * b,
            lambda: a / b,
            lambda: a ** rng.choice(EXPONENTS),
            *[lambda: rng.choice(functions)(a)] * 4,
        ]
        if branches:
            ways += [
                lambda: rng.choice([sp.Max, sp.Min, sp.atan2, cfunctions.hypot, sp.Pow])(a, b),
                lambda: sp.Piecewise((a, rng.choice(symbols) > rng.choice(NUMBERS)), (b, True)),
                lambda: rng.choice([sp.log(1 + sp.exp(a)), b / (1 + sp.exp(a)), sp.exp(a) - 1]),
                lambda: rng.choice([sp.log(sp.exp(a) + b * sp.exp(b)), 1 / (b + sp.exp(a))]),
            ]
        try:
            grown = rng.choice(ways)()
        except (TypeError, ValueError):  # SymPy refuses to order what it finds to be complex
            return a
        is_real = any(
            s.is_real is False or s.is_complex and not s.is_real for s in symbols
        ) or not _has_complex(grown)
        if not is_real or grown.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.AccumBounds):
            return a
        made.append(grown)
        return grown

    return grow(depth)


def _has_complex(expr: sp.Expr) -> bool:
    parts = (part for part in sp.preorder_traversal(expr) if isinstance(part, sp.Expr))
    return any(part.is_number and not part.is_extended_real for part in parts)


def related(rng: random.Random, x: sp.Symbol, y: sp.Symbol, depth: int) -> sp.Expr:
    """Return arithmetic on a few values that identities tie together, or only seem to."""
    sin, cos, exp, sqrt = sp.sin, sp.cos, sp.exp, sp.sqrt
    radicands = [x, y, 2, 1 - x, x - 1, 2 * x + 2, x * y, 1 / x, x**2, x**4 * y, 1 - x**2, x**2 + 1]
    families = [
        [
            sin(x),
            cos(x),
            sp.tan(x),
            sp.cot(x),
            sp.sec(x),
            sin(2 * x),
            cos(x / 2),
            cos(x + y),
            sin(y),
        ],
        [*map(sqrt, radicands), sqrt((1 + x) / (1 - x)), sqrt(x / (1 + y**2)), sp.cbrt(x)],
        [
            exp(x),
            exp(-x),
            exp(2 * x),
            exp(x + y),
            sp.sinh(x),
            sp.cosh(2 * x),
            sp.tanh(x),
            sp.coth(x),
        ],
        [
            x**y,
            x ** (y + 1),
            2**x,
            sin(x) ** y,
            sin(x) ** (y - 1),
            sp.log(x),
            sp.Abs(x),
            sqrt(x**2),
        ],
        [0.5 * x, x + 0.3, x**0.5, sin(0.1 * x), cos(0.2 * x), exp(0.1 * x), y / 7.0],
    ]
    pool = [*rng.sample(rng.choice(families), 3), x, rng.choice([x, y]), 1, rng.choice([1, 2, -1])]

    def grow(depth: int) -> sp.Expr:
        if not depth:
            return sp.S(rng.choice(pool))
        a, b = grow(depth - 1), grow(rng.randrange(depth))
        outer = rng.choice([sp.log, sqrt, sp.atan])
        grown = rng.choice([a + b, a + b, a - b, a * b, a / b, b / a, a**2, outer(a)])
        return a if grown.has(sp.nan, sp.zoo, sp.AccumBounds) or _has_complex(grown) else grown

    return grow(depth)


def _turned(rng: random.Random, holds: sp.Basic) -> sp.Basic:
    """Return `-a > -b` for `a < b`, half of the time."""
    if not holds.is_Relational or rng.random() < 0.5:
        return holds
    sides = (scatter_signs(rng, side, -1) for side in holds.args)
    return holds.reversed.func(*sides, evaluate=False)


def scatter_signs(rng: random.Random, expr: sp.Expr, sign: int = 1) -> sp.Expr:
    """Return an unevaluated tree equal to `sign*expr`, with minus signs moved at random."""
    inner = rng.choice([1, -1])
    if expr.is_Add:
        terms = [scatter_signs(rng, term, inner) for term in rng.sample(expr.args, len(expr.args))]
        built = sp.Add(*terms, evaluate=False)
    elif expr.is_Mul:
        signs = [rng.choice([1, -1]) for _ in expr.args]
        inner = int(sp.prod(signs))
        built = sp.Mul(
            *map(lambda f, s: scatter_signs(rng, f, s), expr.args, signs), evaluate=False
        )
    elif expr.is_Pow and expr.exp.is_Integer:
        built = sp.Pow(scatter_signs(rng, expr.base, inner), expr.exp, evaluate=False)
        inner = inner if expr.exp % 2 else 1
    elif expr.func in (sp.sin, sp.tan, sp.tanh, sp.atan, sp.sinh, sp.asinh, sp.erf, sp.asin):
        built = expr.func(scatter_signs(rng, expr.args[0], inner), evaluate=False)
    elif expr.func in (sp.cos, sp.cosh, sp.Abs, sp.sec):
        built, inner = expr.func(scatter_signs(rng, expr.args[0], inner), evaluate=False), 1
    elif isinstance(expr, sp.Piecewise):
        pairs = [(scatter_signs(rng, e, inner), _turned(rng, holds)) for e, holds in expr.args]
        built = sp.Piecewise(*pairs, evaluate=False)
    else:
        args = [scatter_signs(rng, arg) for arg in expr.args]
        built, inner = expr.func(*args, evaluate=False) if args else expr, 1
    for _ in range((inner != sign) + 2 * (rng.random() < 0.2)):
        built = sp.Mul(-1, built, evaluate=False)
    return built
