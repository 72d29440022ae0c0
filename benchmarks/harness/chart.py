"""Draw the ratios of some tables as an SVG."""

from collections.abc import Mapping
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
    # Equal ratios then give an equal file.
    with matplotlib.rc_context({"svg.hashsalt": "symad"}):
        figure.savefig(path, format="svg", metadata={"Date": None})
