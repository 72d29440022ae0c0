"""Functions in other processes, and on the containers of Dask, pandas and xarray."""

import multiprocessing
import operator
import pickle
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
import sympy as sp

import symad
from symad.codegen.executable import Executable

x, y = sp.symbols("x y")


def slope():
    return symad.Function([x, y], sp.sin(x * y) * sp.exp(-x)).diff(x)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_process_pool(method):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"needs {method}")
    # Large enough to start this process's threads, which a forked child does not inherit.
    f, points = slope().compile(), np.linspace(0, 3, 400_000)
    expected = f(points, 2)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*multi-threaded.*fork", DeprecationWarning)
        with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
            found = list(pool.map(f, np.split(points, 2), [2, 2], timeout=60))
            derived = pool.submit(operator.methodcaller("diff", y), f).result(60)
    np.testing.assert_array_equal(np.concatenate(found), expected)
    assert derived(1, 2) == f.diff(y)(1, 2)


def test_dask_tokens_follow_the_definition():
    tokenize = pytest.importorskip("dask.base").tokenize
    f = slope()
    same = [f, slope(), pickle.loads(pickle.dumps(f))]
    assert len({tokenize(g, ensure_deterministic=True) for g in same}) == 1
    assert tokenize(f) != tokenize(f.diff(y))


def test_dask_workers_compile_once():
    distributed = pytest.importorskip("distributed")
    import dask.array

    def start_counting(dask_worker):
        dask_worker.compiled, load = [], Executable._load

        def counting(self, module, name, *args, **kwargs):
            dask_worker.compiled.append(name)
            return load(self, module, name, *args, **kwargs)

        Executable._load = counting

    # Hot within one block, so that every new copy would be compiled and count.
    i, n = sp.symbols("i n", integer=True)
    f = symad.Function([x, n], sp.Sum(sp.sin(i * x), (i, 1, n))).diff(x)
    points = np.linspace(0, 3, 200_000)
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.run(start_counting)
        for count in (2, 3):
            found = dask.array.from_array(points, chunks=5000).map_blocks(f, count).compute()
            np.testing.assert_array_equal(found, f(points, count))
        compiled = client.run(lambda dask_worker: dask_worker.compiled)
    # On a busy machine, one worker may have been given no task.
    assert {tuple(names) for names in compiled.values() if names} == {("batch",)}


def test_pandas_columns():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"x": [0.5, 1.5, 2.5], "y": [1, 2, 3]}, index=[7, 3, 5])
    f, columns = slope(), frame.to_numpy().T
    np.testing.assert_array_equal(f(frame.x, frame.y), f(*columns))
    np.testing.assert_array_equal(f(**frame), f(*columns))
    np.testing.assert_array_equal(
        f(frame.x.astype("Float64"), frame.y.astype("Int64")), f(*columns)
    )
    np.testing.assert_array_equal(symad.Function([[x, y]], x * y)(frame.T), [0.5, 3, 7.5])
    i, n = sp.symbols("i n", integer=True)
    data = sp.IndexedBase("data", shape=(n,))
    assert symad.Function([data], sp.Sum(i * data[i], (i, 0, n - 1)))(frame.y) == 8


def test_xarray_apply_ufunc():
    xr = pytest.importorskip("xarray")
    f = symad.Function([x, y], x**2 * y)
    across, down = xr.DataArray([1.0, 2, 3], dims="across"), xr.DataArray([4, 5], dims="down")
    xr.testing.assert_identical(xr.apply_ufunc(f, across, down), across**2 * down)
    slopes = xr.apply_ufunc(
        symad.join(f.diff(x), f.diff(y)), across, down, output_core_dims=[[], []]
    )
    xr.testing.assert_identical(slopes[0], 2 * across * down)
    pytest.importorskip("dask")
    lazy = xr.apply_ufunc(f, across.chunk(2), down, dask="parallelized", output_dtypes=[float])
    xr.testing.assert_equal(lazy.compute(), across**2 * down)
