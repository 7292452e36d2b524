"""How the queue stands, and the two ways out of it that need no verdict."""

from dataclasses import dataclass

from siftwell.review.agreement import (
    Agreement,
    AuditRate,
    StarsAgreement,
    audit_rates,
    reviewers_agreement,
    stars_agreement,
)
from siftwell.service import Service
from siftwell.store.database import Database
from siftwell.store.review import closing
from siftwell.store.review.counts import count_items
from siftwell.store.review.selection import EVERYTHING, Selection

# Short transactions keep workers and reviewers moving.
_EXPIRED_AT_ONCE = 20_000


@dataclass(frozen=True)
class QueueStatus:
    """The fields of `review status --json`."""

    open: int
    exported: int
    reviewed: int
    second_opinions: int  # Reviewed, and open or exported as well.
    dismissed: int
    expired: int
    oldest_waiting: str | None
    audit: AuditRate | None  # The first of `audits`, which is of the model used last.
    audits: list[AuditRate]
    agreement: Agreement
    stars: list[StarsAgreement]


def queue_status(
    database: Database, selection: Selection = EVERYTHING, *, with_stars: bool = False
) -> QueueStatus:
    """The agreement with stars reads every current review, so it has to be asked for."""
    with database.read() as connection:
        counts = count_items(connection, selection)
        agreement = reviewers_agreement(connection, selection)
        stars = stars_agreement(connection, selection) if with_stars else []
    audits, oldest = audit_rates(database, selection), counts.oldest_waiting
    return QueueStatus(
        open=counts.open,
        exported=counts.exported,
        reviewed=counts.reviewed,
        second_opinions=counts.second_opinions,
        dismissed=counts.dismissed,
        expired=counts.expired,
        oldest_waiting=oldest.isoformat(timespec="milliseconds") if oldest else None,
        audit=audits[0] if audits else None,
        audits=audits,
        agreement=agreement,
        stars=stars,
    )


def dismiss_items(database: Database, selection: Selection, *, undo: bool = False) -> int:
    """Take the waiting items out of the queue, or put those back that left it unanswered."""
    return database.commit(closing.restore if undo else closing.dismiss, selection)


def expire_items(service: Service) -> int:
    """Close the items that have waited too long. Their scores keep the flag."""
    database, seconds, expired = service.database, service.settings.queue_days * 86_400, 0
    while items := database.fetch(closing.overdue_items, seconds, _EXPIRED_AT_ONCE):
        expired += database.commit(closing.expire, items, seconds)
    return expired
