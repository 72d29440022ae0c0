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
    else:
        args = [scatter_signs(rng, arg) for arg in expr.args]
        built, inner = expr.func(*args, evaluate=False) if args else expr, 1
    for _ in range((inner != sign) + 2 * (rng.random() < 0.2)):
        built = sp.Mul(-1, built, evaluate=False)
    return built
