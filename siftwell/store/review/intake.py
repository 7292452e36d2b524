"""Putting rows in the queue, in the transaction that stores their scores, and ranking them.

Rows are matched by scalar look-ups on whole keys, not by joins, for the reason given in `in_range`.
"""

from collections.abc import Callable
from hashlib import sha256
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    ColumnElement,
    Connection,
    Double,
    FromClause,
    Insert,
    Row,
    Table,
    Text,
    bindparam,
    case,
    cast,
    false,
    func,
    literal_column,
    select,
    true,
)

from siftwell.store.access.reach import Reach
from siftwell.store.clock import now
from siftwell.store.dialects import built_once, hold_lock, is_among, upsert
from siftwell.store.jobs.input_rows import in_range, is_row
from siftwell.store.jobs.tables import JobState, jobs, reviews, scores
from siftwell.store.review.models import add_model, kind_of, side_of, side_of_stars
from siftwell.store.review.tables import (
    AUDIT,
    CORRECTION,
    IS_ASKING,
    RATING_CONFLICT,
    item_key,
    of_entry,
    rank_of,
    review_entries,
    review_items,
    review_models,
)
from siftwell.store.sources.tables import source_reviews

# Shared by whoever adds entries, and held alone to delete the items that have none.
ITEMS_LOCK = "items"

_LOTS = 2**24
# Where the label and the stars are opposite, one of the two is wrong.
_EVEN_CHANCE = 0.5
# Orders the rows that have no opposite, such as neutral ones, and breaks ties among the rest.
_WEIGHT_OF_DOUBT = 0.001

_JOB, _FIRST, _LAST, _QUESTION, _TURN, _AUDIT_LOTS = (
    bindparam(f"the_{name}", type_=BigInteger)
    for name in ("job", "first", "last", "question", "turn", "audit_lots")
)
_SOURCE, _MODEL = (bindparam(f"the_{name}", type_=Text) for name in ("source", "model"))
_HAS_SIDES = bindparam("has_sides", type_=Boolean)

_ASKER = (
    select(*jobs.c["source", "model", "state"], *review_models.c["labels", "question"])
    .outerjoin(review_models, review_models.c.model == jobs.c.model)
    .where(jobs.c.number == bindparam("number"))
)


_Choice = Callable[[Table], ColumnElement[bool]]


def queue_reviews(
    connection: Connection, job_number: int, first: int, last: int, audit_share: float
) -> None:
    """Queue a range's flagged rows, those against their own stars, and a share of the rest.

    Nothing is queued while the job loads, since it may yet be taken back: acceptance does that.
    """
    if (job := read_asker(connection, job_number)).state != JobState.LOADING:
        values = _values(job, job_number, audit_share) | {_FIRST.key: first, _LAST.key: last}
        _queue(connection, _for_a_range(connection), values)


def queue_again(connection: Connection, asker: int, job_number: int, positions: list[int]) -> None:
    """Queue the rows of an earlier job, perhaps pruned, that the job `asker` has made current."""

    def chosen(table: Table) -> ColumnElement[bool]:
        return (table.c.job_number == _JOB) & is_among(connection, table.c.position, positions)

    statements = _adding_entries(connection, chosen), _adding_items(connection, chosen)
    _queue(connection, statements, _values(read_asker(connection, asker), job_number, 0))


def _values(job: Row[*tuple[Any, ...]], job_number: int, audit_share: float) -> dict[str, Any]:
    return {
        _JOB.key: job_number,
        _SOURCE.key: job.source,
        _MODEL.key: job.model,
        _QUESTION.key: job.question,
        # Each model draws its own sample: the next one may be trained on this one's verdicts.
        _TURN.key: int.from_bytes(sha256(job.model.encode()).digest()[:3]),
        _AUDIT_LOTS.key: round(audit_share * _LOTS),
        _HAS_SIDES.key: kind_of(job.labels) != "label",
    }


def _queue(
    connection: Connection, statements: tuple[Insert, Insert], values: dict[str, Any]
) -> None:
    entries, items = statements
    if connection.execute(entries, values, execution_options={"preserve_rowcount": True}).rowcount:
        hold_lock(connection, ITEMS_LOCK, shared=True)
        connection.execute(items, values)


def read_asker(connection: Connection, job_number: int) -> Row[*tuple[Any, ...]]:
    """A job's `source`, `model` and `state`, with that model's `labels` and `question`."""
    job = connection.execute(_ASKER, {"number": job_number}).one()
    if job.question is None:
        add_model(connection, job.model)
        job = connection.execute(_ASKER, {"number": job_number}).one()
    return job


def queue_correction(
    connection: Connection, review_key: int, reach: Reach
) -> tuple[int, str, str | None] | None:
    """Give a current review an item to take a verdict. Returns it, the source and the id."""
    current = source_reviews.c
    review = connection.execute(
        select(
            *current["item", "source", "model", "review_key"],
            *scores.c["job_number", "position", "label", "confidence"],
            reviews.c.given_id,
        )
        .join_from(source_reviews, reviews, is_row(reviews, current.stored_row))
        .join(scores, is_row(scores, current.stored_row))
        .where(current.review_key == review_key, current.item.is_not(None))
        .where(reviews.c.text.is_not(None), reach.over_sources(current.source))
    ).first()
    if review is None:
        return None
    entry = review._asdict() | {"reason": CORRECTION}
    item = {name: entry[name] for name in ("item", "reason", "model", "label", "confidence")}
    item |= {"chance": _EVEN_CHANCE, "rank": -_EVEN_CHANCE, "queued_at": now()}
    hold_lock(connection, ITEMS_LOCK, shared=True)
    for table, values in ((review_items, item), (review_entries, entry)):
        connection.execute(upsert(connection, table).values(values).on_conflict_do_nothing())
    return review.item, review.source, review.given_id


@built_once
def _for_a_range(connection: Connection) -> tuple[Insert, Insert]:
    return _adding_entries(connection, _in_batch), _adding_items(connection, _in_batch)


def _adding_entries(connection: Connection, chosen: _Choice) -> Insert:
    lot = (reviews.c.text_hash.bitwise_and(_LOTS - 1) + _TURN) % _LOTS
    is_picked = lot < _AUDIT_LOTS
    item = item_key(reviews.c.text_hash, _QUESTION)
    # A review that left the queue stays out while it has the same text.
    earlier = review_entries.alias("earlier").c
    has_left = (
        select(earlier.has_left)
        # The sum keeps the planner from the index of items, where a common text has thousands.
        .where(
            earlier.review_key == reviews.c.review_key, earlier.item + 0 == item, earlier.has_left
        )
        .correlate(reviews)
        .limit(1)
        .scalar_subquery()
    )
    # An audit goes before a conflict, or the sample would lack the rows likeliest to be wrong.
    reason = case((is_picked, AUDIT), else_=RATING_CONFLICT)
    columns: dict[str, Any] = {
        **{name: scores.c[name] for name in ("job_number", "position", "label", "confidence")},
        **{name: _of_review(reviews.c[name], scores) for name in ("given_id", "review_key")},
        "item": _of_review(item, scores),
        "has_left": case((_SOURCE.is_not(None), _of_review(has_left, scores))),
        "reason": func.coalesce(scores.c.review_reason, _of_review(reason, scores)),
        "source": _SOURCE,
        "model": _MODEL,
    }
    # A CASE, so that only the rows that may be asked about are looked up.
    has_text = reviews.c.text.is_not(None)
    candidates = select(reviews.c.position).where(
        chosen(reviews), is_picked | reviews.c.stars.is_not(None)
    )
    is_wanted = has_text & (is_picked | (_HAS_SIDES & _is_against(scores.c.label)))
    is_asked = case(
        (scores.c.needs_review, _of_review(has_text, scores)),
        (
            scores.c.error.is_(None) & scores.c.position.in_(candidates),
            _of_review(is_wanted, scores),
        ),
        else_=false(),
    )
    rows = select(*columns.values()).where(chosen(scores), is_asked)
    adding = upsert(connection, review_entries).from_select(list(columns), rows)
    return adding.on_conflict_do_nothing()


def _adding_items(connection: Connection, chosen: _Choice) -> Insert:
    """Adds the items that are new. Those with no verdict get this model's view, and its place."""
    items, wanted = review_items.c, _wanted_entries(chosen).c
    is_audit = wanted.reason == AUDIT
    columns: dict[str, Any] = {
        **{name: wanted[name] for name in ("item", "reason", "model", "chance", "copies")},
        **{name: case((~is_audit, wanted[name])) for name in ("label", "confidence")},
        "rank": rank_of(wanted.reason, wanted.chance, wanted.copies),
        "queued_at": now(),
    }
    # In order of key, so that two workers with the same texts cannot deadlock.
    rows = select(*columns.values()).where(wanted.copy == 1).order_by(wanted.item)
    adding = upsert(connection, review_items).from_select(list(columns), rows)
    new, is_same_model = adding.excluded, items.model == adding.excluded.model
    stays = is_same_model & (new.reason == AUDIT)
    view = {
        name: case((stays, items[name]), else_=new[name])
        for name in ("reason", "model", "label", "confidence", "chance")
    }
    copies = items.copies + new.copies
    changes = view | {
        "copies": copies,
        "rank": rank_of(view["reason"], view["chance"], copies),
        "highlights": case((is_same_model, items.highlights)),
        "renewed_at": case((items.closed_as.is_(None), items.renewed_at), else_=now()),
        "closed_as": None,
    }
    return adding.on_conflict_do_update(
        index_elements=[items.item], set_=changes, where=items.verdict_id.is_(None)
    )


def _wanted_entries(chosen: _Choice) -> FromClause:
    """The batch's entries, but for those of judged items, which are neither locked nor written."""
    items, entries = review_items.c, review_entries.c
    is_unjudged = select(items.verdict_id.is_(None)).where(items.item == entries.item)
    chance = case((entries.reason == AUDIT, _audit_chance(entries.item)), else_=_opposite_chance())
    return (
        select(
            review_entries,
            chance.label("chance"),
            func.count().over(partition_by=entries.item).label("copies"),
            func.row_number()
            .over(partition_by=entries.item, order_by=entries.position)
            .label("copy"),
        )
        .where(chosen(review_entries), IS_ASKING)
        .where(func.coalesce(is_unjudged.correlate(review_entries).scalar_subquery(), true()))
        .subquery()
    )


def _opposite_chance() -> ColumnElement[float]:
    """That an entry's true label is the opposite of the model's. With no sides, any other label."""
    entries, outputs = review_entries.c, scores.c.outputs
    blame, praise = (
        func.coalesce(plain, outputs[f"p_{one}"].as_float() + outputs[f"p_{other}"].as_float())
        for plain, one, other in ((scores.c.p_negative, 1, 2), (scores.c.p_positive, 4, 5))
    )
    side = side_of(scores.c.label)
    lesser = case((blame < praise, blame), else_=praise)
    by_model = case(
        (scores.c.label.is_(None), lesser), (side > 0, blame), (side < 0, praise), else_=0
    )
    doubt = 1 - entries.confidence
    chance = case(
        (~_HAS_SIDES, doubt),
        (of_entry(_is_against(entries.label)), _EVEN_CHANCE),
        else_=of_entry(by_model, scores),
    )
    return func.coalesce(chance + _WEIGHT_OF_DOUBT * doubt, 0)


def _audit_chance(item: ColumnElement[int]) -> ColumnElement[float]:
    """A place among the flagged rows that owes nothing to the audit's own confidence.

    So whatever part of the queue gets answered holds a fair sample of the accepted rows. The cube
    thins them towards the front, as the flagged rows thin out.
    """
    lot = cast(item.bitwise_rshift(literal_column("32")).bitwise_and(_LOTS - 1), Double) / _LOTS
    return _EVEN_CHANCE * lot * lot * lot


def _is_against(label: ColumnElement[str]) -> ColumnElement[bool]:
    """Whether a label is the opposite of its review's stars."""
    return side_of(label) * side_of_stars(reviews.c.stars) < 0


def _in_batch(table: Table) -> ColumnElement[bool]:
    return in_range(table, _JOB, _FIRST, _LAST)


def _of_review(value: ColumnElement[Any], row: FromClause) -> ColumnElement[Any]:
    same_row = (reviews.c.job_number == _JOB) & (reviews.c.position == row.c.position)
    return select(value).where(same_row).correlate(row).scalar_subquery()
