"""Draw outcomes as an SVG."""

from collections.abc import Mapping, Sequence
from statistics import geometric_mean

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter


def draw(ratios: Mapping[str, Mapping[str, float]], path: str) -> None:
    """Give each measure a bar for its geometric mean, and a dot for each model."""
    figure = Figure(figsize=(7.5, 2.8), layout="constrained")
    axes = figure.subplots()
    labels = []
    for row, (measure, by_model) in enumerate(ratios.items()):
        values = list(by_model.values())
        mean = geometric_mean(values)
        axes.barh(row, mean - 1, left=1, height=0.6, color="#9ecae1")
        axes.plot(values, [row] * len(values), "o", color="#08519c", markersize=4, alpha=0.7)
        labels.append(f"{measure}: {mean:.1f}x")
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_yticks(range(len(labels)), labels)
    axes.invert_yaxis()
    axes.set_xlabel("Best peer's time over symad's (bars: geometric mean; dots: models)")
    axes.spines[["top", "right"]].set_visible(False)
    _save(figure, path)


def draw_work_against_precision(
    curves: Mapping[str, Mapping[str, Sequence[tuple[float, float]]]], path: str
) -> None:
    """Give each problem a panel, and each contender a line through its errors and times."""
    columns = min(len(curves), 4)
    rows = -(-len(curves) // columns)
    figure = Figure(figsize=(2.6 * columns + 1.4, 2.3 * rows), layout="constrained")
    peers, lines = [*dict.fromkeys(peer for own in curves.values() for peer in own)], {}
    for k, (name, by_peer) in enumerate(curves.items()):
        axes = figure.add_subplot(rows, columns, k + 1, title=name)
        for peer, points in by_peer.items():
            style = {"color": f"C{peers.index(peer)}", "linewidth": 2.5 if peer == "symad" else 1}
            (lines[peer],) = axes.loglog(*zip(*points, strict=True), "o-", markersize=3, **style)
        axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Relative error")
    figure.supylabel("Seconds")
    figure.legend(lines.values(), lines.keys(), loc="outside right center", frameon=False)
    _save(figure, path)


def _save(figure: Figure, path: str) -> None:
    # Equal figures then give an equal file.
    with matplotlib.rc_context({"svg.hashsalt": "symad"}):
        figure.savefig(path, format="svg", metadata={"Date": None})
