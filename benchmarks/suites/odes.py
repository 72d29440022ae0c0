"""Fits and ensembles of ODEs, compared at equal accuracy.

Every contender runs at a ladder of tolerances, and its error is measured against a reference that
symad and CVODES agree on. A peer's time is read off its ladder at the error that symad has on its
default settings.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from statistics import geometric_mean

import numpy as np

from benchmarks.harness.bench import Bench, Outcome
from benchmarks.harness.chart import draw_work_against_precision
from benchmarks.harness.tables import duration, show
from benchmarks.models import odes
from benchmarks.models.odes import Model

DEFAULT, TIGHTEST = 1e-8, 1e-12
LADDER = [1e-6, DEFAULT, 1e-10]
TRAJECTORIES = 10_000
# These peers are timed in fewer rounds. They get a share of an ensemble, and their time is scaled.
SLOW, SHARE = ("casadi", "casadi adjoint", "diffrax", "diffsol"), 100
FRESH = ("symad", "casadi", "casadi adjoint", "heyoka")  # They get ready anew for each tolerance.
# An answer that is further off is left out. So far apart may the two references be.
MOST_ERROR, MOST_DISAGREEMENT = 1e-2, 1e-6


@dataclass
class Row:
    """For each contender, its error and its time at each tolerance."""

    ladders: dict[str, dict[float, tuple[float, float]]] = field(default_factory=dict)
    ready: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def time_at(self, peer: str, error: float) -> float:
        """Interpolate. A peer that never gets this accurate has the time of its best."""
        points = np.log(sorted(self.ladders[peer].values()))
        quickest = np.minimum.accumulate(points[:, 1])
        return math.exp(np.interp(math.log(error), points[:, 0], quickest))


def error_of(answer: np.ndarray, reference: np.ndarray, model: Model) -> float:
    """A gradient is by the parameters' logarithms. An ensemble has its worst trajectory's error."""
    if model.point.ndim == 1:
        gap, whole = ((x[1:] * model.point) for x in (answer - reference, reference))
        return max(abs(answer[0] / reference[0] - 1), np.linalg.norm(gap) / np.linalg.norm(whole))
    count = reference.size // len(model.states)
    answer, reference = (x.reshape(len(model.states), -1)[:, :count] for x in (answer, reference))
    return float((np.abs(answer - reference).T / np.abs(reference).max(axis=1)).max())


def measured(bench: Bench, job: str, model: Model, peers: list[str]) -> Row:
    row, share = Row(), SHARE if model.point.ndim > 1 else 1
    part = replace(model, point=model.point[:, : TRAJECTORIES // share]) if share > 1 else model

    def race(names: list[str], rtol: float, *measure: str, is_slow: bool) -> dict[str, Outcome]:
        own = replace(bench, quick=bench.quick or is_slow)  # It shares the workers.
        options = {"measure": measure, "warm": 0.05, "has_symad": False, "is_compared": False}
        return own.race(names, f"odes.{job}", part if is_slow else model, rtol, **options)

    tight = race(["symad", "casadi"], TIGHTEST, is_slow=True)
    reference, *others = (outcome.answers[0] for outcome in tight.values() if outcome.answers)
    for gap in (error_of(other, reference, model) for other in others):
        if not gap < MOST_DISAGREEMENT:
            row.failures["symad"] = f"**MISMATCH with casadi** by {gap:.0e}"
    for rtol in LADDER:
        quick, slow = ([p for p in ["symad", *peers] if (p in SLOW) == own] for own in (0, 1))
        outcomes = race(quick, rtol, "call", is_slow=False) | race(slow, rtol, "call", is_slow=True)
        for peer, outcome in outcomes.items():
            if outcome.failure:
                row.failures[peer] = outcome.failure.args[0]
                continue
            error = error_of(outcome.answers[-1], reference, model)
            known = row.ready.get(peer, outcome.ready)
            row.ready[peer] = outcome.ready if rtol == DEFAULT and peer in FRESH else known
            if 0 < error < MOST_ERROR:
                seconds = outcome.call * (share if peer in SLOW else 1)
                row.ladders.setdefault(peer, {})[rtol] = error, seconds
            elif rtol <= DEFAULT:
                row.failures[peer] = f"**MISMATCH** by {error:.0e}"
    bench.faults += "symad" in row.failures
    return row


def report(title: str, rows: dict[str, Row]) -> None:
    peers = [*dict.fromkeys(p for row in rows.values() for p in (*row.ladders, *row.failures))]
    lines, ratios = [], []
    for name, row in rows.items():
        error, ours = row.ladders.get("symad", {}).get(DEFAULT, (math.nan, math.nan))
        times = {peer: row.time_at(peer, error) for peer in row.ladders} | {"symad": ours}
        cells = [duration(times[p]) if p in times else row.failures.get(p, "") for p in peers]
        theirs = [seconds / ours for peer, seconds in times.items() if peer != "symad"]
        ratios += [min(theirs)] if theirs else []
        lines.append([name, f"{error:.0e}", *cells, f"{min(theirs):.2f}" if theirs else ""])
    if ratios:
        mean = f"{geometric_mean(ratios):.2f}"
        lines.append([f"**geometric mean of {len(ratios)}**", *[""] * (len(peers) + 1), mean])
    if rows:
        show(f"{title}: call", ["", "error", *peers, "best peer / symad"], lines)
        for name, row in rows.items():
            for peer in row.failures.keys() & row.ladders.keys():
                print(f"- {name}, {peer}, at some tolerance: {row.failures[peer]}", end="\n\n")
        cells = (
            [n, *(duration(r.ready[p]) if p in r.ready else "" for p in peers)]
            for n, r in rows.items()
        )
        show(f"{title}: ready", ["", *peers], cells)


def fits() -> Iterator[tuple[str, Model]]:
    makers = odes.lotka_volterra, odes.repressilator, odes.cascade, odes.robertson, odes.brusselator
    yield from ((f"{make.__name__} fit", make()) for make in makers)
    yield from ((f"{name} fit", model) for name, model in odes.published())


def ensembles() -> Iterator[tuple[str, Model]]:
    for make in (odes.lorenz, odes.pendulum, odes.robertson):
        yield f"{make.__name__} ensemble", odes.ensemble(make(), TRAJECTORIES)


def rivals(model: Model) -> list[str]:
    """A Taylor method is explicit. diffrax takes minutes over a large stiff job."""
    is_fit = model.point.ndim == 1
    is_large = len(model.states) > 50 or not is_fit
    peers = ["casadi", *["casadi adjoint"] * is_fit, "diffsol"]
    return (
        peers
        + ["heyoka"] * (not model.is_stiff)
        + ["diffrax"] * (not model.is_stiff or not is_large)
    )


def run(bench: Bench) -> None:
    every: dict[str, Row] = {}
    for title, job, cases, prepare in [
        ("Loss and gradient", "fit", fits(), odes.with_data),
        (f"{TRAJECTORIES:,} trajectories", "ensemble", ensembles(), lambda model: model),
    ]:
        rows = {
            name: measured(bench, job, prepare(model), rivals(model))
            for name, model in cases
            if bench.wants(name)
        }
        report(title, rows)
        every |= rows
    if bench.chart and every:
        curves = {
            name: {p: [*own.values()] for p, own in row.ladders.items()}
            for name, row in every.items()
        }
        draw_work_against_precision(curves, bench.chart)
