"""The README's chart."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks.engine import OURS

_OUR_COLOUR, _PEER_COLOUR = "#1f6feb", "#9aa4af"


def draw_chart(speeds: Mapping[str, float], accuracies: Mapping[str, float], path: Path) -> None:
    names = sorted(speeds, key=speeds.__getitem__)
    notes = [
        f"{speeds[name]:,.0f}" if speeds[name] >= 10 else f"{speeds[name]:.1f}" for name in names
    ]
    notes = [
        f"{note}, {accuracies[name]:.1%} right" if name in accuracies else note
        for name, note in zip(names, notes, strict=True)
    ]
    figure = Figure(figsize=(8, 3), layout="constrained")
    axes = figure.add_subplot(title="Medium reviews a second on one core", xticks=[])
    colours = [_OUR_COLOUR if name == OURS else _PEER_COLOUR for name in names]
    axes.bar_label(
        axes.barh(names, [speeds[name] for name in names], color=colours), notes, padding=4
    )
    axes.margins(x=0.3)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "siftwell"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
