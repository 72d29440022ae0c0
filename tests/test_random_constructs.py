"""Random nests of arrays, recurrences, sums, tables and branches, against dual numbers.

`SYMAD_MODELS=2000 pytest tests/test_random_constructs.py` tries more of them.
"""

import os
import random

import numpy as np
import pytest
import sympy as sp
from citizens import derived as in_mode
from scipy.interpolate import CubicSpline, make_interp_spline

import symad
from symad import Function

x, y = sp.symbols("x y")
n = sp.Symbol("n", integer=True)
D, K = sp.IndexedBase("D", shape=(n,)), sp.IndexedBase("K", shape=(n,), integer=True)
KNOTS, HEIGHTS = [-1.3, -0.4, 0.1, 0.7, 1.9], [0.3, -0.8, 0.5, 0.9, 0.3]
SPLINES = CubicSpline(KNOTS, HEIGHTS, bc_type="periodic"), make_interp_spline(KNOTS, HEIGHTS, 2)


class Scope:
    """Draws expressions in some variables, and in indices that each come with their length."""

    def __init__(self, rng, variables=(x, y), indices=()):
        self.rng, self.variables, self.indices = rng, variables, indices

    def within(self, length, states=()):
        index = sp.Symbol(f"i{len(self.indices)}", integer=True)
        inner = Scope(self.rng, (*self.variables, *states * 2), (*self.indices, (index, length)))
        return inner, (index, 0, length - 1)

    def length(self):
        return self.rng.choice([n, n, n, 3, 1])

    def subscript(self, length):
        options = [0, length - 1]
        for index, own in self.indices:
            options += [sp.Mod(index + 1, length)]
            options += [index, index, index, length - 1 - index] * (own == length)
            options += [K[index]] * (own == length == n)
        return self.rng.choice(options)

    def number(self, depth):
        if depth <= 0:
            return self.rng.choice([*self.variables, D[self.subscript(n)], D[self.subscript(n)]])
        kinds = [self.arithmetic] * 3 + [self.element] * 3 + [self.branch, self.total, self.table]
        return self.rng.choice([*kinds, self.extreme, self.solution, self.call])(depth - 1)

    def arithmetic(self, depth):
        a, b = self.number(depth), self.number(self.rng.randint(0, depth))
        options = [a * b, a + b / 3, sp.sin(a) * b, a / (2 + b**2), sp.cos(a - 2 * b)]
        options += [b * sp.cos(a) ** index for index, _ in self.indices[-1:]]
        return self.rng.choice([*options, sp.log(1 + a**2) * sp.exp(-(b**2))])

    def branch(self, depth):
        return sp.Piecewise((self.number(depth), self.number(0) > 0.2), (self.number(depth), True))

    def total(self, depth):
        inner, (index, _, last) = self.within(length := self.length())
        shorter = [outer for outer, own in self.indices if own == length]
        # SymPy would move a Piecewise out of a Sum's body, but not out of an array's.
        terms = symad.array(inner.number(depth), (index, 0, last))
        term = terms[index] if terms.inside[0].has(sp.Piecewise) else terms.inside[0]
        limits = self.rng.choice([0, 0, 1]), self.rng.choice([last, last, *shorter])
        return sp.Sum(term, (index, *limits)) / length

    def element(self, depth):
        array, length = self.array(depth)
        return array[tuple(map(self.subscript, (length, *array.shape[1:])))]

    def extreme(self, depth):
        array, _ = self.array(depth)
        return self.rng.choice([array.min, array.max])()

    def table(self, depth):
        at, kind = self.number(depth), self.rng.randrange(4)
        if kind == 0:
            return symad.interp(at, KNOTS, HEIGHTS)
        if kind == 1:
            inner, limit = self.within(n)
            knots = symad.array(limit[0] * 0.37 - 1 + sp.sin(inner.number(0)) / 9, limit)
            return symad.interp(at, knots, D)
        return symad.spline(self.rng.choice(SPLINES), at)

    def solution(self, depth):
        a, b = sp.sin(self.number(depth)), self.number(0)
        return symad.solve([[2, a], [sp.cos(b), 3]], [b, 1])[self.rng.randrange(2)]

    def call(self, depth):
        inner, limit = self.within(n)
        data = self.rng.choice([D, symad.array(inner.number(0), limit)])
        own, limit = Scope(self.rng).within(n)
        callee = Function([x, y, D, K], symad.array(own.number(depth), limit))
        return callee(self.number(0), y, data, K)[self.subscript(n)]

    def array(self, depth):
        """Return an array, and a length that its first axis has at least."""
        length, width = self.length(), self.rng.choice([1, 1, 2])
        first = self.rng.choice([0, 0, 2])

        def shifted(entries, limit):
            entries = [entry.xreplace({limit[0]: limit[0] - first}) for entry in entries]
            return entries if width > 1 else entries[0], (limit[0], first, limit[2] + first)

        if self.rng.random() < 0.5:
            inner, limit = self.within(length)
            inner, *others = inner.within(self.length()) if self.rng.random() < 0.2 else [inner]
            entries = [inner.number(depth) for _ in range(width)]
            return symad.array(*shifted(entries, limit), *others), length
        states = sp.symbols(f"s{len(self.indices)}_:{width}")
        inner, limit = self.within(length, states)
        updates = [
            self.rng.choice([state / 2, 0, state]) + sp.sin(inner.number(depth))
            for state in reversed(states)
        ]
        updates, limit = shifted(updates, limit)
        starts = [self.number(self.rng.randint(0, depth)) for _ in states]
        until = self.rng.choice([None, None, states[0] > 0.9, limit[0] + states[0] > 2.1])
        rows = symad.scan(states if width > 1 else states[0], updates, starts, limit, until=until)
        return rows, self.rng.choice([length, length + 1])


def derivative_of(f, point, rng, draws):
    """Return a random kind of derivative, and its arguments."""
    result, wrt = f(*point), rng.choice([[x, y], [x, y], D, [y, D]])
    kinds = ["jvp", "vjp", "jacobian", "sparse", "diff"]
    kind = rng.choice(kinds + ["gradient", "hessian"] * (np.ndim(result) == 0))
    if kind in ("diff", "sparse"):
        return f.diff(y) if kind == "diff" else f.jacobian(wrt, sparse=True), point
    derived = getattr(f, kind)(wrt)
    if kind == "jacobian":
        derived = in_mode(f, kind, wrt, rng.choice(["forward", "reverse"]))
    if kind not in ("jvp", "vjp"):
        return derived, point
    count = sum(len(point[f.args.index(D)]) if own == D else 1 for own in sp.flatten([wrt]))
    seed = draws.normal(size=np.shape(result) if kind == "vjp" else count)
    place = derived.definition.arguments.index(derived.definition.seed)
    return derived, [*point[:place], seed, *point[place:]]


def random_model(seed):
    rng, draws = random.Random(seed), np.random.default_rng(seed)
    scope, depth = Scope(rng), rng.choice([1, 2, 2, 3])
    output = scope.number(depth) if rng.random() < 0.5 else scope.array(depth - 1)[0]
    size = rng.choice([1, 2, 5, 5, 19] if depth < 3 else [1, 3, 4])
    point = [*draws.normal(size=2), draws.normal(size=size), draws.integers(size, size=size)]
    return output, point, rng, draws


@pytest.mark.parametrize("seed", range(int(os.environ.get("SYMAD_MODELS", 20))))
def test_derivatives_to_second_order(seed):
    output, point, rng, draws = random_model(seed)
    f = Function([x, y, D, K], output)
    assert f.check(*point, atol=1e-12).ok
    for _ in range(2):
        f, point = derivative_of(f, point, rng, draws)
        assert f.check(*point, atol=1e-12).ok
        if f.definition.sparse:
            break
