"""A result does not depend on how the model was put together."""

import itertools
import random

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal
from random_expressions import KINKED, PARTIAL, SMOOTH, expression

import symad
from symad import Function

x, y = X = sp.symbols("x y", real=True)
POINTS = np.array(list(itertools.product([0, 0.7, -1.3, 800, -800], repeat=2))).T


class Splitter:
    """Cuts a tree at random. The part below a cut is passed in by a call, a step or a Subs."""

    def __init__(self, rng):
        self.rng = rng

    def function(self, symbols, expr):
        steps = []
        return Function(symbols, self.split(expr, symbols, steps), steps=steps)

    def split(self, expr, symbols, steps):
        if not expr.args or expr.is_number:
            return expr
        parts = [p for p in self.parts(expr) if p.args and not p.is_number]
        if not parts or self.rng.random() < 0.15:
            return expr
        part, hole = self.rng.choice(parts), sp.Dummy(real=True)
        with sp.evaluate(False):
            around = expr.xreplace({part: hole})
        inner = self.split(part, symbols, steps)
        way = self.rng.choice(["argument", "result", "step", "subs"])
        if way == "argument":
            return self.function([*symbols, hole], around)(*symbols, inner)
        if way == "subs":
            return sp.Subs(around, hole, inner)
        steps.append((hole, self.function(symbols, part)(*symbols) if way == "result" else inner))
        return self.split(around, [*symbols, hole], steps)

    def parts(self, expr):
        below = list(sp.preorder_traversal(expr))[1:]
        return [part for part in below if isinstance(part, sp.Expr)]


def assert_same(found, expected):
    # A slope that cancels to rounding noise in one order may be exactly zero in another.
    assert_allclose(found, expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("seed", range(60))
def test_any_split_gives_the_same_answers(seed):
    rng = random.Random(seed)
    expr = expression(rng, X, 3, SMOOTH + PARTIAL + KINKED, branches=True)
    whole, split = Function(X, expr), Splitter(rng).function(X, expr)
    assert_same(split(*POINTS), whole(*POINTS))
    assert_same(split.gradient()(*POINTS), whole.gradient()(*POINTS))
    parts = [split, split.gradient(), whole.hessian(), whole]
    rng.shuffle(parts)
    for found, part in zip(symad.join(*parts)(*POINTS), parts, strict=True):
        assert_array_equal(found, part(*POINTS))


u = sp.Symbol("u", real=True)
WAYS = {
    "argument": lambda outer, inner: Function(x, Function(u, outer)(inner)),
    "result": lambda outer, inner: Function(x, outer.subs(u, Function(x, inner)(x))),
    "step": lambda outer, inner: Function(x, outer, steps=[(u, inner)]),
    "subs": lambda outer, inner: Function(x, sp.Subs(outer, u, inner)),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("outer", "inner", "at", "value", "slope"),
    [
        (sp.log(1 + u), sp.exp(x), 800, 800, 1),
        (sp.log(u), 1 + sp.exp(x), 800, 800, 1),
        (u / (1 + u), sp.exp(x), 800, 1, 0),
        (sp.log(u), sp.cosh(x), 800, 800 - np.log(2), 1),
        (u - 1, sp.exp(x), 1e-20, 1e-20, 1),
        (sp.sqrt(1 + u), x**2, 1e200, 1e200, 1),
        (sp.exp(-u), sp.exp(x), 800, 0, 0),
    ],
)
def test_stable_forms_reach_across_a_cut(way, outer, inner, at, value, slope):
    f = WAYS[way](outer, inner)
    assert_allclose([f(at), f.diff(x)(at)], [value, slope], rtol=1e-14)


def test_a_zero_to_a_power_is_a_plain_zero():
    v = sp.Symbol("v")
    assert Function(v, sp.re(1 / v))(2) == 0.5
    assert Function(x, x / (1 + y**2), steps=[(y, 0)])(2) == 2
    assert Function(x, Function([x, y], x / (1 + y**3))(x, 0)).diff(x)(2) == 1


def test_a_value_is_not_fused_because_a_derivative_made_it_first():
    slope, root = Function(X, x**3 / 3 - x * y**2).diff(x), Function(X, sp.sqrt(x**2 - y**2))
    assert symad.join(slope, root)(0.1, 0.1)[1] == 0
    assert Function(X, (slope(x, y), root(x, y)))(0.1, 0.1)[1] == 0
