"""Recurrences, collocation, sums over arrays of parameters, and tables."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.interpolate import CubicSpline

from benchmarks.harness.bench import Bench
from benchmarks.harness.tables import Table
from benchmarks.models import arrays

# A name, its rivals, a job, and what makes the job's arguments.
Case = tuple[str, list[str], str, Callable[[], tuple]]


def recurrences(quick: bool) -> Iterator[Case]:
    for make, rivals in [
        (arrays.garch, ["jax", "jax forward", "jax matrices"]),
        (arrays.hmm, ["jax", "jax forward", "jax matrices"]),
        (arrays.ekf, ["jax", "jax forward"]),
        (arrays.lstm, ["jax matrices"]),
    ]:
        for is_summed, how in enumerate(["loss as a state", "loss over the history"]):
            arguments = partial(_recurrence, make, bool(is_summed))
            yield f"{make.__name__}, {how}", rivals, "recurrence", arguments


def _recurrence(make: Callable[[int], arrays.Recurrence], is_summed: bool) -> tuple:
    return (replace(make(100_000), is_summed=is_summed),)


def collocation(quick: bool) -> Iterator[Case]:
    for nodes in [500] if quick else [500, 50_000]:
        for job in ("constraint_jacobian", "lagrangian_hessian"):
            name = f"{job.replace('_', ' ')}, {nodes:,} nodes"
            yield name, ["casadi", "casadi map"], job, partial(_cart_pole, nodes)


def _cart_pole(nodes: int) -> tuple:
    return arrays.cart_pole(), *arrays.trajectory(nodes)


def gradients(quick: bool) -> Iterator[Case]:
    for make, sizes in [
        (arrays.gmm, [(1000, 5, 2), (1000, 25, 20)]),
        (arrays.kmeans, [(1000, 10, 8), (10_000, 100, 16)]),
    ]:
        for size in sizes:
            name = f"{make.__name__}, {size[0]:,} points, {size[1]} parts, {size[2]} dimensions"
            yield name, ["jax"], make.__name__, partial(make, *size)
    for points in (128, 16_392):
        arguments = partial(tuple, [np.random.default_rng(0).normal(size=128), points])
        yield f"llsq, {points:,} points, 128 coefficients", ["jax"], "llsq", arguments


def tables(quick: bool) -> Iterator[Case]:
    kinds = itertools.product((200, 10_000), (True, False), (False, True))
    for job, (knots, is_even, is_sorted) in itertools.product(
        ("interp", "interp_in_data", "spline"), kinds
    ):
        name = f"{job.replace('_', ' ')}, {knots:,} {'even' if is_even else 'uneven'} knots"
        make = partial(_spline if job == "spline" else arrays.table, knots, is_even, is_sorted)
        yield name + ", sorted points" * is_sorted, ["scipy", "jax"], job, make


def _spline(*kind: int) -> tuple:
    xs, ys, points = arrays.table(*kind)
    return CubicSpline(xs, ys), points


def run(bench: Bench) -> None:
    for title, cases, measure, warm in [
        ("Value and gradient of a recurrence, 100,000 steps", recurrences, ["ready", "call"], 1),
        ("Cart-pole collocation, sparse", collocation, ["ready", "call"], 1),
        ("Value and gradient of GradBench's problems", gradients, ["ready", "call"], 1),
        ("Tables at 100,000 points", tables, ["call"], 0.3),
    ]:
        wanted = [case for case in cases(bench.quick) if bench.wants(case[0])]
        rows = {
            name: bench.race(peers, f"arrays.{job}", *make(), measure=measure, warm=warm, limit=120)
            for name, peers, job, make in wanted
        }
        rivals = sorted({peer for case in wanted for peer in case[1]})
        for what in measure:
            Table(f"{title}: {what}", what, rivals, rows).show()
