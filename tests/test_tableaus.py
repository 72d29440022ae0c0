"""The order conditions of the ODE methods: one for each rooted tree, as in Butcher's theory."""

from functools import cache
from itertools import combinations_with_replacement
from math import prod

import numpy as np
import pytest
from numpy.testing import assert_allclose

from symad.stepping.tableaus import DOP853, RODAS5P


@cache
def trees(order):
    """Return the rooted trees with this many nodes. A tree is the tuple of its subtrees."""
    smaller = [tree for size in range(1, order) for tree in trees(size)]
    forests = (
        forest
        for count in range(order)
        for forest in combinations_with_replacement(
            [tree for tree in smaller if size_of(tree) <= order - count], count
        )
    )
    return [forest for forest in forests if size_of(forest) == order]


@cache
def size_of(tree):
    return 1 + sum(map(size_of, tree))


def density(tree):
    return size_of(tree) * prod(map(density, tree))


def padded(rows, size):
    return np.array([[*row, *[0] * (size - len(row))] for row in rows], float)


def stage_weights(method, tree):
    """Return what each stage holds of a tree's elementary differential."""
    size = len(method.c)
    below = [stage_weights(method, subtree) for subtree in tree]
    rates = prod((padded(method.a, size) @ own for own in below), start=np.ones(size))
    if method is DOP853:
        return rates
    through_jacobian = below[0] if len(tree) == 1 else 0
    matrix = np.eye(size) / method.gamma - padded(method.feedback, size)
    return np.linalg.solve(matrix, rates + through_jacobian)


def order_of(method, weights, fraction=1.0):
    def holds(tree):
        exact = fraction ** size_of(tree) / density(tree)
        return abs(weights @ stage_weights(method, tree) - exact) < 1e-11

    return next(n for n in range(1, 11) if not all(map(holds, trees(n)))) - 1


def test_the_trees_are_all_there():
    assert [len(trees(n)) for n in range(1, 9)] == [1, 1, 2, 4, 9, 20, 48, 115]


@pytest.mark.parametrize(
    ("method", "order", "embedded", "between"), [(DOP853, 8, [5, 3], 7), (RODAS5P, 5, [4], 4)]
)
def test_each_method_has_exactly_its_published_orders(method, order, embedded, between):
    dense, errors = (padded(rows, len(method.c)) for rows in (method.dense, method.errors))
    assert order_of(method, dense[0]) == order
    assert [order_of(method, dense[0] - row) for row in errors] == embedded
    for u in (0.13, 0.4, 0.77):
        factors = np.cumprod([1 - u if m % 2 else u for m in range(len(dense))])
        assert order_of(method, factors @ dense, u) == between


@pytest.mark.parametrize("method", [DOP853, RODAS5P])
def test_time_is_treated_as_one_more_state(method):
    own = stage_weights(method, ())
    assert_allclose(padded(method.a, len(own)) @ own, method.c, atol=1e-13)
    if method is RODAS5P:
        assert_allclose(own, method.d, atol=1e-13)


def test_the_rosenbrock_method_damps_every_decaying_mode():
    size = len(RODAS5P.c)
    a, feedback, (b,) = (padded(x, size) for x in (RODAS5P.a, RODAS5P.feedback, RODAS5P.dense[:1]))

    def growth(z):
        matrix = np.eye(size) * (1 / RODAS5P.gamma - z) - feedback - z * a
        return abs(1 + z * b @ np.linalg.solve(matrix, np.ones(size)))

    assert max(map(growth, 1j * np.logspace(-2, 6, 200))) < 1 + 1e-12
    assert growth(-1e12) < 1e-10
