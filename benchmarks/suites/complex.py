"""Value and gradient of real losses of complex residuals."""

from benchmarks.harness.bench import Bench
from benchmarks.harness.tables import Table
from benchmarks.models.complex import MODELS
from benchmarks.suites.core import BATCH

PEERS = ["jax", "lambdify"]


def run(bench: Bench) -> None:
    for title, count, one_core in [
        ("One call", None, False),
        (f"Batch of {BATCH:,}, one core", BATCH, True),
        (f"Batch of {BATCH:,}, all cores", BATCH, False),
    ]:
        table = Table(title, "call", PEERS)
        for name, job in bench.models(MODELS):
            table.rows[name] = bench.race(PEERS, "complex_gradient", job, count, one_core=one_core)
        table.show()
