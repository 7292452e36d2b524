"""A batch in a worker's hands. Each step is guarded in SQL by the claim's attempt.

waiting --claim--> running --finish--> closed
   ^                  |--strike, repeatedly--> closed, and split or failed
   `--give back, strike--'
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from typing import Any

import pyarrow as pa
from sqlalchemy import ColumnElement, Connection, Executable, bindparam, select, update

from siftwell.records import RowError
from siftwell.store.clock import now
from siftwell.store.jobs.batches import add_batches, close_with_error, closed, waiting, with_counts
from siftwell.store.jobs.input_rows import add_rows
from siftwell.store.jobs.jobs import BATCH_IS_OPEN
from siftwell.store.jobs.scores import count_outcomes
from siftwell.store.jobs.tables import BATCH_COUNTS, BatchState, batches, scores
from siftwell.store.review.intake import queue_reviews

_STRIKES_TO_SPLIT = 2
# A crash costs a whole lease, so few wide splits find the row at fault sooner than halving.
_PARTS_OF_A_SPLIT = 16


@dataclass(frozen=True)
class Claim:
    batch_id: int
    attempt: int
    job_number: int
    first_position: int
    last_position: int


@dataclass(frozen=True)
class Unclaimed:
    id: int
    strikes: int


_CLAIM_COLUMNS = batches.c["id", "attempt", "job_number", "first_position", "last_position"]
_IS_RUNNING = batches.c.state == BatchState.RUNNING
_FINISHING = (
    update(batches)
    .where(batches.c.id == bindparam("batch"), batches.c.attempt == bindparam("claimed"))
    .where(_IS_RUNNING)
    .values(closed() | with_counts(**{name: bindparam(f"more_{name}") for name in BATCH_COUNTS}))
)


def claim_batch(connection: Connection, batch_id: int, lease_seconds: float) -> Claim | None:
    """The strike is counted now, because a worker that crashes cannot count it later."""
    row = connection.execute(_claiming(lease_seconds), {"batch": batch_id}).first()
    return Claim(*row) if row else None


@cache
def _claiming(lease_seconds: float) -> Executable:
    return (
        update(batches)
        .where(batches.c.id == bindparam("batch"), batches.c.state == BatchState.WAITING)
        .values(
            state=BatchState.RUNNING,
            attempt=batches.c.attempt + 1,
            strikes=batches.c.strikes + 1,
            lease_until=now(lease_seconds),
        )
        .returning(*_CLAIM_COLUMNS)
    )


def renew_lease(connection: Connection, claim: Claim, lease_seconds: float) -> None:
    _change(connection, claim, {"lease_until": now(lease_seconds)})


def finish_batch(connection: Connection, claim: Claim, rows: pa.Table, audit_share: float) -> bool:
    """Store the outcomes and all that follows from them, unless the claim has been lost.

    The guard comes first, as the lock.
    """
    counts = {f"more_{name}": count for name, count in count_outcomes(rows).items()}
    held = {"batch": claim.batch_id, "claimed": claim.attempt}
    if not connection.execute(_FINISHING, held | counts).rowcount:
        return False
    add_rows(connection, scores, claim.job_number, rows)
    queue_reviews(
        connection, claim.job_number, claim.first_position, claim.last_position, audit_share
    )
    return True


def give_back(connection: Connection, claim: Claim) -> list[int]:
    """Take back the strike, even of a lost claim: the rows were not at fault.

    Returns the batches to publish.
    """
    struck = (batches.c.id == claim.batch_id) & BATCH_IS_OPEN & (batches.c.strikes > 0)
    connection.execute(update(batches).where(struck).values(strikes=batches.c.strikes - 1))
    return [claim.batch_id] if _change(connection, claim, waiting()) else []


def strike(
    connection: Connection, claim: Claim, max_attempts: int, *, if_expired: bool = False
) -> list[int]:
    """End a failed claim: try again, split the batch, or fail its only row.

    Call it under `lock_job`. Returns the batches to publish.
    """
    query = select(batches.c.strikes).where(_is_held(claim))
    # Rescue never waits for the holder, who may be frozen in the middle of its transaction.
    query = query.with_for_update(key_share=True, skip_locked=if_expired)
    strikes = connection.scalar(query.where(batches.c.lease_until < now()) if if_expired else query)
    if strikes is None:
        return []
    positions = range(claim.first_position, claim.last_position + 1)
    if strikes < (_STRIKES_TO_SPLIT if len(positions) > 1 else max_attempts):
        _change(connection, claim, waiting())
        return [claim.batch_id]
    if len(positions) == 1:
        close_with_error(connection, _is_held(claim), RowError.SCORING_FAILED)
        return []
    _change(connection, claim, closed())
    starts = positions[:: -(-len(positions) // _PARTS_OF_A_SPLIT)]
    # The parts are suspects already: their first failure splits them again.
    return add_batches(connection, claim.job_number, starts, positions[-1], _STRIKES_TO_SPLIT - 1)


def next_unclaimed(
    connection: Connection, job_number: int, passing_over: Collection[int]
) -> Unclaimed | None:
    query = select(batches.c.id, batches.c.strikes).where(
        batches.c.job_number == job_number,
        batches.c.state == BatchState.WAITING,
        batches.c.id.not_in(passing_over),
    )
    row = connection.execute(query.order_by(batches.c.id).limit(1)).first()
    return Unclaimed(*row) if row else None


def expired_claims(connection: Connection) -> list[Claim]:
    return _claims_where(connection, batches.c.lease_until < now())


def claims_of_job(connection: Connection, job_number: int) -> list[Claim]:
    return _claims_where(connection, batches.c.job_number == job_number)


def _claims_where(connection: Connection, condition: ColumnElement[bool]) -> list[Claim]:
    query = select(*_CLAIM_COLUMNS).where(_IS_RUNNING, condition)
    return [Claim(*row) for row in connection.execute(query)]


def _is_held(claim: Claim) -> ColumnElement[bool]:
    return (batches.c.id == claim.batch_id) & (batches.c.attempt == claim.attempt) & _IS_RUNNING


def _change(connection: Connection, claim: Claim, values: dict[str, Any]) -> bool:
    return connection.execute(update(batches).where(_is_held(claim)).values(values)).rowcount == 1
