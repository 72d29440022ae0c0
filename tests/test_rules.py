"""Adding a row to the table tests it: both modes, to third order, kernels and closed forms."""

import dataclasses
import itertools

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from function_references import derivative, is_near, jn
from numpy.testing import assert_allclose

import symad
from symad.algebra import special, table
from symad.algebra.form_graph import FormGraph
from symad.algebra.kernel_graph import KernelGraph
from symad.algebra.op import OPS, Term
from symad.building import requests
from symad.building.built import Built
from symad.building.results import EntryResult
from symad.forms.writer import Writer


def harmonic(x, m):
    return mp.harmonic(x) if m == 1 else mp.zeta(m) - mp.zeta(m, x + 1)


def excess(*sizes):
    return mp.floor(max(sizes) - min(max(max(sizes), -100), 100))


# Rows that SymPy cannot write, or that take literals or redundant operands. Each has its value in
# mpmath, and a way to complete its operands. In their test points an int is a literal.
HELPERS = {
    "power_log": (lambda k, x, e: x**e * mp.log(x) ** k, lambda k, x, e: (k, x, e, x**e)),
    "odd_power": (
        lambda x, e: mp.sign(x) * abs(x) ** e,
        lambda x, e: (x, e, table.absolute(x) ** e),
    ),
    "divide": (lambda a, b: a / b, None),
    "share": (lambda k, c, a, b: k * a / (c * a + b), lambda k, c, a, b: (k, c, a, b, c * a + b)),
    "log_sum": (lambda *x: mp.log(mp.fsum(map(mp.exp, x))), None),
    "portion": (lambda k, *x: mp.exp(x[int(k)]) / mp.fsum(map(mp.exp, x)), None),
    "spherical": (lambda k, x: jn(k, x) / x**k, None),
    "radial": (lambda k, u: jn(k, mp.sqrt(u)) / mp.sqrt(u) ** k, lambda k, u: (k, u, u**0.5)),
    "quotient": (lambda a, b: mp.floor(a / b), None),
    "excess": (excess, None),
    "complex": (lambda x: x, None),
    "norm": (lambda x: x * x, None),
    "elliptic_k_slope": (lambda k, m: mp.diff(mp.ellipk, m, int(k)), None),
    "elliptic_e_slope": (lambda k, m: mp.diff(mp.ellipe, m, int(k)), None),
    "nearest": (mp.nint, None),
    "refined": (lambda x: mp.sin(x) + 5, lambda x: (table.sin(x), table.sin(x) + 5)),
    "pochhammer": (mp.rf, lambda x, k: (x, k, OPS["rf"](x, k))),
}
# These have tests of their own.
OTHERS = {*HELPERS, "rough_log", "harmonic"}
CASES = [(op, point) for op in OPS.values() if op.name not in OTHERS for point in op.samples]


def expression_of(op, variables):
    if op.sympy:
        return op.sympy(*variables)
    graph = FormGraph()
    edge = op(*(Term(graph, graph.variable(v, False)) for v in variables)).edge
    return Writer(graph.nodes, [edge], {}, {}, set()).in_full()[0]


def function_of(op, count):
    """Return the op itself as a Function, and the variables that it has a derivative by."""
    variables = sp.symbols(f"v:{count}")
    definition = symad.Function(variables, expression_of(op, variables)).definition
    graph = KernelGraph()
    terms = [Term(graph, graph.variable(v, False)) for v in variables]
    value = op(*terms)
    wrt = [
        v
        for v, slope in zip(variables, op.partials(value, *terms), strict=True)
        if slope is not None
    ]
    return with_kernel(definition, value), wrt


def with_kernel(definition, value):
    result = EntryResult((), value.is_complex, {0: value.edge})
    return symad.Function.from_definition(definition, Built(value.graph, [result], []))


def jacobian(f, wrt, mode):
    request = requests.derivative(f.definition, f.results, "jacobian", wrt)
    return f.from_definition(request, f.built.derived(request, mode))


def helper_function(name, point):
    """Return a row as a Function of a point's floats."""
    graph, symbols = KernelGraph(), sp.symbols(f"v:{len(point)}")
    is_complex = name in ("complex", "norm")
    terms = [
        Term(graph, graph.number(value) if type(value) is int else graph.variable(v, False))
        for v, value in zip(symbols, point, strict=True)
    ]
    if is_complex:  # only complex operands lead to these
        terms = [Term(graph, (1, graph.node("complex", (terms[0].edge,), None, True)))]
    complete = HELPERS.get(name, (None, None))[1]
    value = OPS[name](*(complete(*terms) if complete else terms))
    variables = [v for v, value in zip(symbols, point, strict=True) if type(value) is not int]
    return with_kernel(symad.Function(variables, sum(variables)).definition, value), variables


def test_every_row_has_test_points():
    assert [op.name for op in OPS.values() if not op.samples] == []


@pytest.mark.parametrize("mode", ["forward", "reverse"])
@pytest.mark.parametrize("name", [*HELPERS, "harmonic"])
def test_helper_against_mpmath(name, mode):
    reference = HELPERS[name][0] if name in HELPERS else harmonic
    for point in OPS[name].samples:
        f, wrt = helper_function(name, point)
        free = [k for k, value in enumerate(point) if type(value) is not int]
        scale = 0.0
        for order in range(3):
            results = np.ravel(f(*(point[k] for k in free)))
            for axes, got in zip(itertools.product(free, repeat=order), results, strict=True):
                want = derivative(reference, point, axes)
                assert is_near(got, want, scale), (point, axes, got, want)
                scale = max(scale, abs(want))
            f = jacobian(f, wrt, mode)


@pytest.mark.parametrize("point", table.rough_log.samples)
def test_rough_log_is_near_the_logarithm_and_has_no_slope(point):
    f, wrt = helper_function("rough_log", point)
    assert f(*point) == pytest.approx(float(mp.log(abs(point[0]))), abs=0.07)
    assert not f.gradient(wrt)(*point).any()


def test_norm_of_a_complex_number():
    z = sp.Symbol("z", complex=True)
    f = symad.Function(z, sp.Abs(z) ** 2)
    assert (f(3 - 4j), *f.gradient()(3 - 4j), *f.gradient()(0j)) == (25, 6 - 8j, 0)


@pytest.mark.parametrize(("op", "point"), CASES, ids=[f"{op.name}{point}" for op, point in CASES])
def test_row_against_dual_numbers(op, point):
    f, wrt = function_of(op, len(point))
    modes = [jacobian(f, wrt, mode) for mode in ("forward", "reverse")]
    assert symad.join(f, *modes, f.hessian(wrt)).check(*point, rtol=1e-12, atol=1e-300).ok
    if all(0.01 < abs(value) < 100 for value in point):
        assert f.hessian(wrt).jacobian(wrt).check(*point).ok
        closed = symad.Function(f.args, modes[0].expr)
        assert_allclose(closed(*point), modes[0](*point), rtol=1e-7)


COMPLEX = [op for op in OPS.values() if op.sympy and op.name not in OTHERS and op.complex != "none"]
COMPLEX.remove(special.digamma)  # its slope, polygamma, is for real numbers only


@pytest.mark.parametrize("op", COMPLEX, ids=lambda op: op.name)
def test_row_on_complex_numbers(op):
    z = sp.Symbol("z", complex=True)
    orders = [sp.Float(1.5)] * (len(op.samples[0]) - 1)
    f = symad.Function(z, op.sympy(*orders, z))
    points = np.array([0.3 + 0.4j, -1.7 + 0.6j, -0.2 - 1.3j, 2.5 - 0.1j])
    assert symad.join(f, f.gradient(), f.wirtinger()).check(points).ok


def test_check_catches_a_wrong_rule(monkeypatch):
    x, y = sp.symbols("x y")
    wrong = dataclasses.replace(table.tanh, partials=lambda y, x: (1 - y,))
    monkeypatch.setitem(OPS, "tanh", wrong)
    with pytest.raises(symad.CheckError, match="by y"):
        symad.Function([x, y], x + sp.tanh(y)).gradient().check(1.0, 0.5)


def test_a_users_class_that_rewrites_itself():
    class Swish(sp.Function):
        def _eval_rewrite_as_exp(self, u, **hints):
            return u / (1 + sp.exp(-u))

    class Cube(sp.Function):
        def doit(self, **hints):
            return self.args[0] ** 3

    x = sp.Symbol("x")
    f = symad.Function(x, Swish(2 * x) + Cube(x + 1))
    assert f.diff(x)(0) == 4 and f.hessian().check(0.3).ok
