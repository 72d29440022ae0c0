"""The public interface: arguments, outputs, batches and derivatives."""

import inspect
import math
import tracemalloc
import weakref
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal

import symad

x, y, z = sp.symbols("x y z")
rng = np.random.default_rng(0)


@pytest.fixture(params=["cold", "hot"])
def ready(request):
    return lambda f: f.compile() if request.param == "hot" else f


def test_the_main_job():
    g = symad.Function([x, y], sp.sin(x) * sp.exp(-(y**2))).gradient()
    assert g.expr == sp.Matrix([sp.exp(-(y**2)) * sp.cos(x), -2 * y * sp.exp(-(y**2)) * sp.sin(x)])
    assert_allclose(g(1.0, 2.0), [math.exp(-4) * math.cos(1), -4 * math.exp(-4) * math.sin(1)])
    grid = np.linspace(0, 1, 10**6)
    assert_allclose(g(grid, 2)[0], math.exp(-4) * np.cos(grid))
    assert g.check(1.0, 2.0).ok and g.check(grid[:20], 2).ok


def test_output_containers(ready):
    outputs = (
        x,
        [x, 1],
        [[x, 0], [y, 2]],
        sp.Matrix([x, y]),
        sp.Matrix([[x, y]]),
        sp.Array([[[x]]]),
        [],
    )
    f = ready(symad.Function([x, y], outputs))
    shapes = [(), (2,), (2, 2), (2,), (1, 2), (1, 1, 1), (0,)]
    assert type(f(1, 2)[0]) is float and [np.shape(r) for r in f(1, 2)] == shapes
    for batch in [(0,), (1,), (3,), (40,), (4, 5), (2, 0)]:
        results = f(np.full(batch, 7.0), 2)
        assert [r.shape for r in results] == [shape + batch for shape in shapes]
        assert_array_equal(results[2], np.multiply.outer([[7, 0], [2, 2]], np.ones(batch)))


def test_a_result_that_can_still_be_seen_is_never_reused():
    f = symad.Function(x, [x, x])
    kept, view, weak = f(1), f(2)[1:], weakref.ref(f(3))
    changes = [
        lambda r: setattr(r, "shape", (2, 1)),
        lambda r: setattr(r, "dtype", np.int64),
        lambda r: r.setflags(write=False),
        lambda r: r.resize(1, refcheck=False),
    ]
    for change in changes * 2:
        change(f(4))
        for fresh in (f(5), f(5)):
            assert fresh.tolist() == [5.0, 5.0] and fresh.flags.writeable and weak() is not fresh
        del fresh
    assert kept.tolist() == [1, 1] and view.tolist() == [2]


def test_a_subclass_is_callable():
    class Model(symad.Function):
        pass

    assert [Model(x, 2 * x)(3) for _ in range(2)] == [6, 6]


def test_derivative_shapes_and_seed_positions():
    f = symad.Function([[x, y], z], [x * y * z, x**2, y])
    assert f.diff(x, y)([1, 2], 3).tolist() == [3, 0, 0]
    assert f.diff((x, 2))([1, 2], 3).tolist() == [0, 2, 0]
    assert f.jacobian([z, x])([1, 2], 3).tolist() == [[2, 6], [0, 2], [0, 0]]
    assert f.hessian()([1, 2], 3)[0].tolist() == [[0, 3, 2], [3, 0, 1], [2, 1, 0]]
    assert f.jvp([x, y])([1, 2], [10, 1], 3).tolist() == [63, 20, 1]
    assert f.vjp([x, y])([1, 2], [1, 10, 100], 3).tolist() == [26, 103]
    assert f.jvp([x, y]).jacobian()([1, 2], [10, 1], 3).shape == (3, 3)
    assert symad.Function(x, sp.sin(x)).diff(x, 9)(0.3) == pytest.approx(math.cos(0.3))


def test_join_of_separate_functions_gives_their_own_bits():
    f, g = (symad.Function([x, y], e) for e in (sp.exp(x * y) / y, sp.sin(x * y) + x / 3))
    parts = f.gradient(), g, g.hessian(), f.hessian()
    for together, part in zip(symad.join(*parts)(0.3, 1.7), parts, strict=True):
        assert_array_equal(together, part(0.3, 1.7))


def test_kinds_of_variable_and_keywords():
    a, d, M = sp.IndexedBase("a"), sp.Dummy("d"), sp.MatrixSymbol("M", 2, 2)
    f = symad.Function([a[3], d, M, sp.Matrix([x, y]), sp.Symbol("lambda")], a[3] * d + M[0, 1] * y)
    assert list(inspect.signature(f).parameters) == ["a_3", "d", "M", "arg3", "lambda_", "out"]
    assert f(2, 3, [[0, 5], [0, 0]], lambda_=0, arg3=(0, 7)) == 41


@pytest.mark.parametrize(
    "value",
    [3, 3.0, np.float32(3), np.int8(3), np.array(3), Fraction(3), sp.Integer(3), sp.sqrt(9.0)],
)
def test_kinds_of_number(value):
    assert symad.Function(x, x**50)(value) == pytest.approx(3.0**50)


def test_huge_integers_become_doubles():
    assert symad.Function([[x, y]], x + y)([10**30, 2**63]) == 1e30 + 2.0**63


def unaligned(array):
    copy = np.zeros(array.nbytes + 1, np.uint8)[1:].view(float).reshape(array.shape)
    copy[...] = array
    return copy


LAYOUTS = {
    "row-major": lambda a: np.asfortranarray(a),
    "strided": lambda a: np.repeat(a, 3, axis=-1)[..., ::3],
    "reversed": lambda a: a[..., ::-1].copy()[..., ::-1],
    "byte-swapped": lambda a: a.astype(">f8"),
    "integer": lambda a: a.astype(np.int16),
    "unaligned": unaligned,
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "lists": lambda a: a.tolist(),
    "rows": list,
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("batch", [(), (5,), (1003,), (30, 7)])
def test_any_layout_of_arguments(ready, layout, batch):
    M = sp.MatrixSymbol("M", 2, 3)
    f = ready(symad.Function([M, [x, y, z]], M * sp.Matrix([x, y, z])))
    matrix, vector = (rng.integers(-9, 9, own + batch).astype(float) for own in [(2, 3), (3,)])
    assert_array_equal(
        f(layout(matrix), layout(vector)), np.einsum("ij...,j...->i...", matrix, vector)
    )


def test_broadcasting(ready):
    f = ready(symad.Function([[x, y], z], x - y * z))
    column, row = rng.normal(size=(300, 1)), rng.normal(size=500)
    assert_array_equal(f([column, 2], row), column - 2 * row)
    assert_array_equal(f(np.array([[1.0], [2.0]]), row), 1 - 2 * row)
    assert_array_equal(f([1, 2], np.broadcast_to(3.0, 50)), np.full(50, -5))


@pytest.mark.parametrize("dtype", [float, np.int32])
def test_a_batch_needs_little_more_than_its_output(dtype):
    f = symad.Function([x, y, z], x * y + z).compile()
    column, row, whole = np.ones((2000, 1)), np.ones(1000), np.ones((1000, 2000), dtype).T
    f(column, row, whole)
    tracemalloc.start()
    result = f(column, row, whole)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.15 * result.nbytes and (result == 2).all()


def test_out(ready):
    f = ready(symad.Function([[x, y]], [y, x + y]))
    for batch in [(), (3,), (100,), (10, 10)]:
        points = rng.normal(size=(2, *batch))
        expected = f(points)
        for out in (
            np.empty_like(points),
            np.empty((*batch, 2)).T,
            np.empty_like(points)[::-1],
            points,
        ):
            assert f(points, out=out) is out
            assert_array_equal(out, expected)
    outs = np.empty(()), np.empty(1)
    assert ready(symad.Function(x, (x, [2 * x])))(4, out=outs)[1] is outs[1]
    assert outs[0] == 4 and outs[1] == 8


def test_out_that_overlaps_the_input_at_an_offset(ready):
    memory = np.arange(100_001.0)
    ready(symad.Function(x, 2 * x))(memory[:-1], out=memory[1:])
    assert_array_equal(memory[1:], 2 * np.arange(100_000))


def test_mostly_zero_results_are_cleared(ready):
    v = sp.symbols("v:20")
    h = ready(symad.Function([v], sum(e**2 for e in v)).hessian())
    for batch in [(), (33,)]:
        out = h(np.ones((20, *batch)), out=np.full((20, 20, *batch), np.nan))
        assert_array_equal(out, np.multiply.outer(2 * np.eye(20), np.ones(batch)))


def test_a_hot_function_compiles_itself_and_keeps_its_bits():
    f = symad.Function([x, y], sp.exp(x / y) * sp.sin(x)).gradient()
    executable = f.caller.usual
    first = f(0.3, 1.7)
    assert not executable.is_optimised
    for _ in range(100_000):
        last = f(0.3, 1.7)
    assert executable.is_optimised
    assert_array_equal(first, last)


def test_the_users_own_arithmetic_is_as_in_numpy(ready):
    f = ready(
        symad.Function(
            [x, y], [sp.sqrt(x**2 - y**2), sp.floor(x / 49), 1 / (y - x), 1 / (x - y), 49 / x]
        )
    )
    assert f(49, 49).tolist() == [0, 1, math.inf, math.inf, 1]
    assert f(0.1, 0.1)[0] == 0


def test_source_keeps_names_out_of_the_code():
    name = sp.Symbol('a"\n; define @evil')
    f = symad.Function(name, sp.exp(name) * name).gradient()
    assert "define" in f.source("llvm") and "evil" not in f.source("llvm")
    assert "point" in f.source("asm")


F = symad.Function([[x, y], z], [x * z, y])
G = sp.Function("G")
BAD = {
    "unbound": (lambda: symad.Function([x], x * y), ValueError, "not arguments: y"),
    "duplicate": (lambda: symad.Function([x, [y, x]], x), ValueError, "Duplicate.*x"),
    "twin": (lambda: symad.Function([x], sp.Symbol("x", real=True)), ValueError, "Two different"),
    "unsupported": (lambda: symad.Function([x], sp.zeta(x)), NotImplementedError, "zeta"),
    "undefined": (lambda: symad.Function([x], G(2 * x)), NotImplementedError, "undefined"),
    "integral": (
        lambda: symad.Function([x], sp.Integral(x, x)),
        NotImplementedError,
        "Integral",
    ),
    "text output": (lambda: symad.Function([x], "x + 1"), TypeError, "never evaluates text"),
    "text argument": (lambda: symad.Function("x", x), TypeError, "Symbol"),
    "no output": (lambda: symad.Function([x], None), TypeError, "None"),
    "set": (lambda: symad.Function({x, y}, x), TypeError, "no order"),
    "expression argument": (lambda: symad.Function([x + 1], x), TypeError, "not a variable"),
    "ragged output": (lambda: symad.Function([x], [x, [x]]), ValueError, "ragged"),
    "count": (lambda: F([1, 2]), TypeError, "takes 2 arguments"),
    "keyword": (lambda: F([1, 2], 3, q=1), TypeError, "q"),
    "shape": (lambda: F(np.ones((5, 2)), 1), ValueError, "transpose"),
    "short": (lambda: F([1], 1), ValueError, "must start with"),
    "broadcast": (lambda: F(np.ones((2, 3)), np.ones(4)), ValueError, "do not broadcast"),
    "string": (lambda: F([1, 2], "3"), TypeError, "needs numbers"),
    "none": (lambda: F([1, None], 3), TypeError, "None"),
    "complex": (lambda: F([1, 2], 1j), TypeError, "complex=True"),
    "complex array": (lambda: F(np.ones(2, complex), 1), TypeError, "complex=True"),
    "too large": (lambda: F([1, 2], 10**400), ValueError, "range of doubles"),
    "masked": (lambda: F([1, 2], np.ma.array([1.0, 2], mask=[0, 1])), ValueError, "mask"),
    "masked row": (lambda: F([np.ma.array([1.0], mask=[1]), 2], 1), ValueError, "mask"),
    "out shape": (lambda: F([1, 2], 3, out=np.empty(3)), ValueError, r"shape \(2,\)"),
    "out dtype": (lambda: F([1, 2], 3, out=np.empty(2, int)), TypeError, "float64"),
    "out list": (lambda: F([1, 2], 3, out=[0, 0]), TypeError, "NumPy array"),
    "out read-only": (lambda: F([1, 2], 3, out=np.broadcast_to(0.0, 2)), ValueError, "read-only"),
    "gradient of vector": (F.gradient, ValueError, "jacobian"),
    "wrt": (lambda: F.jacobian(sp.Symbol("w")), ValueError, "not an argument"),
    "order": (lambda: F.diff(x, -1), ValueError, "whole number"),
    "join": (lambda: symad.join(F, symad.Function(x, x)), ValueError, "same arguments"),
    "language": (lambda: F.source("rust"), ValueError, "llvm"),
    "bessel order": (
        lambda: symad.Function([x, y], sp.besselj(x, y)).gradient(),
        NotImplementedError,
        "order",
    ),
    "threads": (lambda: symad.set_num_threads(0), ValueError, "from 1"),
}


@pytest.mark.parametrize(("action", "kind", "message"), BAD.values(), ids=BAD)
def test_bad_input_is_named(action, kind, message):
    with pytest.raises(kind, match=message) as caught:
        action()
    assert isinstance(caught.value, symad.SymadError)
