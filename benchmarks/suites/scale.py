"""Sums over data, sparse derivatives, composition, solves and big graphs, at two sizes."""

from collections.abc import Callable, Iterator
from functools import cache, partial

from benchmarks.harness.bench import Bench
from benchmarks.harness.tables import Table
from benchmarks.models import large
from benchmarks.models.classic import lennard_jones, rosenbrock

# A name, a job, and what makes its arguments: some take SymPy a minute, so only on demand.
Case = tuple[str, str, Callable[[], tuple]]


def sums(times: int) -> Iterator[Case]:
    rows = 1_000_000 * times
    for order, name in enumerate(["value", "gradient", "Hessian"]):
        arguments = partial(tuple, [large.weibull_row(), rows, order])
        yield f"likelihood {name}, {rows:,} rows", "likelihood", arguments
    yield f"logistic gradient, {rows:,} rows", "logistic_gradient", lambda: (rows,)


def graphs(times: int) -> Iterator[Case]:
    n = 2000 * times
    # These make graphs about ten times as large: links count cubed, and atoms squared.
    links, atoms = (8, 75) if times == 1 else (17, 237)
    collocation = cache(lambda: (large.collocation(n),))
    yield f"rosenbrock Hessian, {n:,} variables", "sparse_hessian", lambda: (rosenbrock(n),)
    yield f"collocation Jacobian, {n:,} variables", "constraint_jacobian", collocation
    yield f"collocation Hessian, {n:,} variables", "lagrangian_hessian", collocation
    yield f"composed, {n:,} steps", "composed", lambda: (large.swing_step(), n)
    yield f"pendulum, {links} links", "accelerations", lambda: (large.pendulum(links),)
    yield (
        f"lennard_jones, {atoms} atoms",
        "value_and_jacobian",
        lambda: (lennard_jones(atoms), None),
    )


def run(bench: Bench) -> None:
    for times in [1] if bench.quick else [1, 10]:
        size = "usual size" if times == 1 else "ten times the size"
        # Setting up a sum includes drawing its data, so only its calls are timed.
        for title, cases, peer, measure, warm in [
            ("Sums over data", sums, "jax", ["call"], 1),
            ("Large graphs", graphs, "casadi", ["ready", "call"], 3 * times),
        ]:
            rows = {
                name: bench.race([peer], job, *arguments(), measure=measure, warm=warm, limit=300)
                for name, job, arguments in cases(times)
                if bench.wants(name)
            }
            for what in measure:
                Table(f"{title}, {size}: {what}", what, [peer], rows, has_mean=False).show()
