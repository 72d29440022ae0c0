"""The loop primitive, against the same rounds written out, in every back end and both modes."""

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal
from test_c_source import assert_agrees, build  # noqa: F401

import symad
from symad.algebra import table
from symad.algebra.edges import FALSE, ZERO
from symad.algebra.kernel_graph import KernelGraph
from symad.algebra.op import Term, where
from symad.building import requests
from symad.building.built import Built
from symad.building.results import EntryResult
from symad.structured.arrays import LOAD
from symad.structured.carried import STATE, Slot
from symad.structured.data import DATA
from symad.structured.indices import INDEX
from symad.structured.loops import HISTORY, LOOP, ROUNDS
from symad.structured.parts import PICK
from symad.structured.reductions import SUM

x, y, last = sp.symbols("x y last")
D = sp.IndexedBase("D")


def looped(arguments, model):
    """Return a Function whose entries `model` makes from a graph and the arguments as terms."""
    graph = KernelGraph()
    terms = [
        Term(graph, DATA.of(graph, a) if a is D else graph.variable(a, False)) for a in arguments
    ]
    edges = [term.edge for term in model(graph, *terms)]
    built = Built(graph, [EntryResult((len(edges),), False, dict(enumerate(edges)))], edges)
    return symad.Function.from_definition(
        symad.Function(arguments, [0] * len(edges)).definition, built
    )


def iterate(graph, last, starts, step, until=None):
    """Return a loop over the rounds from 0 to `last`, and its final states."""
    index = INDEX.of(graph, ZERO, last.edge, graph.new_level())
    states = [Term(graph, STATE.of(graph, index, k, False)) for k in range(len(starts))]
    updates = step(Term(graph, index), *states)
    slots = [Slot(s.edge, a.edge, b.edge) for s, a, b in zip(states, starts, updates, strict=True)]
    loop = LOOP.of(graph, index, slots, until(*states).edge if until else FALSE)
    return loop, [Term(graph, PICK.of(graph, loop, k)) for k in range(len(starts))]


def jacobian(f, wrt, mode):
    request = requests.derivative(f.definition, f.results, "jacobian", wrt)
    return f.from_definition(request, f.built.derived(request, mode))


def swing(k, a, b, y, sin):
    return [a + b / 4, b - y * sin(a) / (k + 2)]


def counted(graph, x, y, last):
    return iterate(graph, last, [x, x * y], lambda *own: swing(*own, y, table.sin))[1]


def counted_by_hand(x0, y0, rounds):
    state = [x, x * y]
    for k in range(int(rounds) + 1):
        state = swing(k, *state, y, sp.sin)
    return state


def halved(graph, x, y, last):
    """Shrink until below 1. The second entry is a sum over the history."""
    loop, (final,) = iterate(graph, last, [x], lambda k, a: [a / y + 0.1], lambda a: a < 1)
    row = INDEX.of(graph, ZERO, ROUNDS.of(graph, loop), graph.new_level())
    total = SUM.of(graph, row, (Term(graph, HISTORY.row(graph, loop, 0, row)) ** 2).edge)
    return [final, Term(graph, total)]


def halved_by_hand(x0, y0, rounds):
    history = [x]
    while len(history) <= rounds + 1 and history[-1].subs({x: x0, y: y0}) >= 1:
        history.append(history[-1] / y + 0.1)
    return [history[-1], sum(a**2 for a in history)]


def nested(graph, x, y, last):
    def outer(k, a):
        return iterate(graph, k, [a], lambda j, b: [table.sin(b * y) + a / (j + 1)])[1]

    return iterate(graph, last, [x], outer)[1]


def nested_by_hand(x0, y0, rounds):
    a = x
    for k in range(int(rounds) + 1):
        b = a
        for j in range(k + 1):
            b = sp.sin(b * y) + a / (j + 1)
        a = b
    return [a]


MODELS = {counted: counted_by_hand, halved: halved_by_hand, nested: nested_by_hand}
POINTS = [(0.5, 2, 2), (9, 2, 3), (40, 1.5, 2), (3, 3, -1), (2.5, 1.7, 0)]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("first", ["forward", "reverse"])
@pytest.mark.parametrize("second", ["forward", "reverse"])
def test_values_and_two_derivatives(model, first, second):
    f = looped([x, y, last], model)
    slopes = jacobian(f, [x, y], first)
    every = symad.join(f, slopes, jacobian(slopes, [x, y], second))
    for point in POINTS:
        g = symad.Function([x, y], MODELS[model](*point))
        expected = symad.join(g, g.jacobian(), g.hessian())(*point[:2])
        for found, wanted in zip(every(*point), expected, strict=True):
            assert_allclose(found, wanted, rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_lanes_stop_on_their_own_and_every_back_end_agrees(model, mode, build):  # noqa: F811
    def new():
        f = looped([x, y, last], model)
        return symad.join(f, jacobian(f, [x, y], mode))

    rng = np.random.default_rng(0)
    points = np.array([rng.uniform(0, 50, 37), rng.uniform(1.5, 3, 37), rng.integers(-2, 7, 37)])
    compiled = new().compile()
    batch = compiled(*points)
    for k, point in enumerate(points.T):
        for alone in [compiled(*point), *[new()(*point) for _ in range(k < 3)]]:
            for found, wanted in zip(alone, batch, strict=True):
                assert_array_equal(found, wanted[..., k])
    assert_agrees(build(compiled.source("c")), compiled, 9.0, 2.0, 3.0)


def smoothed(graph, x, last, data):
    def step(k, level):
        return [level + x * (Term(graph, LOAD.of(graph, data.edge, [k.edge])) - level)]

    return iterate(graph, last, [x.like(0)], step)[1]


def test_derivative_by_data_and_a_fault_in_any_round():
    f = looped([x, last, D], smoothed)
    assert f(0.5, 2, [8, 4, 2]).tolist() == [3]
    assert f.jacobian(D)(0.5, 2, [8, 4, 2, 1]).tolist() == [[0.125, 0.25, 0.5, 0]]
    with pytest.raises(IndexError, match="index of D"):
        f(0.5, 3, [8, 4, 2])


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_an_untaken_branch_leaves_no_nan(mode):
    def model(graph, x, last):
        return iterate(graph, last, [x], lambda k, a: [where(a > 0, a**0.5, 2 * a)])[1]

    assert jacobian(looped([x, last], model), [x], mode)(-1, 2).tolist() == [[8]]
