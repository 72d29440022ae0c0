"""Value and Jacobian: time to a first result, one call, and a batch on one core and on all."""

from benchmarks.harness.bench import Bench
from benchmarks.harness.tables import Table
from benchmarks.models import classic, fields, held_out

BATCH = 100_000
JOB = "value_and_jacobian"
COMPILERS = ["symengine", "heyoka", "casadi+gcc"]
BATCHERS = ["symengine", "heyoka", "jax"]
INTERPRETERS = ["casadi", "lambdify"]


def run(bench: Bench) -> None:
    ready = Table("Ready", "ready", COMPILERS)
    call = Table("One call", "call", [*COMPILERS, "casadi"])
    one = Table(f"Batch of {BATCH:,}, one core", "call", BATCHERS)
    every = Table(f"Batch of {BATCH:,}, all cores", "call", BATCHERS)
    for name, job in bench.models(classic.MODELS + fields.MODELS + held_out.MODELS):
        outcomes = bench.race(COMPILERS + INTERPRETERS, JOB, job, measure=("ready", "call"))
        ready.rows[name] = call.rows[name] = outcomes
        for table in (one, every):
            peers = ["memory", *BATCHERS, *INTERPRETERS]
            table.rows[name] = bench.race(peers, JOB, job, BATCH, one_core=table is one)
    tables = ready, call, one, every
    for table in tables:
        table.show()
    if bench.chart:
        from benchmarks.harness.chart import draw  # matplotlib is needed for nothing else

        draw({table.title: ratios for table in tables if (ratios := table.ratios())}, bench.chart)
