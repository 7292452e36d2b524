"""The size and age of the queue, and the error rate among accepted rows."""

from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist

from siftwell.store.database import Database
from siftwell.store.review.counts import AuditTally, count_items, tally_audits
from siftwell.store.review.selection import EVERYTHING, Selection

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class AuditRate:
    """The share of a model's accepted rows that people label otherwise, with a 95% interval."""

    model: str
    judged: int
    wrong: int
    error_rate: float
    low: float
    high: float


@dataclass(frozen=True)
class QueueStatus:
    """The fields of `review status --json`."""

    open: int
    exported: int
    reviewed: int
    oldest_waiting: str | None
    audit: AuditRate | None  # The first of `audits`, which is of the model used last.
    audits: list[AuditRate]


def queue_status(database: Database, selection: Selection = EVERYTHING) -> QueueStatus:
    with database.read() as connection:
        counts = count_items(connection, selection)
        audits = [audit_rate(tally) for tally in tally_audits(connection, selection)]
    oldest = counts.oldest_waiting
    return QueueStatus(
        open=counts.open,
        exported=counts.exported,
        reviewed=counts.reviewed,
        oldest_waiting=oldest.isoformat(timespec="milliseconds") if oldest else None,
        audit=audits[0] if audits else None,
        audits=audits,
    )


def audit_rate(tally: AuditTally) -> AuditRate:
    """Wilson's interval. Copies of a text share one verdict, hence Kish's effective sample size."""
    rate = tally.wrong_weight / tally.weight
    size = tally.weight**2 / tally.squared_weight
    centre = rate + _Z**2 / (2 * size)
    margin = _Z * sqrt(rate * (1 - rate) / size + _Z**2 / (4 * size**2))
    low, high = ((centre + side * margin) / (1 + _Z**2 / size) for side in (-1, 1))
    # Rounding can put a bound a hair past the rate, or outside 0 to 1.
    low, high = max(0.0, min(low, rate)), min(1.0, max(high, rate))
    return AuditRate(tally.model, tally.judged, tally.wrong, rate, low, high)
