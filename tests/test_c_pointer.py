"""`cfunc` is a plain C function that Numba can call, and it keeps its own code alive."""

import gc
import weakref

import numpy as np
import pytest
import sympy as sp

import symad

x, y = sp.symbols("x y")


def test_layout_of_complex_and_several_ports():
    z = sp.Symbol("z", complex=True)
    f = symad.Function([z, [x, y]], (z * x, [[x, 0], [y, x * y]]))
    inputs, outputs = np.array([1.0, 2, 3, 4]), np.full(7, 77.0)
    assert f.cfunc(inputs.ctypes.data, outputs.ctypes.data) == 0
    assert outputs.tolist() == [3, 6, 3, 0, 4, 12, 77]


def test_fault_is_a_status():
    i = sp.Symbol("i", integer=True)
    pointer, outputs = symad.Function(x, sp.Sum(i, (i, 0, x))).cfunc, np.empty(1)
    good, bad = np.array([4.0]), np.array([2.5])
    assert (pointer(good.ctypes.data, outputs.ctypes.data), outputs[0]) == (0, 10)
    assert pointer(bad.ctypes.data, outputs.ctypes.data) == 1


def test_data_arrays_are_pointers_and_lengths():
    i, j, n, m = sp.symbols("i j n m", integer=True)
    table, b = sp.IndexedBase("T", shape=(n, m)), sp.IndexedBase("b", shape=(m,))
    f = symad.Function([table, x, b], sp.Sum(x * table[i, j] * b[j], (i, 0, n - 1), (j, 0, m - 1)))
    pointer = symad.join(f, f.gradient(b)).cfunc
    rows, weights = np.arange(6.0).reshape(3, 2), np.array([1.0, 10])
    inputs, outputs, slopes = np.array([2.0]), np.empty(1), np.full(3, 77.0)

    def status(length):
        data = rows.ctypes.data, 3, 2, weights.ctypes.data, length
        return pointer(inputs.ctypes.data, outputs.ctypes.data, *data, slopes.ctypes.data)

    assert (status(2), outputs[0], slopes.tolist()) == (0, 192, [12, 18, 77])
    assert status(1) == status(-2) == -1


def test_numba_calls_it_after_the_function_is_gone():
    numba = pytest.importorskip("numba")

    def compiled(pointer):
        @numba.njit
        def each_row(points, slopes):
            failures = 0
            for k in range(len(points)):
                failures += pointer(points[k].ctypes, slopes[k].ctypes)
            return failures

        return each_row

    f = symad.Function([x, y], sp.sin(x * y) * sp.exp(-x)).gradient()
    points = np.random.default_rng(0).normal(size=(50, 2))
    expected, each_row, reference = f(*points.T).T, compiled(f.cfunc), weakref.ref(f)
    for is_gone in (False, True):
        if is_gone:
            del f
            gc.collect()
            assert reference() is None
            # Compiling is when unreachable code is freed, and its memory is used again.
            symad.Function([x, y], x - y).gradient().compile()
        slopes = np.empty_like(points)
        assert each_row(points, slopes) == 0
        np.testing.assert_array_equal(slopes, expected)
