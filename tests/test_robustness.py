"""No crash, hang or leak: each script runs in a process of its own."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_array_equal

import symad

PRELUDE = """
import os, resource, signal, sys, threading, time
import numpy as np, sympy as sp, symad
x, n, i, j = sp.symbols("x n i j")
def make(k):
    return symad.Function(x, x**2 * (k + 0.5)).diff(x).compile()
def keep_compiling():
    while True:
        make(1)(np.ones(100_000))
"""
SCRIPTS = {
    "memory is flat": """
def churn(count):
    for k in range(count):
        assert make(k % 100)(1) == 2 * (k % 100) + 1
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1024 if sys.platform == "darwin" else 1)
before = churn(200)
assert churn(int(os.environ.get("SYMAD_CHURN", 1500))) - before < 3000
""",
    "dropped functions keep no IR": """
import gc
from symad.codegen.ir import Module
def modules():
    for k in range(5):
        model = sp.sin(x + k) * x**x + sp.gamma(x) + sp.asinh(x) + sp.Mod(x, 3)
        slope = symad.Function([x], model).gradient().compile()
        slope(1.5), slope(np.ones(64))
    del slope
    gc.collect()
    return sum(isinstance(kept, Module) for kept in gc.get_objects())
assert modules() == modules()
""",
    "calls leak nothing": """
f = symad.Function([x], (x, [x, x]))
data, outs = np.ones(20), (np.empty(20), np.empty((2, 20)))
def blocks():
    for _ in range(20_000):
        f(1), f(data), f(data, out=outs)
    return sys.getallocatedblocks(), *map(sys.getrefcount, [data, outs, data.dtype])
blocks()
assert np.allclose(blocks(), blocks(), atol=50, rtol=0)
""",
    "fork while compiling": """
threading.Thread(target=keep_compiling, daemon=True).start()
for k in range(8):
    time.sleep(0.02)
    if not (child := os.fork()):
        os._exit(int((make(k)(np.ones(1_000_000)) != 2 * k + 1).any()))
    assert os.waitpid(child, 0)[1] == 0
""",
    "exit under daemon threads": """
for _ in range(3):
    threading.Thread(target=keep_compiling, daemon=True).start()
time.sleep(0.4)
""",
    "interrupt": """
A = sp.IndexedBase("A", shape=(n,))
pairs = symad.Function([A], sp.Sum(sp.sin(A[i] * A[j]), (i, 0, n - 1), (j, 0, n - 1))).compile()
slow = symad.Function(x, sum(sp.gamma(x + k / 999) for k in range(500))).compile()
slow(np.ones(64))
for function, size in [(pairs, 1_000_000), (slow, 20_000_000)]:
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        function(np.ones(size))
        sys.exit("it finished")
    except KeyboardInterrupt:
        assert np.isfinite(function(np.ones(3))).all()
""",
    # Each of these would run for hours, and so reach the time limit.
    "interrupt in nested loops": """
k = sp.Symbol("k")
total = sp.Sum(sp.sin(x * i + j * k), (k, 0, n), (j, 0, n), (i, 0, 1))
inner = symad.Function([x, n], sp.Sum(sp.sin(x * i), (i, 0, n)))
for model in (total, sp.Product(sp.cos(inner(x * j, n * n)), (j, 0, 2))):
    for point in (1.0, np.ones(2), np.ones(100)):
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            symad.Function([x, n], model)(point, 1e7)
            sys.exit("it finished")
        except KeyboardInterrupt:
            pass
""",
    "interrupt at any moment": """
import gc
signal.signal(signal.SIGALRM, signal.default_int_handler)
make(0)(np.ones(100))
for k in range(1, 120):
    try:
        signal.setitimer(signal.ITIMER_REAL, k * 1e-4)
        make(k)(np.ones(100))
        time.sleep(1)
    except KeyboardInterrupt:
        assert gc.isenabled() and make(k)(1) == 2 * k + 1
""",
    # Were the costly points all in one task, this would run for an hour.
    "interrupt after cheap points": """
uneven = symad.Function([x, n], sp.Sum(sp.sin(x * i), (i, 0, n))).compile()
symad.set_num_threads(1)
threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    uneven(1.0, np.repeat([1.0, 1e9], [500, 20_000]))
    sys.exit("it finished")
except KeyboardInterrupt:
    pass
""",
}


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_script(script):
    subprocess.run([sys.executable, "-c", PRELUDE + script], check=True, timeout=120)


def test_many_threads_call_and_compile():
    x, y = sp.symbols("x y")
    shared, grid = symad.Function([x, y], sp.sin(x) * y), np.linspace(0, 1, 50_000)
    expected = symad.Function([x, y], sp.sin(x) * y).gradient()(grid, 2)

    def work(k):
        assert_array_equal(shared.gradient().compile()(grid, 2), expected)
        return [shared(grid, k)[-1] for _ in range(20)] + [shared(1, k) for _ in range(2000)]

    with ThreadPoolExecutor(8) as threads:
        for k, found in enumerate(threads.map(work, range(16))):
            assert set(found) == {shared(1, k)}
