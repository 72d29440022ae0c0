"""`source("c")` compiles without a warning, and agrees with the kernel."""

import ctypes
import itertools
import re
import shutil
import subprocess

import numpy as np
import pytest
import sympy as sp
from sympy.codegen.matrix_nodes import MatrixSolve
from targets import running_on

import symad
from symad.codegen.c import Parameter, c_source
from symad.codegen.c.source import NAME
from symad.codegen.executable import Executable
from symad.codegen.functions import FUNCTIONS
from symad.codegen.program import Port, Program, Store
from symad.definition import is_complex

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-O1"]
x, y = sp.symbols("x y")
z = sp.Symbol("z", complex=True)
i, j, n, m = sp.symbols("i j n m", integer=True)
a, b = sp.IndexedBase("a", shape=(n,)), sp.IndexedBase("b", shape=(n,))
rng = np.random.default_rng(0)
_numbers = itertools.count()


@pytest.fixture
def build(tmp_path):
    if shutil.which("gcc") is None:
        pytest.skip("needs gcc")

    def build(text, flags=STRICT):
        library = tmp_path / f"f{next(_numbers)}.so"
        command = ["gcc", *flags, "-shared", "-fPIC", "-xc", "-", "-o", library, "-lm"]
        done = subprocess.run(command, input=text, text=True, capture_output=True)
        assert (done.returncode, done.stderr) == (0, "")
        return getattr(ctypes.CDLL(str(library)), NAME)

    return build


def pointer(array):
    return array.ctypes.data_as(ctypes.c_void_p)


def c_arguments(f, values):
    for argument, value in zip(f.definition.arguments, values, strict=True):
        has_pairs = any(map(is_complex, argument.variables or [argument.array]))
        array = np.array(value, complex if has_pairs else float, order="C")
        yield pointer(array) if array.ndim or has_pairs else ctypes.c_double(value)
        if argument.array is not None:
            yield from map(ctypes.c_int64, array.shape)


def assert_agrees(compiled, f, *values):
    found = f(*values)
    expected = [
        r.data if hasattr(r, "tocsc") else np.asarray(r)
        for r in (found if isinstance(found, tuple) else [found])
    ]
    # Full of rubbish, with one more element that must stay as it is.
    outs = [np.full(r.size + 1, 77, r.dtype) for r in expected]
    assert compiled(*c_arguments(f, values), *map(pointer, outs)) == 0
    for out, wanted in zip(outs, expected, strict=True):
        np.testing.assert_allclose(out, [*wanted.flat, 77], rtol=1e-11, atol=1e-14)


def status(compiled, f, *values):
    return compiled(*c_arguments(f, values), pointer(np.empty(64)))


def test_value_and_derivatives(build):
    f = symad.Function([[x, y]], sp.sin(x * y) * sp.exp(-(y**2)) / (1 + x**2) - x**y + sp.sqrt(x))
    f = symad.join(f, f.gradient(), f.hessian())
    assert_agrees(build(f.source("c")), f, [0.7, -1.3])


def test_selects_and_constants_that_are_not_finite(build):
    pieces = sp.Piecewise((sp.log(x), (x > 0) & (y < 2)), (-sp.oo, x < -1), (sp.oo, sp.Eq(x, 0)))
    f = symad.Function([x, y], [pieces, sp.Max(x, y), sp.Abs(x) * sp.floor(y), -5e-324, -2 * x])
    f = symad.join(f, f.jacobian())
    compiled = build(f.source("c"))
    for point in [(2, 1), (-2, 1), (0, 0), (-0.5, 3)]:
        assert_agrees(compiled, f, *point)


def test_formulas_at_their_awkward_points(build):
    tail = sp.log(1 - sp.erf(x * y))
    mass = y**x * sp.exp(-y) / sp.gamma(x + 1)
    f = symad.Function([x, y], [(y**x - 1) / x, tail, mass, sp.exp(-sp.Abs(x))])
    f = symad.join(f, f.diff(y), f.diff(y, 2))
    compiled = build(f.source("c"))
    for point in [(0, 3), (1e-9, 3), (0.7, 1.2), (200, 1.5)]:
        assert_agrees(compiled, f, *point)


def test_complex_and_mixed_ports(build):
    w = sp.Symbol("w", complex=True)
    f = symad.Function([z, [w, x], y], [sp.exp(z * w) / (x + sp.I * y), 0, sp.sqrt(z)])
    f = symad.join(f, f.jacobian())
    assert_agrees(build(f.source("c")), f, 1 + 2j, [0.5 - 1j, 3], 2)


def test_zeros_sparse_results_and_unused_arguments(build):
    v = sp.symbols("v:4")
    f = symad.Function([v, y], [v[3] * v[1], 0, v[0] ** 2 + v[1]])
    f = symad.join(f.jacobian(v), f.jacobian(v, sparse=True), f.jacobian(y, sparse=True))
    assert_agrees(build(f.source("c")), f, [1, 2, 3, 4], 5)


def test_no_arguments(build):
    f = symad.Function([], sp.pi)
    assert_agrees(build(f.source("c")), f)


def test_loops_and_accumulators(build):
    table = sp.IndexedBase("T", shape=(n, m))
    inner = sp.Sum(table[i, j] * x**j, (j, 0, m - 1))
    total = sp.Sum((inner - a[i]) ** 2, (i, 0, n - 1)) + sp.Product(1 + a[i] / 9, (i, 1, n - 1))
    f = symad.Function([x, table, a], total)
    f = symad.join(f, f.hessian(x), f.gradient(table), f.gradient([x, a]))
    compiled = build(f.source("c"))
    for rows in [7, 1]:
        assert_agrees(compiled, f, 0.6, rng.normal(size=(rows, 3)), rng.normal(size=rows))
    assert_agrees(compiled, f, 0.6, np.ones((2, 0)), [1, 2])


def test_complex_data(build):
    c = sp.IndexedBase("c", shape=(n,), complex=True)
    f = symad.Function([z, c], sp.Sum(sp.Abs(c[i] * z - 1) ** 2, (i, 0, n - 1)))
    f = symad.join(f, f.gradient(z), f.gradient(c))
    assert_agrees(build(f.source("c")), f, 0.5 + 1j, [1 + 2j, -3j, 0.25])


def test_sparse_result_whose_pattern_depends_on_data(build):
    f = symad.Function([a], sp.Sum((a[i + 1] - a[i] ** 2) ** 2, (i, 0, n - 2)))
    f, data = f.hessian(a, sparse=True), rng.normal(size=6)
    compiled = build(f.source("c"))

    def run(room):
        values, at, count = np.full(100, 77.0), np.full(100, 77), np.array([77])
        outs = pointer(values), pointer(at), ctypes.c_int64(room), pointer(count)
        assert compiled(*c_arguments(f, [data]), *outs) == 0
        return values, at, count[0]

    values, at, count = run(100)
    dense = np.bincount(at[:count], values[:count], 36).reshape(6, 6)
    np.testing.assert_allclose(dense, f(data).toarray(), rtol=1e-12)
    values, at, needed = run(3)
    assert needed == count > 3 and set(values[3:]) == set(at[3:]) == {77}


def test_index_out_of_range_is_a_status_and_is_not_read(build):
    where = sp.IndexedBase("where", shape=(m,))
    f = symad.Function([a, where], sp.Sum(a[where[i]] ** 2, (i, 0, m - 1)))
    for g in (f, f.gradient(a)):
        text = g.source("c")
        compiled = build(text)
        assert_agrees(compiled, g, [1, 2, 3], [2, 0, 2])
        expected = int(re.search(r"Returns (\d): an index of a is", text)[1])
        # Reading or writing as far away as 2**40 would crash.
        for bad in [3, -1, 0.5, 2.0**40, -(2.0**40), np.inf]:
            assert status(compiled, g, [1, 2, 3], [0, bad]) == expected


def test_bad_limit_is_a_status(build):
    f = symad.Function([x, m], sp.Sum(x**i, (i, 0, m)))
    compiled = build(f.source("c"))
    assert_agrees(compiled, f, 0.5, 4)
    assert [status(compiled, f, 0.5, limit) for limit in (2.5, 1e300, np.inf, np.nan)] == [1] * 4


def test_lengths_must_fit_the_declared_shapes(build):
    edges, pair = sp.IndexedBase("edges", shape=(n + 1,)), sp.IndexedBase("pair", shape=(2,))
    total = sp.Sum(a[i] * b[i] * edges[i + 1], (i, 0, n - 1)) + pair[1]
    f = symad.Function([a, b, edges, pair], total)
    compiled = build(f.source("c"))
    assert_agrees(compiled, f, [1, 2], [3, 4], [5, 6, 7], [8, 9])
    for lengths in [(2, 1, 3, 2), (2, 2, 2, 2), (2, 2, 3, 1)]:
        assert status(compiled, f, *map(np.ones, lengths)) == -1


def test_solves_and_determinants(build):
    matrix, right = sp.MatrixSymbol("A", 6, 6), sp.MatrixSymbol("r", 6, 1)
    solution = symad.Function([matrix, right], MatrixSolve(matrix, right))
    determinant = symad.Function([matrix, right], sp.Determinant(matrix))
    f = symad.join(solution, solution.jacobian(right), determinant)
    compiled = build(f.source("c"))
    # The second cannot be factored without exchanging rows, an odd number of times.
    for values in [rng.normal(size=(6, 6)), np.roll(np.diag([1.0, 2, 3, 4, 5, 6]), 1, 0)]:
        assert_agrees(compiled, f, values, rng.normal(size=6))
    singular = rng.normal(size=(6, 6)) * [1, 0, 1, 1, 1, 1]
    assert_agrees(build(determinant.source("c")), determinant, singular, np.ones(6))


def test_complex_solve(build):
    matrix = sp.ImmutableMatrix([[z, 1], [x, z * z]])
    f = symad.Function([z, x], MatrixSolve(matrix, sp.ImmutableMatrix([1, x])))
    assert_agrees(build(f.source("c")), f, 0.1 + 0.2j, 3)


def test_every_routine_that_has_a_c_form(build):
    names = [name for name, routine in FUNCTIONS.items() if routine.c]
    program = Program([Port(()), Port(())], [Port((len(names),))])
    inputs = [program.emit("input", port, 0) for port in range(2)]
    for k, name in enumerate(names):
        program.stores.append(Store(0, k, (program.emit(name, *inputs[: FUNCTIONS[name].arity]),)))
    parameters = [Parameter(*pair) for pair in enumerate(["in_x", "in_y", "out"])]
    compiled = build(c_source(program, parameters, []))
    kernel, out = Executable(program, {}, ValueError).entry(None, None), np.empty(len(names))
    for value in [0.3, -0.7, 1.0, 2.5, -30.25, 1e-9, np.nan]:
        compiled(ctypes.c_double(value), ctypes.c_double(1.5), pointer(out))
        expected = dict(zip(names, kernel(value, 1.5), strict=True))
        found = dict(zip(names, out, strict=True))
        assert found == pytest.approx(expected, rel=1e-13, abs=0, nan_ok=True), value


@running_on("avx2")
def test_own_arithmetic_is_not_fused_by_an_eager_compiler(build, target):
    f = symad.Function([x, y], x**2 - y**2)
    out = np.ones(1)
    build(f.source("c"), ["-O2", f"-march={target.cpu}"])(*c_arguments(f, [0.1, 0.1]), pointer(out))
    assert out[0] == 0


def test_names_are_only_text(build):
    names = ["*/ #error", "/*", "a\n#error", "b\\", "c??/", "int", "sin", "NAN", "t1", "k", "out0"]
    names += ["α", "alpha", "\u202e", "x y", "x_y", "", "{0}", "$body", NAME, "*" + " " * 90 + "/"]
    symbols = [*map(sp.Symbol, names), sp.Dummy("k"), sp.Dummy("k")]
    array = sp.IndexedBase("*/ d", shape=(sp.Symbol("*/ n"),))
    total = sum(k * sp.sin(symbol) for k, symbol in enumerate(symbols, 1)) + array[1]
    f = symad.Function([*symbols, array], total)
    text = f.source("c")
    assert text.isascii() and "in_alpha" in text
    assert_agrees(build(text), f, *rng.normal(size=len(symbols)), [1, 2])


def test_comment_and_signature():
    text = symad.Function([x, [y, z], a], [x * y, z * a[0]]).source("c")
    assert (
        " * in_x     real: x\n"
        " * in_arg1  complex, shape (2,): y, z\n"
        " * in_a     real, shape (n,): the data array a\n"
        " * out0     complex, shape (2,)\n"
    ) in text
    assert (
        "int symad_function( double in_x, const double *in_arg1, "
        "const double *in_a, int64_t len0_a, double *restrict out0)"
    ) in " ".join(text.split())


@pytest.mark.parametrize(
    ("expr", "name"), [(sp.LambertW(x), "lambertw"), (sp.erf(z), "erf of a complex number")]
)
def test_functions_that_c_lacks_are_refused_by_name(expr, name):
    with pytest.raises(NotImplementedError, match=f"needs {name}, which C99") as caught:
        symad.Function([x, z], expr).source("c")
    assert isinstance(caught.value, symad.SymadError)
