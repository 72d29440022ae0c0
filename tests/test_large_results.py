"""Results that outgrow the caches: their memory is reused, and written past the caches."""

import gc
import weakref

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_array_equal

import symad
from symad.codegen.runtime import large

X = sp.symbols("x:12", real=True)
POINTS = 32_000  # of a 12 by 12 matrix, which makes 37 MB


def banded(unit=1):
    return symad.Function([X], [unit * X[k - 1] * X[k] ** 2 for k in range(12)]).jacobian()


def dense(unit=1):
    return symad.Function([X], [unit * x * sum(X) for x in X]).jacobian()


def sample(count):
    return np.random.default_rng(count).uniform(1, 2, (12, count))


def in_small_batches(f, points):
    return np.concatenate([f(part) for part in np.array_split(points, 20, axis=1)], axis=-1)


def kept_bytes():
    return sum(large._kept[1::2])


@pytest.mark.parametrize("count", [POINTS, POINTS + 4, POINTS + 3])
@pytest.mark.parametrize("unit", [1, 1 + sp.I])
@pytest.mark.parametrize("model", [banded, dense])
def test_a_reused_block_holds_nothing_of_its_last_owner(model, unit, count):
    f, points = model(unit).compile(), sample(count)
    first = f(points)
    address = first.ctypes.data
    first.fill(np.nan)
    del first
    second = f(points)
    assert second.ctypes.data == address
    assert_array_equal(second, in_small_batches(f, points))


@pytest.mark.parametrize("offset", [0, 1, 2, 8])
def test_out_may_have_any_alignment_and_row_length(offset):
    f, points = banded().compile(), sample(POINTS)
    whole = f(sample(POINTS + 16))
    whole.fill(-1)
    out = whole[..., offset : offset + POINTS]
    assert_array_equal(f(points, out=out), in_small_batches(f, points))
    assert (whole[..., :offset] == -1).all()
    assert (whole[..., offset + POINTS :] == -1).all()


def test_a_batch_with_two_axes():
    f, points = banded().compile(), sample(POINTS)
    f(points).fill(np.nan)
    result = f(points.reshape(12, 200, -1))
    assert_array_equal(result.reshape(12, 12, -1), in_small_batches(f, points))


def test_a_view_keeps_its_block():
    f = dense().compile()
    view = f(sample(POINTS))[3, 4]
    before = view.copy()
    for _ in range(3):
        f(2 * sample(POINTS))
    assert_array_equal(view, before)


def test_a_large_result_is_an_ordinary_array():
    result = dense().compile()(sample(POINTS))
    assert result.flags.owndata
    assert np._core.multiarray.get_handler_name() == "default_allocator"
    head = result.ravel()[:10].copy()
    for size in (2 * result.size, 10):
        result.resize(size, refcheck=False)
        assert_array_equal(result[:10], head)
    reference = weakref.ref(result)
    del result
    assert reference() is None


def test_kept_memory_is_bounded_and_a_full_collection_frees_it():
    for megabytes in [40, 41, 42, 43, 44, 45, 700, 600, 2000]:
        large.new_result((megabytes, 125_000), np.dtype(float))
        assert 0 < kept_bytes() <= 1 << 30
    gc.collect()
    assert kept_bytes() == 0


def test_a_large_result_at_one_point():
    x = sp.symbols("x:2001")
    f = symad.Function([x], [v**2 for v in x]).jacobian()
    f(np.ones(2001)).fill(np.nan)
    assert_array_equal(f(np.arange(2001)), np.diag(2 * np.arange(2001)))
    assert f(np.ones((2001, 0))).shape == (2001, 2001, 0)
