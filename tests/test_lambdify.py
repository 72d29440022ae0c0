"""symad.lambdify beside sympy.lambdify, and each documented difference."""

import inspect
import math
import pickle
import sys

import numpy as np
import pytest
import scipy.optimize
import scipy.special
import sympy as sp
from sympy.utilities.lambdify import implemented_function

import symad

x, y, z, t = sp.symbols("x y z t")
i, n = sp.symbols("i n", integer=True)
w = sp.Symbol("w", complex=True)
q, p = sp.Function("q")(t), sp.Function("p")
A, v = sp.MatrixSymbol("A", 2, 2), sp.MatrixSymbol("v", 2, 1)
a, sized, X = sp.IndexedBase("a"), sp.IndexedBase("b", shape=(n,)), sp.DeferredVector("X")
dummy, keyword = sp.Dummy("x"), sp.Symbol("lambda")
line, square = np.linspace(0.5, 2, 5), np.array([[1.0, 2.0], [3.0, 5.0]])
column, flat = np.array([[2.0], [7.0]]), np.array([2.0, 7.0])

# Arguments, an expression, then the values for one call after another.
CASES = {
    "lone symbol": (x, sp.sin(x), [0.5], [line], [square], [2], [1 + 2j], [line * 1j]),
    "no arguments": ([], sp.pi + 1, []),
    "broadcast": ((x, y), x / y, [line[:, None], line], [line, 2], [np.arange(3), 2j]),
    "group": ([(x, y), z], x * y - z, [(1, 2), 3], [flat, 3], [square, flat], [(1j, 2), 3]),
    "any iterable": ([(x, y)], x - y, [range(2)], [{"a": 1, "b": 5}.values()], [(line, 2)]),
    "ragged": ((t, (x, (y, z))), t + x * y**z, [1, (2, (3, 4))], [line, [2j, (line, 2)]]),
    "rows": ([[[x, y], [z, t]]], x * t - y * z, [square], [square.tolist()]),
    "matrix of arguments": (sp.Matrix([x, y]), x - y, [1, 2]),
    "matrix as a group": ([sp.Matrix([[x, y], [z, t]])], x * t - y * z, [[1, 2, 3, 5]]),
    "keys of a dict": ({x: 0, y: 0}.keys(), x - y, [1, 2]),
    "names": (["x", "y"], x - y, [1, 2]),
    "names in one string": ("x, y", x - y, [1, 2]),
    "same name": (x, sp.Symbol("x", positive=True) ** 3, [2.0]),
    "awkward names": ([dummy, x, keyword], dummy - x * keyword, [1, 2, 3]),
    "time": ([q, q.diff(t), t], q * q.diff(t) + t, [2, 3, 4], [2j, 3, 4], [2, 3j, 4j]),
    "applied function": ([p(0), p(x + 1), x], p(0) - x * p(x + 1), [1, 2, 3], [1j, 2, 3]),
    "known function": (sp.sin(x), sp.sin(x) ** 2, [3]),
    "elements": ([a[0], a[i]], a[0] - a[i], [1, 2], [1j, 2]),
    "indexed": ((a, i), a[i] * a[0], [line, 2], [line * 1j, 2], [[1, 2, 3], 1]),
    "sum": ((sized, n), sp.Sum(sized[i] ** 2, (i, 0, n - 1)), [line, 5], [line, 3]),
    "deferred vector": ([X], X[0] - X[2], [[1, 2, 4]], [line], [line * 1j]),
    "matrix symbols": ([A, v], A * v, [square, column], [square, flat], [square * 1j, column]),
    "quadratic form": ([A, v], v.T * A * v, [square, column], [square, flat]),
    "batch of elements": (A, A[0, 1] * A[1, 1], [np.arange(12.0).reshape(2, 2, 3)]),
    "batch beside a matrix": ([x, A], x * A[0, 1] + (A * A)[1, 0], [line, square]),
    "inverse": (A, A**-1 + A.T, [square]),
    "matrix element": (v, v[1, 0] ** 2, [column], [column * 1j]),
    "list": ([x, y], [x * y, x + y], [1, 2], [line, line], [1j, 2]),
    "tuple": ([x, y], (x * y, x + y), [1, 2], [line, line]),
    "one in a tuple": (x, (x,), [1.5]),
    "nested": (x, [x, [x + 1, (x + 2, [])], sp.Tuple(x, 2)], [1.5]),
    "column": (x, sp.Matrix([x, x + 1]), [1.5], [line], [2j]),
    "row": (x, sp.Matrix([[x, x + 1]]), [1.5], [line]),
    "matrices in a list": (x, [sp.Matrix([[x, 1], [0, x]]), x], [1.5]),
    "array": (x, sp.Array([[[x, 2 * x]], [[x**2, -x]]]), [1.5], [line]),
    "sparse": (x, sp.SparseMatrix([[x, 0], [0, 2]]), [1.5]),
    "conditions": ([x, y], [sp.Eq(x, y), (x < y) & (x > 0)], [1.0, 1.0], [line, 1.25]),
    "piecewise": (x, sp.Piecewise((x, x < 1), (1 / x, True)), [line]),
    "real beside complex": ([(x, y)], sp.Piecewise((y, x > 0), (-y, True)), [(-1.0, 2j)]),
    "mixed group": ([t, (x, y), v], t * x * v / y, [1, (line[0], 2j), flat], [1, (2j, 3), column]),
    "mixed batch": ([(x, y), z], x / y + z, [(line, 2j), 1], [(1j, line), line]),
    "mixed deferred vector": ([X], X[0] - X[1], [[1, 2j, 4]]),
    "declared complex": (w, sp.sqrt(w), [4.0], [-4 + 0j], [np.float32(4)], [np.complex64(-4)]),
    "special": (x, sp.besselj(1, x) + sp.gamma(x), [line]),
    "subs": (x, sp.Subs(y**2, y, x + 1), [2.0], [2j]),
}


def assert_same(ours, theirs):
    if isinstance(theirs, list | tuple):
        assert type(ours) is type(theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif hasattr(theirs, "toarray"):
        assert type(ours) is type(theirs)
        assert_same(ours.toarray(), theirs.toarray())
    else:
        kind = np.asarray(theirs).dtype.kind
        assert np.shape(ours) == np.shape(theirs)
        assert np.asarray(ours).dtype.kind == ("f" if kind in "iu" else kind)
        np.testing.assert_allclose(ours, theirs, rtol=1e-13)


@pytest.mark.parametrize("name", CASES)
def test_results_match_sympy(name):
    args, expr, *calls = CASES[name]
    ours, theirs = symad.lambdify(args, expr), sp.lambdify(args, expr)
    for values in calls * 2:  # the second round finds each kernel made already
        assert_same(ours(*values), theirs(*values))


def test_each_variable_is_real_or_complex_by_its_own_value():
    f = symad.lambdify([x, w], [sp.sqrt(x), sp.sqrt(w)])
    assert np.isnan(f(-1.0, -1.0)).all()
    root_x, root_w = f(-1.0, -1 + 0j)
    assert math.isnan(root_x) and root_w == 1j


def test_unevaluated_derivatives_are_worked_out_for_complex_values_too():
    f = symad.lambdify([q, q.diff(t)], sp.Derivative(q**2, t))
    assert (f(2, 3), f(2j, 3), f(2, 3j)) == (12, 12j, 12j)


def test_keys_of_a_dict_are_evaluated_where_they_can_be():
    assert symad.lambdify(x, {"a": x, y: [x + 1], 3 * x: 0})(1) == {"a": 1, y: [2], 3: 0}


def test_a_numpy_array_of_expressions_keeps_its_shape():
    assert symad.lambdify(x, np.array([[x, 2], [x**2, 0.5]]))(3).tolist() == [[3, 2], [9, 0.5]]
    assert symad.lambdify(x, np.array(x**2))(3) == 9


def test_a_sparse_matrix_refuses_a_batch():
    with pytest.raises(symad.SymadError, match="one point"):
        symad.lambdify(x, sp.SparseMatrix([[x, 0]]))(line)


def test_constants_fill_the_batch():
    np.testing.assert_array_equal(symad.lambdify(x, 3)(line), np.full(5, 3.0), strict=True)
    assert symad.lambdify(x, sp.Matrix([[x, 1]]))(line).shape == (1, 2, 5)


def test_arithmetic_is_in_doubles():
    assert symad.lambdify(x, x**3)(np.array([10**7]))[0] == 1e21
    assert symad.lambdify(x, 1 / x, "math")(0) == math.inf


@pytest.mark.parametrize(
    "options",
    [
        {"modules": "numpy"},
        {"modules": math},
        {"modules": ["scipy", np, scipy.special]},
        {"cse": True, "dummify": True, "use_imps": False, "docstring_limit": None},
        {"cse": lambda e: ([(z, x + 1), (t, z**2), (z, None)], t)},
    ],
)
def test_accepted_options(options):
    f = symad.lambdify(x, (x + 1) ** 2, **options)
    assert (f(2), f(1j)) == (9, 2j)


@pytest.mark.parametrize(
    ("args", "expr", "options", "words"),
    [
        (x, x, {"modules": "mpmath"}, "'mpmath'"),
        (x, x, {"modules": sp}, "'sympy'"),
        (x, x, {"modules": [{"sin": abs}, "numpy"]}, "sin"),
        (x, x, {"printer": sp.printing.StrPrinter}, "printer"),
        (x, implemented_function("g", abs)(x), {}, "g is an implemented_function"),
        (x, "x + 1", {}, "never evaluates text"),
        (x, np.array(["x + 1"]), {}, "never evaluates text"),
        (x, x + y, {}, "not arguments: y"),
        ({x, y}, x, {}, "set"),
        ([x + 1], x, {}, "not a variable"),
        ([x, x], x, {}, "Duplicate"),
    ],
)
def test_refusals_name_the_cause(args, expr, options, words):
    with pytest.raises(symad.SymadError, match=words):
        symad.lambdify(args, expr, **options)


@pytest.mark.parametrize(
    ("args", "values", "words"),
    [
        ([x, y], [1], "takes 2 arguments"),
        ([x, y], [1, "2"], "y needs numbers"),
        ([x, y], [1, z], "y needs numbers"),
        ([(x, y)], [(1, 2, 3)], "must start with"),
        ([(x, (y,))], [(1, 2, 3)], "Nest the values"),
    ],
)
def test_bad_values_are_refused(args, values, words):
    with pytest.raises(symad.SymadError, match=words):
        symad.lambdify(args, x + y)(*values)


def test_signature_keywords_and_docstring():
    f = symad.lambdify([x, keyword], x - 2 * keyword)
    assert str(inspect.signature(f)) == "(x, lambda_)"
    assert f(lambda_=1, x=5) == 3
    assert "func(x, lambda_)" in f.__doc__ and "-2*lambda + x" in f.__doc__
    assert "2*x" not in symad.lambdify(x, 2 * x + 1, docstring_limit=0).__doc__
    assert symad.lambdify("self", 2 * sp.Symbol("self"))(self=1j) == 2j
    assert symad.lambdify([(x, (y,)), z], x * y - z)((2, (3,)), z=1) == 5


def test_scipy_reads_the_number_of_parameters():
    best, _ = scipy.optimize.curve_fit(symad.lambdify([x, y, z], y * x + z), line, 3 * line - 1)
    np.testing.assert_allclose(best, [3, -1])


def test_pickles():
    f = pickle.loads(pickle.dumps(symad.lambdify([x, (y, z)], [x * y, sp.Matrix([z])], np)))
    assert_same(f(2, (3, 4j)), [6.0, np.array([[4j]])])


@pytest.mark.parametrize(
    ("expr", "value", "most"),
    [
        (x * y, 1.0, 0),
        (sp.Matrix([x, y]), 1.0, 0),
        ((x, y), 1.0, 0),
        ([x, [y]], 1.0, 1),
        (x * y, 1j, 1),
    ],
)
def test_a_call_on_numbers_runs_at_most_one_python_frame(expr, value, most):
    f, events = symad.lambdify([x, y], expr), []
    f(value, 2.0)
    sys.setprofile(lambda frame, event, arg: events.append(event))
    f(value, 2.0)
    sys.setprofile(None)
    assert events.count("call") == most


@pytest.mark.parametrize("value", [2, 2.0, 2 + 0j, np.float32(2), np.array([2.0])])
def test_a_flat_list_is_a_fresh_list_for_every_kind_of_value(value):
    f = symad.lambdify(x, [x, x**3])
    first, second = f(value), f(value)
    assert type(first) is list
    assert first is not second
    assert first == [2, 8]


@pytest.mark.parametrize("make", [symad.lambdify, symad.Function])
def test_arrays_with_no_axes_or_no_entries(make):
    assert make(x, sp.Array(x))(2) == 2
    assert make(x, np.empty((0, 2), object))(2).shape == (0, 2)


def test_out_is_not_silently_ignored():
    with pytest.raises(TypeError, match="unexpected keyword argument 'out'"):
        symad.lambdify(x, x)(1j, out=np.empty(()))
    with pytest.raises(TypeError, match="unexpected keyword argument 'out'"):
        symad.Function(x, x).check(1, out=3)


def test_editing_the_expression_afterwards_changes_nothing():
    expr = [sp.Matrix([x]), {"key": np.array([x])}]
    f = symad.lambdify(x, expr)
    expr[0][0] = expr[1]["key"][0] = 0
    expr.append(x)
    column, rest = pickle.loads(pickle.dumps(f))(2)
    assert column.item() == rest["key"].item() == 2


@pytest.mark.parametrize(
    ("args", "expr", "values"),
    [
        (A, A**-1, [np.array([square, square.T])]),
        (A, [[A * A]], [np.array([square] * 3)]),
        (A, sp.Trace(A), [[square.tolist()] * 2]),
        (A, A.T, [np.array([square, square.T]) * 1j]),
        ([x, A], x * A, [flat, square]),
        ([(x, y), A], sp.sin(x) * A, [(flat, 1), square]),
    ],
)
def test_batches_in_matrix_algebra_are_refused(args, expr, values):
    with pytest.raises(symad.SymadError, match="no batch or stack.*symad.Function"):
        symad.lambdify(args, expr)(*values)


@pytest.mark.parametrize(
    "expr",
    [
        sp.ITE(x > 1, y, z),
        sp.ITE(x > 1, y, sp.ITE(x > 0.6, z, x)),
        [sp.ITE(x > 1, y, z), sp.ITE(x > 1, y, False)],
    ],
)
def test_ite_of_numbers_chooses_a_number(expr):
    values = line, 5.0, -7.0
    ours, theirs = symad.lambdify([x, y, z], expr), sp.lambdify([x, y, z], expr)
    np.testing.assert_array_equal(ours(*values), theirs(*values))


def test_ite_of_numbers_inside_an_expression():
    f = symad.lambdify([x, y, z], sp.Piecewise((sp.ITE(x > 1, y, z), x > 0), (0, True)))
    assert f(np.array([2, 0.5, -1]), 5, -7).tolist() == [5, -7, 0]


def test_arrays_and_recurrences():
    i, count = sp.symbols("i count", integer=True)
    data, state, start = sp.IndexedBase("data"), sp.Symbol("v"), sp.Symbol("v", real=True)
    squares = symad.scan(state, state**2, start, (i, 1, count))
    f = symad.lambdify(
        ["v", count, data], {"rows": squares, "big": symad.array(data[i] > 1, (i, 0, 1))}
    )
    found = f(2j, 2, [1, 2])
    assert found["rows"].tolist() == [2j, -4, 16]
    assert found["big"].dtype == bool and found["big"].tolist() == [False, True]


def test_an_unpickled_array_runs_no_python_code_and_a_swapped_one_is_still_right():
    f, events = symad.Function([[x, y]], x - y), []
    point = pickle.loads(pickle.dumps(np.array([5.0, 2])))
    assert f(point.astype(point.dtype.newbyteorder())) == f(point) == 3
    sys.setprofile(lambda frame, event, arg: events.append(event))
    f(point)
    sys.setprofile(None)
    assert "call" not in events
