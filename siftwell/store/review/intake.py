"""Putting flagged and audited rows in the queue, in the transaction that stores their scores.

Rows are matched by scalar look-ups on whole keys, not by joins, for the reason given in `in_range`.
"""

from collections.abc import Iterable
from hashlib import sha256
from itertools import takewhile
from typing import Any

from sqlalchemy import (
    BigInteger,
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
    false,
    func,
    literal_column,
    null,
    select,
    true,
)

from siftwell.store.clock import now
from siftwell.store.dialects import built_once, hold_lock, upsert
from siftwell.store.jobs.input_rows import in_range
from siftwell.store.jobs.tables import jobs, reviews, scores
from siftwell.store.registry import read_outputs
from siftwell.store.review.tables import (
    AUDIT,
    item_key,
    review_entries,
    review_items,
    review_models,
)

# What a person may answer besides the model's labels.
CANNOT_JUDGE = "cannot_judge"
EXTRA_VERDICTS = ("neutral", "mixed", CANNOT_JUDGE)

# Shared by whoever adds entries, and held alone to delete the items that have none.
ITEMS_LOCK = "items"

_LOTS = 2**24

_JOB, _FIRST, _LAST, _QUESTION, _TURN, _AUDIT_LOTS = (
    bindparam(f"the_{name}", type_=BigInteger)
    for name in ("job", "first", "last", "question", "turn", "audit_lots")
)
_SOURCE, _MODEL = (bindparam(f"the_{name}", type_=Text) for name in ("source", "model"))
_LOWEST_RANK, _RANK_STEP = (bindparam(f"the_{name}", type_=Double) for name in ("lowest", "step"))

_ASKER = (
    select(*jobs.c["source", "model", "threshold"], *review_models.c["labels", "question"])
    .outerjoin(review_models, review_models.c.model == jobs.c.model)
    .where(jobs.c.number == bindparam("number"))
)


def queue_reviews(
    connection: Connection,
    job_number: int,
    first: int,
    last: int,
    audit_share: float,
    asker: int | None = None,
) -> None:
    """Queue the flagged rows in a range of positions, and a share of the accepted ones.

    `asker` is a later job that refers to those rows, whose own job may have been pruned.
    """
    values: dict[str, Any] = {_JOB.key: job_number, _FIRST.key: first, _LAST.key: last}
    job = read_asker(connection, asker or job_number)
    lowest = 1 / len(job.labels)
    values |= {
        _SOURCE.key: job.source,
        _MODEL.key: job.model,
        _QUESTION.key: job.question,
        # Each model draws its own sample: the next one may be trained on this one's verdicts.
        _TURN.key: int.from_bytes(sha256(job.model.encode()).digest()[:3]),
        _AUDIT_LOTS.key: round(audit_share * _LOTS),
        _LOWEST_RANK.key: lowest,
        _RANK_STEP.key: max(job.threshold - lowest, 0) / _LOTS,
    }
    counting = {"preserve_rowcount": True}
    if connection.execute(_adding_entries(connection), values, execution_options=counting).rowcount:
        hold_lock(connection, ITEMS_LOCK, shared=True)
        connection.execute(_adding_items(connection), values)


def read_asker(connection: Connection, job_number: int) -> Row[*tuple[Any, ...]]:
    """A job's `source`, `model` and `threshold`, with that model's `labels` and `question`."""
    job = connection.execute(_ASKER, {"number": job_number}).one()
    if job.question is None:
        _add_model(connection, job.model)
        job = connection.execute(_ASKER, {"number": job_number}).one()
    return job


def _add_model(connection: Connection, model: str) -> None:
    # The labels' probabilities come first; those of an aspect follow the aspect's own column.
    columns = takewhile(lambda name: name.startswith("p_"), read_outputs(connection, model).names)
    labels = [name.removeprefix("p_") for name in columns]
    connection.execute(
        upsert(connection, review_models)
        .values(model=model, labels=labels, question=_question(labels), first_used_at=now())
        .on_conflict_do_nothing()
    )


def _question(labels: Iterable[str]) -> int:
    choices = "\n".join(sorted(set(labels) - set(EXTRA_VERDICTS)))
    return int.from_bytes(sha256(choices.encode()).digest()[:7])


@built_once
def _adding_entries(connection: Connection) -> Insert:
    lot = (reviews.c.text_hash.bitwise_and(_LOTS - 1) + _TURN) % _LOTS
    picked = select(reviews.c.position).where(_in_batch(reviews), lot < _AUDIT_LOTS)
    is_audited = scores.c.error.is_(None) & scores.c.position.in_(picked)
    item = item_key(reviews.c.text_hash, _QUESTION)
    columns: dict[str, Any] = {
        **{name: scores.c[name] for name in ("job_number", "position", "label", "confidence")},
        "item": _of_review(item, scores),
        "given_id": _of_review(reviews.c.given_id, scores),
        "review_key": _of_review(reviews.c.review_key, scores),
        "reason": func.coalesce(scores.c.review_reason, AUDIT),
        "source": _SOURCE,
        "model": _MODEL,
    }
    # A CASE, so that only the rows that are asked about are looked up.
    has_text = _of_review(reviews.c.text.is_not(None), scores)
    is_asked = case((scores.c.needs_review | is_audited, has_text), else_=false())
    rows = select(*columns.values()).where(_in_batch(scores), is_asked)
    adding = upsert(connection, review_entries).from_select(list(columns), rows)
    return adding.on_conflict_do_nothing()


@built_once
def _adding_items(connection: Connection) -> Insert:
    """Adds the items that are new, and gives those that still wait this model's view."""
    wanted = _wanted_entries()
    is_audit = wanted.c.reason == AUDIT
    view: dict[str, Any] = {
        "rank": case((is_audit, _audit_rank(wanted.c.item)), else_=wanted.c.confidence),
        "label": case((~is_audit, wanted.c.label)),
        "confidence": case((~is_audit, wanted.c.confidence)),
        "reason": wanted.c.reason,
        "model": wanted.c.model,
    }
    columns = view | {"item": wanted.c.item, "queued_at": now()}
    # In order of key, so that two workers with the same texts cannot deadlock.
    rows = select(*columns.values()).where(wanted.c.copy == 1).order_by(wanted.c.item)
    adding = upsert(connection, review_items).from_select(list(columns), rows)
    return adding.on_conflict_do_update(
        index_elements=[review_items.c.item],
        set_={**{name: adding.excluded[name] for name in view}, "highlights": null()},
        where=review_items.c.verdict_id.is_(None),
    )


def _wanted_entries() -> FromClause:
    """Entries whose item is missing or out of date. Other items are neither locked nor written."""
    items, entries = review_items.c, review_entries.c
    is_now_flagged = (items.reason == AUDIT) & (entries.reason != AUDIT)
    is_outdated = (
        select(items.verdict_id.is_(None) & ((items.model != _MODEL) | is_now_flagged))
        .where(items.item == entries.item)
        .correlate(review_entries)
        .scalar_subquery()
    )
    copy = func.row_number().over(partition_by=entries.item, order_by=entries.position)
    return (
        select(review_entries, copy.label("copy"))
        .where(_in_batch(review_entries), func.coalesce(is_outdated, true()))
        .subquery()
    )


def _audit_rank(item: ColumnElement[int]) -> ColumnElement[float]:
    """A place among the flagged rows that owes nothing to the audit's own confidence.

    So whatever part of the queue gets answered holds a fair sample of the accepted rows.
    """
    lot = item.bitwise_rshift(literal_column("32")).bitwise_and(_LOTS - 1)
    return _LOWEST_RANK + _RANK_STEP * lot


def _in_batch(table: Table) -> ColumnElement[bool]:
    return in_range(table, _JOB, _FIRST, _LAST)


def _of_review(value: ColumnElement[Any], row: FromClause) -> ColumnElement[Any]:
    same_row = (reviews.c.job_number == _JOB) & (reviews.c.position == row.c.position)
    return select(value).where(same_row).correlate(row).scalar_subquery()
