"""Whether a share of negative reviews has risen by more than chance would make it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.stats import hypergeom

from siftwell.insight.trends.table import Trends, period_of
from siftwell.store.insight.counts import Per

Group = TypeVar("Group", bound=Hashable)

USUAL_PERIODS = 8
FEWEST_REVIEWS = 5
# Of steady source-weeks. Half goes to the source as a whole, and its groups share the other half.
FALSE_ALARMS = 0.01
# A week is tested again whenever it grows. Those tests share most of their reviews, so that a test
# an hour errs about as often as this many separate ones; the benchmark measures it.
_LOOKS = 30
# With a million reviews, even a tenth of a point would be beyond chance.
_LEAST_RISE = 0.01
_PERIODS_TO_SPARE_ONE = 5


class Tally(NamedTuple):
    negative: int
    labelled: int

    @property
    def share(self) -> float:
        return self.negative / self.labelled


@dataclass(frozen=True)
class Rise(Generic[Group]):
    group: Group | None  # None is the whole source.
    latest: Tally
    before: Tally
    chance: float  # Of so large a rise in a steady group.
    beyond_chance: bool

    @property
    def size(self) -> float:
        return self.latest.share - self.before.share


def tallies_until(trends: Trends, period: date, per: Per) -> dict[str | None, list[Tally]]:
    """For each group that has reviews in a period, that period and the usual ones before it."""
    cells = trends.cells
    periods = [period_of(period, per, later) for later in range(-USUAL_PERIODS, 1)]
    return {
        group: [
            Tally(cell.count(trends.negative), cell.labelled) if cell else Tally(0, 0)
            for cell in (cells.get((each, group)) for each in periods)
        ]
        for start, group in cells
        if start == period
    }


def find_rises(tallies: Mapping[Group | None, Sequence[Tally]]) -> list[Rise[Group]]:
    """The groups whose last period is worse than their others, the clearest first.

    Every group has a tally for each of the same periods, and None is the whole source.
    """
    judged = {
        group: periods
        for group, periods in tallies.items()
        if min(periods[-1].labelled, sum(each.labelled for each in periods[:-1])) >= FEWEST_REVIEWS
    }
    if not judged:
        return []
    counts = np.array(list(judged.values()), np.int64)  # [groups, periods, 2]
    latest, before = counts[:, -1], counts[:, :-1].sum(axis=1)
    sizes = latest[:, 0] / latest[:, 1] - before[:, 0] / before[:, 1]
    risen = np.flatnonzero(sizes >= _LEAST_RISE)
    chances = _chances(latest[risen], before[risen], _dispersion(counts[risen, :-1]))
    names, groups = list(judged), len(judged) - (None in judged)
    rises = []
    for at, chance in zip(risen.tolist(), chances.tolist(), strict=True):
        allowed = FALSE_ALARMS / 2 / _LOOKS / (1 if names[at] is None else groups)
        tallied = Tally(*latest[at].tolist()), Tally(*before[at].tolist())
        rises.append(Rise(names[at], *tallied, chance, chance < allowed))
    return sorted(rises, key=lambda rise: (rise.chance, -rise.size))


def _chances(
    latest: NDArray[np.int64], before: NDArray[np.int64], dispersion: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Fisher's exact test, one-sided, on as many independent reviews as these are worth."""
    (negative, labelled), (earlier_negative, earlier) = (
        np.rint(counts / dispersion[:, None]).astype(np.int64).T for counts in (latest, before)
    )
    chances = hypergeom.sf(negative - 1, labelled + earlier, negative + earlier_negative, labelled)
    return np.asarray(np.nan_to_num(chances, nan=1), np.float64)


def _dispersion(counts: NDArray[np.int64]) -> NDArray[np.float64]:
    """How many times more each group's periods have varied than sampling explains, and at least 1.

    The worst period is left out, so that one bad week does not hide the next.
    """
    negative, labelled = counts.astype(np.float64).transpose(2, 0, 1)

    def deviations() -> NDArray[np.float64]:
        share = negative.sum(axis=1, keepdims=True) / labelled.sum(axis=1, keepdims=True)
        spread = np.sqrt(labelled * share * (1 - share))
        found: NDArray[np.float64] = (negative - labelled * share) / spread.clip(min=1e-9)
        return found

    if len(counts):
        many = np.flatnonzero(np.count_nonzero(labelled, axis=1) >= _PERIODS_TO_SPARE_ONE)
        worst = deviations().argmax(axis=1)[many]
        negative[many, worst] = labelled[many, worst] = 0
    freedom = (np.count_nonzero(labelled, axis=1) - 1).clip(min=1)
    ratios: NDArray[np.float64] = ((deviations() ** 2).sum(axis=1) / freedom).clip(min=1)
    return ratios
