"""Roots and integrals with their slopes, at many values of their parameters."""

from benchmarks.harness.bench import Bench
from benchmarks.harness.tables import Table
from benchmarks.models.solving import EQUATIONS, INTEGRALS


def run(bench: Bench) -> None:
    for job, models, rivals, count in [
        ("roots", EQUATIONS, ["casadi", "jax"], 100_000),
        ("integrals", INTEGRALS, ["scipy"], 10_000),
    ]:
        rows = {
            name: bench.race(rivals, f"solving.{job}", model, count, warm=0.3)
            for name, model in models.items()
            if bench.wants(name)
        }
        Table(f"{count:,} {job} with their slopes", "call", rivals, rows).show()
        Table(f"{count:,} {job}: from SymPy to the first result", "ready", rivals, rows).show()
