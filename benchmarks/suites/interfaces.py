"""Every way in: forms of argument, sizes and layouts of batch, other derivatives, cold starts."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness.bench import Bench, Outcome
from benchmarks.harness.tables import Table
from benchmarks.harness.worker import Failure
from benchmarks.models.classic import reprojection, two_peaks
from benchmarks.peers import PEERS
from benchmarks.suites.core import BATCH, BATCHERS, COMPILERS, JOB

# Each process imports its library, builds a model in SymPy, and gets one value and Jacobian.
COLD = """
from benchmarks.models.classic import two_peaks
from {} import value_and_jacobian
value_and_jacobian(two_peaks()).call()
"""
COMMAND = ["-m", "symad", "sin(x)*y", "--at", "x=1", "y=2"]


def calls(largest: int) -> Iterator[tuple]:
    """Yield a name, the fitting peers, a job and its arguments after the model."""
    yield "scalars", ["symengine", "lambdify"], "scalars"
    yield "lists", ["symengine", "heyoka"], "lists"
    yield "arrays", COMPILERS, JOB
    for count in (1, 10, 1000, BATCH, 10_000_000):
        if count <= largest:
            yield f"batch of {count:,}", BATCHERS + ["memory"] * (count >= BATCH), JOB, count
    yield f"fixed parameters, {BATCH:,}", ["jax", "lambdify"], "fixed_parameters", BATCH
    for layout in ("row-major", "strided"):
        yield f"{layout}, {BATCH:,}", ["symengine", "heyoka"], "laid_out", BATCH, layout
    for size, count in (("one call", None), (f"{BATCH:,}", BATCH)):
        yield f"out=, {size}", ["symengine", "heyoka"], "into_buffers", count
        for kind in ("hessian", "jvp", "vjp"):
            yield f"{kind}, {size}", ["casadi+gcc", "jax"], "derivative", count, kind
        yield f"lambdify, {size}", ["lambdify"], "lambdified", count


FIRST_USES = [
    ("lambdify", ["lambdify"], "lambdified", None),
    ("expr", ["lambdify"], "closed_form", "expr"),
    ("steps", ["lambdify"], "closed_form", "steps"),
    ("check", [], "check"),
]


def run(bench: Bench) -> None:
    rivals = ["symengine", "heyoka", "casadi+gcc", "casadi", "jax", "lambdify"]
    # Ten million points of the larger model would take gigabytes in every contender.
    for make, largest in ((two_peaks, BATCH if bench.quick else 10_000_000), (reprojection, BATCH)):
        for measure, cases in (("call", calls(largest)), ("ready", FIRST_USES)):
            rows = {
                name: bench.race(peers, job, make(), *args, measure=[measure])
                for name, peers, job, *args in cases
                if bench.wants(f"{make.__name__} {name}")
            }
            Table(f"{make.__name__}: {measure}", measure, rivals, rows, has_mean=False).show()
    starts = {
        "cold first call": {p: ["-c", COLD.format(PEERS[p])] for p in bench.chosen(rivals)},
        "the command": {"symad": COMMAND},
        "cold import of SymPy and NumPy alone": {"symad": ["-c", "import sympy, numpy"]},
    }
    rows = {name: processes(bench, each) for name, each in starts.items() if bench.wants(name)}
    Table("A new process, from start to exit", "ready", rivals, rows, has_mean=False).show()


def processes(bench: Bench, commands: dict[str, list[str]]) -> dict[str, Outcome]:
    outcomes = {peer: Outcome() for peer in commands}
    for _ in range(1 if bench.quick else 3):
        for peer, outcome in outcomes.items():
            start = time.perf_counter()
            done = subprocess.run(
                [sys.executable, *commands[peer]],
                cwd=Path(__file__).parents[2],
                capture_output=True,
                text=True,
            )
            outcome.ready = min(outcome.ready, time.perf_counter() - start)
            if done.returncode:
                outcome.failure = Failure("cannot", done.stderr.strip().rpartition("\n")[2])
    bench.faults += bool(outcomes["symad"].failure)
    return outcomes
