"""Race peers on one job: take turns, so that a noisy moment hurts all alike, and keep the best."""

import math
import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tqdm import tqdm

from benchmarks.harness.trial import agree
from benchmarks.harness.worker import Failure, Worker
from benchmarks.models.workload import Workload


@dataclass
class Outcome:
    ready: float = math.inf  # seconds from SymPy to the first result
    call: float = math.inf
    answers: list[np.ndarray] = field(default_factory=list)  # cold, then hot
    failure: Failure | None = None
    differs_from: str = ""


@dataclass
class Bench:
    """The options of a run, and its workers."""

    only: Sequence[str]
    peers: Sequence[str]
    quick: bool
    chart: str | None
    faults: int = 0  # mismatched answers, and failures of symad
    workers: dict[tuple[str, bool], Worker] = field(default_factory=dict)

    def wants(self, name: str) -> bool:
        return not self.only or any(part in name for part in self.only)

    def chosen(self, peers: Sequence[str]) -> list[str]:
        return ["symad", *(peer for peer in peers if peer in self.peers or peer == "memory")]

    def models(self, makers: Sequence[Callable[[], Workload]]) -> Iterator[tuple[str, Workload]]:
        wanted = [make for make in makers if self.wants(make.__name__)]
        for make in tqdm(wanted, leave=False, disable=None):
            yield make.__name__, make()

    def race(
        self,
        peers: Sequence[str],
        job: str,
        *args: Any,
        measure: Sequence[str] = ("call",),
        one_core: bool = False,
        warm: float = 1,
        limit: float = 30,
        has_symad: bool = True,
        is_compared: bool = True,
    ) -> dict[str, Outcome]:
        """Time `job(*args)` of symad and of each peer. `measure` holds "ready", "call" or both.

        A suite that runs symad apart, or judges the answers itself, says so.
        """
        names = self.chosen(peers)[not (has_symad or "symad" in peers) :]
        outcomes = {peer: Outcome() for peer in names}
        pickled = pickle.dumps(args)
        rounds, burst = (2, 0.01) if self.quick else (6, 0.02)

        def turns(active: Sequence[str], *request: Any) -> Iterator[tuple[Outcome, Any]]:
            for peer in active:
                if outcomes[peer].failure is None:
                    try:
                        yield outcomes[peer], self._worker(peer, one_core).ask(limit, *request)
                    except Failure as failure:
                        outcomes[peer].failure = failure

        for done in range(rounds if "ready" in measure else 1):
            # Slow builds are repeated less, since noise is a small part of them.
            active = [
                peer for peer, so_far in outcomes.items() if not done or done * so_far.ready < 1
            ]
            for outcome, (seconds, answer) in turns(active, "prepare", job, pickled):
                outcome.ready, outcome.answers = min(outcome.ready, seconds), [answer]
        if "call" in measure:
            for peer in outcomes:
                # All are warmed, but only symad recompiles once hot, which takes longer.
                for outcome, answer in turns(
                    [peer], "warm", warm if peer == "symad" else 0.1, burst
                ):
                    outcome.answers.append(answer)
            for _ in range(rounds):
                for outcome, seconds in turns(list(outcomes), "burst"):
                    outcome.call = min(outcome.call, seconds)
        if not is_compared:
            return outcomes
        _compare(outcomes)
        self.faults += bool(outcomes["symad"].failure)
        self.faults += sum(bool(outcome.differs_from) for outcome in outcomes.values())
        return outcomes

    def stop_workers(self) -> None:
        while self.workers:
            self.workers.popitem()[1].stop()

    def _worker(self, peer: str, one_core: bool) -> Worker:
        key = peer, one_core
        if key not in self.workers or not self.workers[key].process.is_alive():
            self.workers[key] = Worker(peer, one_core)
        return self.workers[key]


def _compare(outcomes: dict[str, Outcome]) -> None:
    """Mark each answer that differs from the first, which is symad's unless symad failed."""
    answers = [(peer, a) for peer, outcome in outcomes.items() for a in outcome.answers if a.size]
    for peer, answer in answers:
        if not agree(answers[0][1], answer):
            outcomes[peer].differs_from = answers[0][0]
