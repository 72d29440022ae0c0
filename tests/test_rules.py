"""Adding a row to the table tests it: both modes, to third order, kernels and closed forms."""

import dataclasses

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

import symad
from symad import requests
from symad.algebra import special, table
from symad.algebra.form_graph import FormGraph
from symad.algebra.kernel_graph import KernelGraph
from symad.algebra.op import OPS, Term
from symad.built import Built
from symad.derivatives.result import Result
from symad.forms.writer import Writer

CASES = [(op, point) for op in OPS.values() for point in op.samples]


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
    return symad.Function.from_built(
        definition, Built(graph, [Result((), False, {0: value.edge})], [])
    ), wrt


@pytest.mark.parametrize(("op", "point"), CASES, ids=[f"{op.name}{point}" for op, point in CASES])
def test_row_against_dual_numbers(op, point):
    f, wrt = function_of(op, len(point))
    request = requests.derivative(f.definition, f.results, "jacobian", wrt)
    modes = [
        f.from_built(request, f.built.derived(request, mode)) for mode in ("forward", "reverse")
    ]
    assert symad.join(f, *modes, f.hessian(wrt)).check(*point, rtol=1e-12, atol=1e-300).ok
    if all(0.01 < abs(value) < 100 for value in point):
        assert f.hessian(wrt).jacobian(wrt).check(*point).ok
        closed = symad.Function(f.args, modes[0].expr)
        assert_allclose(closed(*point), modes[0](*point), rtol=1e-7)


COMPLEX = [op for op in OPS.values() if op.sympy and op.samples and op.complex != "none"]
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
