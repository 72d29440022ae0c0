"""Nested derivatives depend only on which call contains which."""

import copy
import itertools
import math
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import mpmath
import numpy as np
import pytest

from symad.dual import Dual, Tag, gradient
from symad.dual import derivative as D
from symad.errors import InputTypeError, InputValueError


def assert_not_confused(a, b, c):
    assert D(lambda x: x * D(lambda y: x + y, 1, b), 1, a) == 1
    mixed = D(lambda x: D(lambda y: np.sin(x * y), 1, b), 0.5, a)
    assert mixed == pytest.approx(math.cos(0.5) - 0.5 * math.sin(0.5), rel=1e-15)
    assert D(lambda x: D(lambda y: D(lambda z: x * y**2 * z**2, 1, c), x, b), 1.5, a) == 12
    assert D(lambda x: D(lambda y: x, x, b), 1, a) == 0


def test_fresh_tags():
    assert_not_confused(None, None, None)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_any_order_of_creation(order):
    tags = [Tag() for _ in order]
    assert_not_confused(*(tags[k] for k in order))


def test_tags_from_another_thread_and_process():
    with ThreadPoolExecutor(1) as pool:
        threaded = pool.submit(Tag).result()
    code = "import pickle, sys, symad.dual as d; sys.stdout.buffer.write(pickle.dumps(d.Tag()))"
    sent = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    for tags in itertools.permutations(
        [threaded, pickle.loads(sent), pickle.loads(sent), Tag()], 3
    ):
        assert_not_confused(*tags)


def test_inner_call_in_another_thread():
    with ThreadPoolExecutor(1) as pool:
        assert D(lambda x: x * pool.submit(D, lambda y: x * y, 1).result(), 3) == 6


def test_calls_that_overlap_in_time():
    barrier = threading.Barrier(4, timeout=10)

    def square(x):
        barrier.wait()
        return x * D(lambda y: (barrier.wait(), x * y)[1], 1)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda x: D(square, x), range(4))) == [0, 2, 4, 6]


def test_newton_solve_is_differentiated():
    def cube_root(a):
        x = 1.0
        while abs(x**3 - a) > 1e-14:
            x = x - (x**3 - a) / D(lambda t: t**3 - a, x)
        return x

    assert D(cube_root, 8) == pytest.approx(1 / 12, rel=1e-12)
    assert D(lambda a: D(cube_root, a), 8) == pytest.approx(-1 / 144, rel=1e-10)


@pytest.mark.parametrize("x", [0.5, 0.5 + 0.25j, mpmath.mpf(0.5)])
def test_sixth_derivative(x):
    def nth(n):
        return (lambda t: D(nth(n - 1), t)) if n else (lambda t: np.exp(2 * t))

    assert type(nth(6)(x)) is type(x)
    assert complex(nth(6)(x)) == pytest.approx(64 * np.exp(2 * complex(x)), rel=1e-14)


def test_gradient_inside_derivative_and_the_reverse():
    assert D(lambda a: gradient(lambda v: a * v[0] * v[1], [a, 2]), 3).tolist() == [2, 6]
    assert gradient(lambda v: D(lambda t: v[0] * t**2, v[1]), [3, 5]).tolist() == [10, 6]


def test_an_active_tag_is_refused_and_free_again_afterwards():
    tag = Tag("t")
    with pytest.raises(InputValueError, match="Tag\\('t'\\) is in use"):
        D(lambda x: D(lambda y: x * y, 1, tag), 1, tag)
    assert D(lambda x: x * x, 3, tag) == 6


@pytest.mark.parametrize(
    "use",
    [
        lambda old, tag: old + 1,
        lambda old, tag: old < 1,
        lambda old, tag: np.floor(old),
        lambda old, tag: D(lambda x: x, old),
        lambda old, tag: D(lambda x: old, 1),
        lambda old, tag: D(lambda x: x * old, 1),
        lambda old, tag: D(lambda x: x + old, 1, tag),
    ],
)
def test_an_escaped_dual_is_refused(use):
    tag, kept = Tag(), []
    D(lambda x: kept.append(x) or x, 2, tag)
    with pytest.raises(InputValueError, match="after its derivative call had returned"):
        use(kept[0], tag)


def test_duals_made_by_hand():
    tag = Tag()
    y = Dual(3, 1, tag) * Dual(2, 5, tag)
    assert (y.value, y.tangent, y.tag) == (6, 17, tag)
    outside = D(lambda x: x**3, Dual(2.0, 1.0, Tag()))
    inside = D(lambda x: Dual(x, 1.0, Tag()) ** 3, 2.0)
    assert (outside.value, outside.tangent) == (inside.value, inside.tangent) == (12, 12)


def test_copies_keep_the_tangent_and_pickles_are_refused():
    assert D(lambda x: x * copy.deepcopy([x])[0], 3) == 6
    with pytest.raises(InputTypeError, match="cannot be pickled"):
        D(pickle.dumps, 1)
