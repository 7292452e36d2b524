"""The README's chart: speed against accuracy, a panel for each group of sources."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from benchmarks.speed.releases import OURS

_OUR_COLOUR, _PEER_COLOUR = "#1f6feb", "#6e7781"


def draw_chart(
    speeds: Mapping[str, float], accuracies: Mapping[str, Mapping[str, float]], path: Path
) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    figure.supxlabel("Medium English reviews a second on one core", fontsize="medium")
    figure.supylabel("Balanced accuracy, two-way", fontsize="medium")
    panels = figure.subplots(ncols=len(accuracies))
    for axes, (group, right) in zip(panels, accuracies.items(), strict=True):
        axes.set(title=group, xscale="log")
        for name, speed in speeds.items():
            colour, place = _OUR_COLOUR if name == OURS else _PEER_COLOUR, (speed, right[name])
            axes.scatter(*place, color=colour)
            # Ours above and the others below, since neighbours' notes would collide.
            rise, side = (6, "bottom") if name == OURS else (-7, "top")
            placing = {"textcoords": "offset points", "ha": "center", "va": side, "size": "small"}
            axes.annotate(f"{name}\n{right[name]:.1%}", place, (0, rise), c=colour, **placing)
        axes.margins(x=0.15, y=0.25)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.locator_params("y", nbins=5, steps=[1, 2, 5, 10])
        axes.spines[["top", "right"]].set_visible(False)
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "siftwell"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
