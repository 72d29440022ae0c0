"""A callee that is used many times is compiled once, and gives what its copies would."""

import pickle

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal
from test_c_source import assert_agrees, build  # noqa: F401

import symad
from symad import Function
from symad.building import inlining

x, y, u, v = sp.symbols("x y u v")


@pytest.fixture
def both(monkeypatch):
    """Build a model with its calls kept, and with all of them written out."""

    def built(args, outputs, limit):
        monkeypatch.setattr(inlining, "_MOST_COPIED", limit)
        return Function.from_definition((f := Function(args, outputs)).definition, f.built)

    return lambda args, outputs: (built(args, outputs, 0), built(args, outputs, 10**9))


def step():
    root = sp.Piecewise((sp.sqrt(u), u > 0), (u / 3, True))
    return Function([u, v, y], [sp.sin(u * y) + v / 3 + root / 5, sp.cos(v) * y - u / (2 + v**2)])


def chain(length, between=lambda state, k: state):
    f, state = step(), [x, x * y]
    for k in range(length):
        state = between(list(f(*state, y)), k)
    return state


SHAPES = {
    "loop": lambda: chain(40),
    "loop with steps between": lambda: chain(40, lambda s, k: [s[1] / 2 + y, sp.tanh(s[0])]),
    "loop with numbers": lambda: chain(40, lambda s, k: [s[0] * (0.5 + k / 99), k % 3 * 0.3]),
    "loop with multiples": lambda: chain(40, lambda s, k: [s[0] / 2 + sp.pi / (k + 2), k * x]),
    "loop twice": lambda: chain(80, lambda s, k: s if k < 40 else s[::-1]),
    "call": lambda: chain(6, lambda s, k: [s[1] / 2, sp.tanh(s[0])]),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_derivatives_to_third_order(shape, both, build):  # noqa: F811
    kept, written = both([x, y], SHAPES[shape]())
    op = shape.split()[0]
    assert op in kept.built.graph.ops and op not in written.built.graph.ops
    points = np.array([np.linspace(-1, 1, 21), np.linspace(0.3, 0.6, 21)])
    total = lambda f: Function([x, y], sum(f(x, y)))  # noqa: E731
    for derive in [
        lambda f: f,
        lambda f: f.jacobian(),
        lambda f: f.hessian(),
        lambda f: f.diff(x, y, y),
        lambda f: total(f).gradient(),
    ]:
        f = derive(kept)
        first = f(*points[:, 3])
        assert_allclose(
            batch := f.compile()(*points), derive(written)(*points), rtol=1e-8, atol=1e-12
        )
        assert_array_equal(batch[..., 3], first)
    slopes = kept.vjp()
    assert_allclose(slopes(-0.4, 0.5, [1, 2]), written.vjp()(-0.4, 0.5, [1, 2]), rtol=1e-9)
    assert_agrees(build(slopes.source("c")), slopes, -0.4, 0.5, [1, 2])
    assert kept.jacobian().check(0.3, 0.4).ok


def test_structural_zeros_survive_a_call(both):
    q = sp.symbols("q:6")
    f = step()
    kept, written = both([q, y], [f(a, b, y)[0] for a, b in zip(q, q[1:], strict=False)])
    found, wanted = (g.jacobian(q, sparse=True).sparsity.toarray() for g in (kept, written))
    assert "call" in kept.built.graph.ops
    assert_array_equal(found, wanted)


def test_the_program_does_not_grow_with_a_chain():
    sizes = [
        len(Function([x, y], chain(n)).jacobian().caller.lowered.program.code) for n in (500, 2000)
    ]
    assert sizes[1] <= sizes[0] + 4


def test_nesting_that_doubles_the_work_does_not_double_the_graph():
    f = Function(x, x + sp.sin(x) / 2**18)
    for _ in range(18):
        f = Function(x, f(f(x) + 1) - 1)
    assert len(f.built.graph.nodes) < 20_000
    value, slope = symad.join(f, f.diff(x))(0.3)
    assert slope == pytest.approx((f(0.3001) - f(0.2999)) / 0.0002, rel=1e-4) and value != 0.3


def test_deep_nesting_builds_only_the_outermost():
    functions = [Function(x, x)]
    for _ in range(1500):
        functions.append(Function(x, functions[-1](x) + x))
    assert functions[-1].diff(x)(2) == 1501
    assert sum("built" in vars(f) for f in functions) == 2


def test_an_expression_with_calls_can_be_pickled():
    loaded = pickle.loads(pickle.dumps(chain(3)))
    assert_array_equal(Function([x, y], loaded)(0.3, 0.4), Function([x, y], chain(3))(0.3, 0.4))


def test_hessian_by_the_data_that_each_round_sums_over(both):
    i, n = sp.symbols("i n", integer=True)
    data, state = sp.IndexedBase("D", shape=(n,)), x
    f = Function([x, data], sp.Sum(sp.sin(x * data[i]), (i, 0, n - 1)) / 9 + 0.9 * x)
    for _ in range(33):
        state = f(state, data)
    kept, written = both([x, data], [state, sp.Sum((state - data[i]) ** 2, (i, 0, n - 1))])
    assert "loop" in kept.built.graph.ops
    assert_allclose(*(g.hessian(data)(0.3, [0, 1, 2]) for g in (kept, written)), rtol=1e-10)


def test_an_untaken_branch_leaves_no_nan_in_a_chain(both):
    f = Function([u, v, y], sp.exp(-sp.Piecewise((sp.sqrt(v) * u, v > 0), (y, True))) + u / 2)
    twice, state = Function([u, v, y], f(f(u, v, y), v, y)), u
    for _ in range(40):
        state = twice(state, v, y)
    kept, written = (g.gradient()(0.3, -0.5, 0.2) for g in both([u, v, y], state))
    assert kept[1] == 0 and kept == pytest.approx(written)


def test_steps_of_a_deep_nest():
    f = Function(x, sp.sin(x) + x / 3)
    for _ in range(9):
        f = Function(x, f(f(x)))
    assignments, (result,) = f.steps
    assert Function(x, result, steps=assignments)(0.3) == pytest.approx(f(0.3))


def test_a_call_gives_an_ordinary_matrix():
    found = Function([u, v], [[u, 0, v], [0, 0, 0]])(x, y)
    assert found == sp.Matrix(found.tolist()) and found.doit() == sp.Matrix([[x, 0, y], [0, 0, 0]])
    found[1, 1] = 2
    assert (found * found.T).doit() == sp.diag(x**2 + y**2, 4)
