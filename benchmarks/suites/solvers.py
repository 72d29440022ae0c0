"""Whole solves. The same SciPy solver runs on each contender's values and exact derivatives."""

import time
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
import sympy as sp
from scipy import integrate, optimize
from sympy.core.cache import clear_cache

import symad
from benchmarks.harness.bench import Bench, Outcome
from benchmarks.harness.tables import Table
from benchmarks.harness.worker import Failure
from benchmarks.peers.translate import translate

Solve = Callable[[], np.ndarray]
t = sp.Symbol("t")


def with_lambdify(x: Sequence, outputs: list, order: int, data: Any = None) -> Callable:
    """Return a callable of `x` for a derivative of `outputs`, at each `t` in `data` if given."""
    entries = sp.Matrix(outputs)
    for _ in range(order):
        entries = sp.Matrix([*entries]).jacobian(x)
    if data is not None:
        f = sp.lambdify([x, t], [*entries], "numpy", cse=True)
        if order:
            return lambda at: np.column_stack(np.broadcast_arrays(*f(at, data)))
        return lambda at: f(at, data)[0]
    f, shape = sp.lambdify([x], [*entries], "math", cse=True), _shape(x, outputs, order)
    # Python's floats are quicker than NumPy's scalars.
    return lambda at: np.array(f(at.tolist()), float).reshape(shape)


def with_casadi(x: Sequence, outputs: list, order: int, data: Any = None) -> Callable:
    """Do the same through `Function.buffer`, which skips CasADi's slow conversions."""
    import casadi as ca

    vector, when = ca.SX.sym("x", len(x)), ca.SX.sym("t")
    values = dict(zip([*x, t], [*ca.vertsplit(vector), when], strict=True))
    entries = ca.vertcat(*translate(outputs, values, ca))
    for _ in range(order):
        entries = ca.vec(ca.jacobian(entries, vector).T)
    times = np.zeros(1) if data is None else data
    f = ca.Function("f", [vector, when], [ca.densify(entries)])
    buffer, run = (f if data is None else f.map(len(data), [True, False], [False])).buffer()
    shape = _shape(x, outputs if data is None else data, order)
    argument, out = np.empty(len(x)), np.empty(shape)
    buffer.set_arg(0, memoryview(argument))
    buffer.set_arg(1, memoryview(times))
    buffer.set_res(0, memoryview(out.reshape(-1)))

    def call(at: np.ndarray, _alive: object = (buffer, times)) -> np.ndarray:
        argument[...] = at
        run()
        return out.copy()

    return call


def _shape(x: Sequence, outputs: Sequence, order: int) -> tuple[int, ...]:
    return (len(outputs),) * (len(outputs) > 1) + (len(x),) * order


# Each job gets one of the two above, or None for symad, and returns what runs one solve.


def fit(peer: Callable | None, points: int) -> Solve:
    p = sp.symbols("p:8")
    peaks = (p[k] * sp.exp(-(((t - p[k + 1]) / p[k + 2]) ** 2)) for k in (2, 5))
    model, start = p[0] * sp.exp(-p[1] * t) + sum(peaks), [1, 1, 1, 3.3, 1, 1, 6.7, 1]
    xs = np.linspace(0, 10, points)
    ys = 2 * np.exp(-xs / 2) + np.exp(-2 * (xs - 3) ** 2) + 1.5 * np.exp(-((xs - 7) ** 2) / 2)
    ys += np.random.default_rng(0).normal(0, 0.01, points)
    if peer is None:
        f = symad.Function([t, p], model)
        return lambda: symad.solvers.curve_fit(f, xs, ys, start)[0]
    value, slopes = (peer(p, [model], order, xs) for order in (0, 1))
    return lambda: optimize.curve_fit(
        lambda _, *at: value(at), xs, ys, start, jac=lambda _, *at: slopes(at)
    )[0]


def valley(peer: Callable | None, method: str) -> Solve:
    x, start = sp.symbols("x:30"), np.zeros(30)
    loss = sum(100 * (b - a**2) ** 2 + (1 - a) ** 2 for a, b in zip(x, x[1:], strict=False))
    if peer is None:
        f = symad.Function([x], loss)
        return lambda: symad.solvers.minimize(f, start, method=method, tol=1e-10).x
    value, gradient = peer(x, [loss], 0), peer(x, [loss], 1)
    options = {"hess": peer(x, [loss], 2)} if method == "trust-exact" else {}
    return lambda: optimize.minimize(value, start, (), method, gradient, tol=1e-10, **options).x


def bratu(peer: Callable | None) -> Solve:
    u, start = sp.symbols("u:50"), np.zeros(50)
    padded = [0, *u, 0]
    equations = [padded[k] - 2 * v + padded[k + 2] + sp.exp(v) / 1000 for k, v in enumerate(u)]
    if peer is None:
        f = symad.Function([u], equations)
        return lambda: symad.solvers.root(f, start).x
    value, slopes = peer(u, equations, 0), peer(u, equations, 1)
    return lambda: optimize.root(value, start, jac=slopes).x


def brusselator(peer: Callable | None, method: str) -> Solve:
    u, v = sp.symbols("u:20"), sp.symbols("v:20")
    us, vs, rates = [1, *u, 1], [3, *v, 3], []
    for k, (a, b) in enumerate(zip(u, v, strict=True)):
        rates.append(1 + a**2 * b - 4 * a + 9 * (us[k] - 2 * a + us[k + 2]))
        rates.append(3 * a - a**2 * b + 9 * (vs[k] - 2 * b + vs[k + 2]))
    y = [state for pair in zip(u, v, strict=True) for state in pair]
    start = np.ravel([[1 + np.sin(k / 3), 3] for k in range(20)])
    options: dict[str, Any] = {"method": method, "rtol": 1e-8, "atol": 1e-8, "t_eval": [10]}
    if peer is None:
        f = symad.Function([t, y], rates)
        return lambda: symad.solvers.solve_ivp(f, (0, 10), start, **options).y
    value = peer(y, rates, 0)
    if method != "DOP853":
        slopes = peer(y, rates, 1)
        options["jac"] = lambda _, at: slopes(at)
    return lambda: integrate.solve_ivp(lambda _, at: value(at), (0, 10), start, **options).y


def volume(peer: Callable | None) -> Solve:
    x, ranges = sp.symbols("x:3"), [(0, 1)] * 3
    density = sp.exp(-x[0] * x[1]) * sp.cos(x[1] * x[2]) / (1 + x[0] ** 2 + x[2] ** 2)
    if peer is None:
        f = symad.Function(x, density)
        return lambda: np.array(symad.solvers.nquad(f, ranges)[0])
    # On scalars, lambdify needs no wrapper.
    value = sp.lambdify(x, density, "math") if peer is with_lambdify else peer(x, [density], 0)
    integrand = value if peer is with_lambdify else lambda *at: value(at)
    return lambda: np.array(integrate.nquad(integrand, ranges)[0])


CASES: dict[str, tuple] = {
    "curve_fit, 8 parameters, 100 points": (fit, 100),
    "curve_fit, 8 parameters, 10,000 points": (fit, 10_000),
    "minimize, L-BFGS-B, 30 variables": (valley, "L-BFGS-B"),
    "minimize, trust-exact, 30 variables": (valley, "trust-exact"),
    "root, 50 equations": (bratu,),
    **{f"solve_ivp, {m}, 40 states": (brusselator, m) for m in ("DOP853", "LSODA", "Radau")},
    "nquad, 3 variables": (volume,),
}
CONTENDERS = {"symad": None, "casadi": with_casadi, "lambdify": with_lambdify}
RIVALS = ["casadi", "lambdify"]


def race(bench: Bench, job: Callable[..., Solve], *args: Any) -> dict[str, Outcome]:
    outcomes, solves = {peer: Outcome() for peer in bench.chosen(RIVALS)}, {}
    if "casadi" in outcomes and find_spec("casadi") is None:
        outcomes["casadi"].failure = Failure("not installed", "")
    running = {peer: outcome for peer, outcome in outcomes.items() if not outcome.failure}
    # The best of two leaves out what only the first use of a library costs.
    for _ in range(2):
        for peer, outcome in running.items():
            clear_cache()
            start = time.perf_counter()
            solves[peer] = job(CONTENDERS[peer], *args)
            outcome.answers = [solves[peer]()]
            outcome.ready = min(outcome.ready, time.perf_counter() - start)
    for _ in range(3 if bench.quick else 30):
        for peer, outcome in running.items():
            start = time.perf_counter()
            solves[peer]()
            outcome.call = min(outcome.call, time.perf_counter() - start)
    for outcome in running.values():
        # Rounding sends a solver down another path, to an answer within its tolerance.
        if not np.allclose(outcome.answers[0], outcomes["symad"].answers[0], rtol=1e-4, atol=0):
            outcome.differs_from = "symad"
            bench.faults += 1
    return outcomes


def run(bench: Bench) -> None:
    rows = {name: race(bench, *case) for name, case in CASES.items() if bench.wants(name)}
    Table("From writing the model in SymPy to its first solution", "ready", RIVALS, rows).show()
    Table("Each further solve", "call", RIVALS, rows).show()
