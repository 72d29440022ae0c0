"""What each of SymPy's less common functions is, in mpmath, and where the tests visit it."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import mpmath as mp
import sympy as sp
from sympy.codegen import cfunctions, numpy_nodes, scipy_nodes
from sympy.physics import biomechanics

from symad.reading.known import CURVES

x, y = sp.symbols("x y")
n, m = sp.symbols("n m", integer=True)
LINE = [-30.3, -2.0, -0.7, -1e-9, 0.0, 1e-20, 0.3, 1.0, 7.5, 200.0]
RIGHT = [1e-20, 0.3, 7.5, 200.0]
PLANE = [0.3 + 0.4j, -1.7 + 0.6j, -2.3 + 0j, 1e-9 - 2e-9j, 2 + 30j, -1 - 20j]


class Case(NamedTuple):
    expr: sp.Expr
    # Of the symbols in the order of their names. Those called n and m are not differentiated.
    reference: Callable
    points: Sequence[tuple]
    # For the last symbol, with the others as at the first point. None if complex ones are refused.
    complex_points: Sequence[complex] | None = PLANE
    is_real: bool = True


def derivative(reference, point, axes):
    """Take central differences, with a step that is tiny beside every operand."""
    spread = max([abs(mp.mag(v)) for v in point if v], default=0)
    with mp.workprec((spread + 130) * (1 + len(axes)) + 130):
        step, total = mp.ldexp(1, -spread - 130), 0
        for signs in itertools.product([1, -1], repeat=len(axes)):
            near = [mp.mpmathify(v) for v in point]
            for axis, sign in zip(axes, signs, strict=True):
                near[axis] += sign * step
            total += math.prod(signs) * reference(*near)
        result = total / (2 * step) ** len(axes)
        # At the origin, what is as small as the error of the formula is zero.
        return 0j if axes and 0 in point and abs(result) < 100 * step**2 else complex(result)


def is_near(got, want, scale):
    """Where the truth is zero, the largest entry so far is the `scale` of the rounding errors."""
    is_zero = abs(want) <= 1e-60 * scale
    return abs(got - want) <= (1e-14 * scale if is_zero else 2e-12 * abs(want)) < math.inf


def grid(*axes):
    return list(itertools.product(*axes))


def jn(order, z):
    if z == 0 and order >= 0:
        return mp.mpf(order == 0)
    return mp.sqrt(mp.pi / 2) * mp.besselj(order + 0.5, z) / mp.sqrt(z)


def yn(order, z):
    if mp.isint(order):
        return (-1) ** (order + 1) * jn(-1 - order, z)
    return mp.sqrt(mp.pi / 2) * mp.bessely(order + 0.5, z) / mp.sqrt(z)


def hankel(side):
    # mpmath takes seconds to find the limit of Y at a whole order, so the orders below avoid those.
    return lambda order, z: mp.besselj(order, z) + side * 1j * mp.bessely(order, z)


def harmonic(order):
    return lambda z: mp.zeta(order) - mp.zeta(order, z + 1)


def curve(name):
    expr = getattr(biomechanics, name).with_defaults(x)
    return Case(expr, sp.lambdify(x, expr.doit(), "mpmath"), grid([0.3, 0.9, 1.1]), [])


def real_part(function):
    """Drop the rounding errors of a real function that mpmath reaches through complex numbers."""
    return lambda *args: function(*args) if any(map(mp.im, args)) else mp.re(function(*args))


FAR = [-1e20, 1e-200, 1e10 + 0.3]
CASES = [
    Case(sp.jn(n, x), jn, grid([1, 0, 4], LINE + FAR) + grid([-3], [-2.0, 1e-9, 7.5])),
    Case(sp.jn(m / 4, x), lambda m, x: jn(m / 4, x), grid([5, -2, -1, -7], [-2.0, *RIGHT])),
    Case(sp.jn(2, x), lambda x: jn(2, x), grid(LINE), [*PLANE, 0j]),
    Case(sp.yn(n, x), yn, grid([1, 0, 4], [-1e20, -2.0, *RIGHT]) + grid([-1, -2], LINE)),
    Case(sp.yn(m / 4, x), lambda m, x: yn(m / 4, x), grid([5, -1], [-2.0, *RIGHT])),
    Case(sp.yn(2, -x), lambda x: yn(2, -x), grid([-2.0, *RIGHT])),
    *(
        Case(kind(m / 4, x), lambda m, x, side=side: hankel(side)(m / 4, x), points, is_real=False)
        for kind, side in [(sp.hankel1, 1), (sp.hankel2, -1)]
        for points in [grid([5, -2], [-2.0, 1e-9, 0.3, 7.5, 1e20])]
    ),
    *(
        Case(kind(n, x), lambda n, x, i=i: jn(n, x) + i * yn(n, x), points, is_real=False)
        for kind, i in [(sp.hn1, 1j), (sp.hn2, -1j)]
        for points in [grid([2, 0], [-2.0, *RIGHT])]
    ),
    Case(
        sp.rf(x, y), mp.rf, grid([2.5, -30.3, -0.7, 1e-20, 200.0, 5000.5, 1e15], [0.4, -2.6, 3.0])
    ),
    Case(
        sp.rf(x, y),
        mp.rf,
        [*grid([3.0, 1e4], [0.0, 1e-9, 60.2]), (0.0, 3.0), (-2.0, 4.5), (1e-20, 0.0)],
        [],
    ),
    Case(sp.rf(x, n), lambda n, x: mp.rf(x, n), grid([3, 0, 8], [*LINE, -5.0, -1e9]), [*PLANE, 0j]),
    Case(sp.rf(x, n), lambda n, x: mp.rf(x, n), grid([-2], [-3.0, 0.0, 1e-20, 0.3, 1e9])),
    Case(sp.ff(x, y), mp.ff, grid([2.5, -30.3, -0.7, 1e-20, 200.0, 1e15], [0.4, -2.6, 3.0])),
    Case(sp.ff(x, n), lambda n, x: mp.ff(x, n), grid([3, 0, 8], [*LINE, 2.0, -1e9]), [*PLANE, 0j]),
    Case(scipy_nodes.cosm1(x), lambda x: -2 * mp.sin(x / 2) ** 2, grid([*LINE, 6.283185, 1e20])),
    Case(
        scipy_nodes.powm1(x, y),
        mp.powm1,
        grid([1 + 1e-12, 1e-20, 0.3, 1.0, 1e100], [-2.5, 0.0, 1e-20, 0.5, 2.0]),
    ),
    Case(
        scipy_nodes.powm1(x, n),
        lambda n, x: x**n - 1,
        grid([2, 0, 3], [-2.0, -1 - 1e-9, 0.0, 1 + 1e-12]),
        [*PLANE, 0j, 1 + 1e-12j],
    ),
    Case(sp.fresnels(x), mp.fresnels, grid([*LINE, 1234.567, -1e8 - 0.3]), [*PLANE[:4], 3 + 2j]),
    Case(sp.fresnelc(x), mp.fresnelc, grid([*LINE, 1234.567, -1e8 - 0.3]), [*PLANE[:4], 3 + 2j]),
    Case(
        sp.erf2(x, y),
        lambda a, b: mp.erf(b) - mp.erf(a),
        grid([0.3, -8.0, 1e-20, 7.0], [-7.0, 0.0, 9.0]),
        PLANE[:4],
    ),
    Case(sp.li(x), mp.li, grid([-2.0, *RIGHT, 1.001, 1e100]), PLANE),
    Case(sp.Li(x), lambda x: mp.li(x) - mp.li(2), grid([-2.0, *RIGHT])),
    Case(sp.trigamma(x, evaluate=False), lambda x: mp.psi(1, x), grid([-30.3, *RIGHT]), None),
    Case(
        sp.catalan(x),
        lambda x: 4**x * mp.gammaprod([x + 0.5], [0.5, x + 2]),
        grid([*LINE, -1.0, -5.0, 515.0]),
    ),
    Case(sp.harmonic(x), mp.harmonic, grid([-30.3, *LINE[2:], 0.09, 1e20]), []),
    Case(sp.harmonic(x, 3), harmonic(3), grid([-2.3, 0.0, 1e-20, 0.05, 7.5, 1e9]), None),
    Case(
        sp.harmonic(n, x),
        lambda n, x: mp.fsum(mp.mpf(k) ** -x for k in range(1, int(n) + 1)),
        grid([5, 0], [-2.0, 0.0, 1.0, 7.5]),
    ),
    Case(sp.fibonacci(x), mp.fibonacci, grid([*LINE, 1400.0])),
    Case(sp.lucas(x), lambda x: mp.fibonacci(x - 1) + mp.fibonacci(x + 1), grid([*LINE, 1400.0])),
    Case(sp.factorial2(x), mp.fac2, grid([-5.0, -1.0, 0.0, 0.3, 7.0, 8.0, 299.0]), PLANE[:4]),
    Case(sp.polylog(1, x), lambda x: -mp.log1p(-x), grid([*LINE[:-3], 7.5, -1e100])),
    Case(
        sp.polylog(-3, x),
        lambda x: x * (1 + 4 * x + x * x) / (1 - x) ** 4,
        grid([*LINE[:-3], 7.5, -1e100]),
    ),
    Case(
        sp.Ynm(n, m, x, y),
        lambda m, n, x, y: mp.spherharm(n, m, x, y),
        grid([1, -3, 0], [3, 40], [1e-9, 0.7, 4.0], [0.3]) + [(4, 3, 0.7, 0.3)],
        [],
        is_real=False,
    ),
    Case(
        sp.Ynm(2, 1, x, y),
        lambda x, y: -mp.sqrt(15 / (8 * mp.pi)) * mp.sin(x) * mp.cos(x) * mp.expj(y),
        grid([0.7, 0.0, 1e-20], [0.3, -2.0]),
        is_real=False,
    ),
    Case(
        sp.Ynm(30, 0, x, 0), real_part(lambda x: mp.spherharm(30, 0, x, 0)), grid([1.5, 0.1]), None
    ),
    Case(
        sp.SingularityFunction(x, 2, n),
        lambda n, x: (x - 2) ** n if x > 2 and n >= 0 else 0,
        grid([0, -1, 3], LINE),
        None,
    ),
    Case(
        sp.LeviCivita(n, m, 3),
        lambda m, n: (m - n) * (3 - n) * (3 - m) / 2,
        grid([1, 2], [1, 2, 3]),
        [],
    ),
    Case(sp.UnevaluatedExpr(x), lambda x: x, grid(LINE)),
    Case(cfunctions.Sqrt(x), mp.sqrt, grid([-2.0, *RIGHT]), PLANE[:2]),
    Case(cfunctions.fma(x, y, 3), lambda x, y: x * y + 3, grid([-2.0, 1e-20], [0.0, 7.5])),
    Case(
        sp.Piecewise((0, cfunctions.isnan(sp.sqrt(x))), (x, True)),
        lambda x: max(x, 0),
        grid([-2.0, 0.3]),
        [],
    ),
    Case(
        numpy_nodes.logaddexp2(x, y),
        lambda x, y: mp.log(2**x + 2**y, 2),
        [*grid([-2.0, 0.0, 1e-20], [-60.0, 0.3]), (1100.0, 1101.5)],
        None,
    ),
    Case(numpy_nodes.maximum(x, y), max, grid([-2.0, 0.3], [0.1]), None),
    Case(numpy_nodes.minimum(x, y), min, grid([-2.0, 0.3], [0.1]), None),
    *map(curve, CURVES),
]
