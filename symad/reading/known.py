"""The functions of SymPy's that symad takes: rows of the table, and spellings in those rows.

SymPy's own `rewrite` is never asked, since its identities often hold only on part of the domain,
or cancel. Classes go by name, so that their modules need not be imported.
"""

import sys
from collections.abc import Callable

import sympy
from sympy import I, Piecewise, S, pi, sqrt
from sympy.codegen import cfunctions, numpy_nodes

from ..algebra import composite, special
from ..algebra.op import OPS, Op
from ..inputs import asking_sympy

ROWS = {
    op.sympy.__name__: op
    for op in OPS.values()
    if op.sympy and op.sympy.__name__ not in ("Pow", "<lambda>")
}


def sympy_name(kind: type) -> str | None:
    """Return the name of a class of SymPy's or of symad's, and None for anyone else's."""
    module = kind.__module__ or ""
    is_own = (
        module.startswith(("sympy.", "symad."))
        and vars(sys.modules[module]).get(kind.__name__) is kind
    )
    return kind.__name__ if is_own else None


def row_of(node: sympy.Basic) -> tuple[Op | None, tuple[sympy.Expr, ...]]:
    """Return the row of the table for a node, and its operands in that row's order."""
    op, args = ROWS.get(sympy_name(type(node)) or ""), node.args
    if op is special.lambertw and len(args) == 2:
        return {0: op, -1: special.lambertw_lower}.get(args[1]), args[:1]
    if op is special.beta and len(args) == 1:
        return op, args * 2
    if op is composite.harmonic:
        x, order = (*args, S.One)[:2]
        return (op if order.is_Integer and 0 < order <= 100 else None), (x, order)
    is_other_function = op in (special.elliptic_e, composite.fibonacci) and len(args) == 2
    return (None if is_other_function else op), args


def spelling_of(node: sympy.Basic) -> sympy.Basic | None:
    """Return a node written in other classes, or None if it has no spelling for these operands."""
    spell = SPELLINGS.get(sympy_name(type(node)) or "")
    if spell is None:
        return None
    with asking_sympy("a formula for the value", node):
        return spell(*node.args)


def _spherical_hankel(side: int, hankel: type) -> Callable[..., sympy.Expr]:
    def spell(n: sympy.Expr, z: sympy.Expr) -> sympy.Expr:
        # In one half of the plane jn and yn grow, while their sum decays.
        decays = sympy.Gt(side * sympy.im(z, evaluate=False), 1, evaluate=False)
        decaying = sqrt(pi / 2) * hankel(n + S.Half, z, evaluate=False) / sqrt(z)
        total = sympy.jn(n, z, evaluate=False) + side * I * sympy.yn(n, z, evaluate=False)
        return Piecewise((decaying, decays), (total, True), evaluate=False)

    return spell


def _spherical_harmonic(
    n: sympy.Expr, m: sympy.Expr, theta: sympy.Expr, phi: sympy.Expr
) -> sympy.Expr | None:
    """The sine is taken of theta itself, since 1 - cos(theta)**2 cancels near the poles."""
    if m.is_integer is False and not m.is_Float:
        return None
    order, sine = sympy.Abs(m), sympy.sin(theta)
    # Unlike Abs, this has a slope at the pole, where the range of theta starts.
    size = Piecewise((-sine, sympy.Lt(sine, 0, evaluate=False)), (sine, True), evaluate=False)
    square = sympy.binomial(2 * order, order) / 4**order / sympy.binomial(n + order, 2 * order)
    scale = S.NegativeOne ** ((order + m) / 2) * sqrt((2 * n + 1) / (4 * pi) * square)
    polynomial = sympy.gegenbauer(n - order, order + S.Half, sympy.cos(theta), evaluate=False)
    value = scale * (sine if order.is_even else size) ** order * polynomial * sympy.exp(I * m * phi)
    # The formula needs a whole order, and only a whole degree vanishes below its order.
    below = Piecewise((0, sympy.Eq(sympy.floor(n), n)), (S.NaN, True))
    is_undefined = (n < 0) | sympy.Ne(sympy.floor(m), m)
    return Piecewise((S.NaN, is_undefined), (below, order > n), (value, True))


def _harmonic(n: sympy.Expr, order: sympy.Expr = S.One) -> sympy.Expr | None:
    if not n.is_integer:
        return None
    k = sympy.Dummy("k", integer=True)
    total = sympy.Sum(k**-order, (k, 1, n))
    return Piecewise((S.NaN, sympy.Lt(n, 0, evaluate=False)), (total, True), evaluate=False)


def _polylog(order: sympy.Expr, z: sympy.Expr) -> sympy.Expr | None:
    if order == 1:
        return -cfunctions.log1p(-z)
    if not (order.is_Integer and -100 <= order < 0):
        return None
    eulerian = [1]
    for n in range(2, 1 - int(order)):
        pairs = enumerate(zip([0, *eulerian], [*eulerian, 0], strict=True))
        eulerian = [(n - k) * before + (k + 1) * same for k, (before, same) in pairs]
    # These two stay in range for a large z, as long as SymPy does not multiply them out.
    share, rest = sympy.UnevaluatedExpr(z / (1 - z)), sympy.UnevaluatedExpr(1 / (1 - z))
    return sympy.Add(*(c * share ** (k + 1) * rest ** (-order - k) for k, c in enumerate(eulerian)))


def _singularity(x: sympy.Expr, start: sympy.Expr, n: sympy.Expr) -> sympy.Expr:
    is_before, is_at, is_after = (
        relation(x - start, 0, evaluate=False) for relation in (sympy.Lt, sympy.Eq, sympy.Gt)
    )
    step = Piecewise((0, is_before), ((x - start) ** n, True), evaluate=False)
    impulse = Piecewise((S.Infinity, is_at), (0, is_before), (0, is_after), evaluate=False)
    return Piecewise((impulse, n < 0), (step, True), evaluate=False)


def _factorial2(x: sympy.Expr) -> sympy.Expr:
    return 2 ** (x / 2) * (pi / 2) ** ((sympy.cos(pi * x) - 1) / 4) * sympy.gamma(x / 2 + 1)


def _curve(name: str) -> Callable[..., sympy.Expr]:
    """A muscle curve is defined by the formula in its `doit`."""
    module = "sympy.physics.biomechanics.curve"
    return lambda *args: getattr(sys.modules[module], name)(*args).doit(deep=False)


CURVES = [
    f"{curve}DeGroote2016"
    for curve in (
        "TendonForceLength",
        "TendonForceLengthInverse",
        "FiberForceLengthPassive",
        "FiberForceLengthPassiveInverse",
        "FiberForceLengthActive",
        "FiberForceVelocity",
        "FiberForceVelocityInverse",
    )
]
SPELLINGS: dict[str, Callable[..., sympy.Basic | None]] = {
    "UnevaluatedExpr": lambda x: x,
    "trigamma": lambda x: sympy.polygamma(1, x, evaluate=False),
    "Li": lambda x: sympy.li(x) - sympy.li(2),
    "hn1": _spherical_hankel(1, sympy.hankel1),
    "hn2": _spherical_hankel(-1, sympy.hankel2),
    "Ynm": _spherical_harmonic,
    "harmonic": _harmonic,
    "polylog": _polylog,
    "factorial2": _factorial2,
    "SingularityFunction": _singularity,
    "LeviCivita": lambda *indices: sympy.LeviCivita(*indices).doit(deep=False),
    "Sqrt": lambda x: sympy.Pow(x, S.Half, evaluate=False),
    "fma": lambda a, b, c: sympy.Add(sympy.Mul(a, b, evaluate=False), c, evaluate=False),
    "isnan": lambda x: sympy.Ne(x, x, evaluate=False),
    "logaddexp2": lambda a, b: (
        sympy.log(2) ** -1 * numpy_nodes.logaddexp(a * sympy.log(2), b * sympy.log(2))
    ),
    "maximum": lambda *args: sympy.Max(*args, evaluate=False),
    "minimum": lambda *args: sympy.Min(*args, evaluate=False),
    **{name: _curve(name) for name in CURVES},
}
