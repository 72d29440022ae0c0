"""The switches of a body are found, and a held body equals the body on the sides it is held on."""

import numpy as np
import pytest
import sympy as sp
from scipy.interpolate import CubicSpline, PPoly

import symad
from symad.building.built import Built
from symad.building.results import EntryResult
from symad.calling.ports import lower
from symad.codegen.executable import Executable
from symad.structured.switches import held, switches_in

x, s, c = sp.symbols("x s c")


def found_and_held(expr):
    """Return the switches in x, and a callable for the body on the sides that it has at s."""
    f = symad.Function([x, s, c], expr)
    graph = f.built.graph.fork()
    place, side = (graph.variable(v, False) for v in (x, s))
    edges = f.built.results[0].values()
    switches = switches_in(graph, edges, [place[1]])
    (edge,) = held(graph, edges, switches, lambda _, u: graph.substitute([u], {place[1]: side})[0])
    assert not switches_in(graph, [edge], [place[1]]) or expr.has(sp.atan2, sp.acot, sp.I)
    built = Built(graph, [EntryResult((), edge[1] in graph.complex, {0: edge})], [])
    program = lower(f.definition.arguments, built, 0).program
    return switches, f, Executable(program, {}, RuntimeError).entry(None, None)


@pytest.mark.parametrize(
    ("expr", "count", "jumps"),
    [
        (sp.Abs(x - c), 1, 0),
        (sp.Heaviside(x - c) * sp.Abs(c - x), 1, 1),
        (sp.Piecewise((x, x < c), (x**2, x <= 2 * c), (1, True)), 2, 2),
        (sp.Max(x, c, x**2) + sp.Min(x, 1, c), 4, 0),
        (sp.Piecewise((x, sp.floor(x) < 1), (sp.frac(x) + sp.ceiling(x), True)), 1, 1),
        (sp.Mod(x, c) * sp.sign(sp.Abs(x) - 1), 3, 2),
        (sp.atan2(x, c - 1) + sp.acot(x), 1, 1),
        (sp.sqrt(sp.I * x - c) + sp.log(sp.I * x - c), 1, 1),
        (sp.exp(x) * sp.Abs(c), 0, 0),
        (symad.interp(x * c, [-1, 0, 0.5], [1, 3, 2]), 1, 0),
        (symad.interp(x, [-1, c, 2], [1, c**2, 2]), 1, 1),
        (symad.spline(CubicSpline([0, 0.3, 1], [1, 2, 1], bc_type="periodic"), x), 1, 0),
        (symad.spline(PPoly([[1, 2], [3, 4], [0, 1]], [1, 0, -1]), x), 1, 1),
    ],
    ids=str,
)
def test_a_held_body_is_the_body_on_its_own_sides(expr, count, jumps):
    switches, f, on_sides = found_and_held(expr)
    assert (len(switches), sum(switch.is_jump for switch in switches)) == (count, jumps)
    for point in np.linspace(-2.03, 2.51, 23).tolist():
        assert on_sides(point, point, 0.7) == pytest.approx(f(point, 0, 0.7), rel=1e-13)


def test_a_held_body_goes_on_smoothly_beyond_its_piece():
    _, _, on_sides = found_and_held(sp.Abs(x - c) + sp.Mod(x, 2) + sp.Max(x, 3))
    assert on_sides(5.0, 0.25, 1.0) == (1 - 5) + 5 + 3


def test_a_switch_in_a_sum_is_a_family():
    i, n = sp.symbols("i n", integer=True)
    d = sp.IndexedBase("d", shape=(n,))
    f = symad.Function([x, d], sp.Sum(sp.Abs(x - d[i]), (i, 0, n - 1)) + sp.sign(x))
    graph = f.built.graph.fork()
    found = switches_in(graph, f.built.results[0].values(), [graph.variable(x, False)[1]])
    assert sorted(switch.can_be_held for switch in found) == [False, True]
