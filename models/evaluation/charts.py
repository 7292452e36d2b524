"""Lays out the report's line charts. The template draws them as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from siftwell.models.evaluation.figures import Figures
from siftwell.models.manifest import Checkpoint

Point = tuple[float, float]

# The plot's edges, in a drawing of 480 by 290. The margins hold a phone's larger numbers.
LEFT, RIGHT, TOP, BOTTOM = 64, 452, 14, 258
_MOST_STEPS = 5


@dataclass(frozen=True)
class Series:
    name: str
    style: str  # a class in report.css
    points: Sequence[Point]


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: Sequence[float]
    unit: str  # "%" for shares
    edges: Point

    def place(self, value: float) -> float:
        along = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.edges[0] + along * (self.edges[1] - self.edges[0]), 1)

    def label(self, value: float) -> str:
        return f"{value * 100:.3g}%" if self.unit == "%" else f"{value:.3g}"


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    series: Sequence[Series]


def round_ticks(low: float, high: float) -> list[float]:
    """Two or more evenly spaced round numbers that enclose the range."""
    high = high if high - low > 1e-9 else low + 0.01
    least = (high - low) / _MOST_STEPS
    unit = 10.0 ** math.floor(math.log10(least))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least * 0.999)
    return [at * step for at in range(math.floor(low / step), math.ceil(high / step) + 1)]


def review_chart(figures: Figures) -> Chart | None:
    """None when no threshold accepts a row."""
    points = {
        each.threshold: (each.review_load, each.accepted_error)
        for each in figures.review_curve
        if each.accepted_error is not None
    }
    series = [Series("As the threshold rises", "line", list(points.values()))]
    if figures.threshold in points:
        series.append(Series("Threshold in use", "spot", [points[figures.threshold]]))
    return _chart("Rows flagged", "Wrong among accepted", "%", series) if points else None


def calibration_chart(figures: Figures) -> Chart:
    points = [(each.probability, each.accuracy) for each in figures.calibration_bins]
    start = round_ticks(min([0.5, *map(min, points)]), 1)[0]
    series = [
        Series("Perfect calibration", "guide", [(start, start), (1, 1)]),
        Series("Model", "dotted", points),
    ]
    return _chart("Probability of the label given", "Accuracy", "%", series, start)


def loss_chart(history: Sequence[Checkpoint]) -> Chart | None:
    series = [
        Series("Training", "second", [(at.epoch, at.training_loss) for at in history]),
        Series("Validation", "dotted", [(at.epoch, at.validation_loss) for at in history]),
    ]
    return _chart("Epoch", "Loss", "", series) if history else None


def _chart(x: str, y: str, unit: str, series: Sequence[Series], start: float = 0) -> Chart:
    across, up = zip(*(point for each in series for point in each.points), strict=True)
    return Chart(
        Axis(x, round_ticks(start, max(across)), unit, (LEFT, RIGHT)),
        Axis(y, round_ticks(start, max(up)), unit, (BOTTOM, TOP)),
        series,
    )
