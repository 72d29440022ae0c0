"""Write outcomes as Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean

from benchmarks.harness.bench import Outcome
from benchmarks.peers import PEERS


@dataclass
class Table:
    """Times of one measure, "ready" or "call", with the best rival's time over symad's."""

    title: str
    measure: str
    rivals: Sequence[str]  # other peers are shown in brackets, and left out of the ratio
    rows: dict[str, dict[str, Outcome]] = field(default_factory=dict)
    has_mean: bool = True

    def ratios(self) -> dict[str, float]:
        ratios = {}
        for name, outcomes in self.rows.items():
            times = {p: getattr(o, self.measure) for p, o in outcomes.items() if not o.failure}
            theirs = [times[peer] for peer in self.rivals if peer in times]
            if theirs and "symad" in times and not any(o.differs_from for o in outcomes.values()):
                ratios[name] = min(theirs) / times["symad"]
        return ratios

    def show(self) -> None:
        if not self.rows:
            return
        peers = [peer for peer in PEERS if any(peer in row for row in self.rows.values())]
        ratios = self.ratios()
        heads = [peer if peer in ("symad", *self.rivals) else f"({peer})" for peer in peers]
        lines = [
            [name, *(self._cell(row.get(peer)) for peer in peers), _ratio(ratios.get(name))]
            for name, row in self.rows.items()
        ]
        if ratios and self.has_mean:
            name = f"**geometric mean of {len(ratios)}**"
            lines.append([name, *[""] * len(peers), _ratio(geometric_mean(ratios.values()))])
        show(self.title, ["", *heads, "best peer / symad"], lines)
        notes = [
            f"- {name}, {peer}: {outcome.failure.args[1]}"
            for name, row in self.rows.items()
            for peer, outcome in row.items()
            if outcome.failure and outcome.failure.args[1]
        ]
        if notes:
            print(*notes, "", sep="\n", flush=True)

    def _cell(self, outcome: Outcome | None) -> str:
        if outcome is None:
            return ""
        if outcome.failure:
            return outcome.failure.args[0]
        warning = f" **MISMATCH with {outcome.differs_from}**" if outcome.differs_from else ""
        return duration(getattr(outcome, self.measure)) + warning


def show(title: str, heads: Sequence[str], lines: Iterable[Sequence[str]]) -> None:
    rows = [heads, *lines]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    print(f"### {title}\n")
    for row in rows:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
    print(flush=True)


def duration(seconds: float) -> str:
    seconds = float(f"{seconds:.3g}")
    for unit, size in (("s", 1), ("ms", 1e-3), ("us", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def _ratio(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}"
