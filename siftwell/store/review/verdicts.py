"""People's verdicts. They stand beside the scores and never change one."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import (
    Connection,
    Row,
    Text,
    bindparam,
    cast,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)

from siftwell.store.access.reach import Reach
from siftwell.store.clock import database_time
from siftwell.store.dialects import is_among
from siftwell.store.review.models import ASPECT_PREFIX
from siftwell.store.review.removal import MAY_RETURN, close_unasked
from siftwell.store.review.selection import Selection, item_conditions
from siftwell.store.review.tables import (
    IS_WAITING,
    Closed,
    item_key,
    review_entries,
    review_holds,
    review_items,
    review_models,
    verdicts,
)
from siftwell.store.transfer import select_table, unpack_json

_items = review_items.c

ASPECTS_TEXT = cast(verdicts.c.aspects, Text).label("aspects")


@dataclass(frozen=True)
class Verdict:
    """One reviewer's answer, given for the review with that source and id."""

    item: int
    verdict: str
    note: str | None
    reviewer: str
    source: str | None = None
    given_id: str | None = None
    _: KW_ONLY
    aspects: Mapping[str, str] | None = None
    judged_at: datetime | None = None  # None, in a new verdict, means now.
    imported_by: str | None = None
    file_digest: str | None = None
    is_erased: bool | None = None
    id: int = 0

    @property
    def says(self) -> tuple[str, frozenset[tuple[str, str]]]:
        return self.verdict, frozenset((self.aspects or {}).items())


def lock_items(
    connection: Connection, items: Collection[int], reach: Reach
) -> dict[int, Row[*tuple[Any, ...]]]:
    """Those in reach, with their `model` and the source that they were `exported_for`."""
    exported_for = select(review_holds.c.source).where(review_holds.c.id == _items.hold_id)
    query = (
        select(_items.item, _items.model, exported_for.label("exported_for"))
        .where(is_among(connection, _items.item, items))
        .where(*item_conditions(connection, Selection(reach=reach)))
    )
    # In order of key, as workers lock them.
    locking = query.order_by(_items.item).with_for_update(key_share=True, of=review_items)
    return {row.item: row for row in connection.execute(locking)}


def histories(connection: Connection, items: Collection[int]) -> dict[int, list[Verdict]]:
    """Each item's answers, in the order in which they were stored."""
    columns = (verdicts.c[field.name] for field in fields(Verdict))
    query = select(*columns).where(is_among(connection, verdicts.c.item, items))
    found = defaultdict(list)
    for row in connection.execute(query.order_by(verdicts.c.id)):
        found[row.item].append(Verdict(**row._asdict()))
    return found


def add_verdicts(connection: Connection, given: Sequence[Verdict]) -> None:
    moment = database_time(connection)
    rows = [vars(each) | {"judged_at": each.judged_at or moment} for each in given]
    for row in rows:
        del row["id"]
    connection.execute(insert(verdicts), rows)


def withdraw(connection: Connection, ids: Collection[int]) -> None:
    connection.execute(delete(verdicts).where(is_among(connection, verdicts.c.id, ids)))


def point_items(connection: Connection, pointers: Sequence[tuple[int, int | None, bool]]) -> None:
    """Give each item the verdict that counts, and free it. One that waits on gets the full time."""
    moment = database_time(connection)
    rows = [
        {
            "key": item,
            "verdict_id": verdict_id,
            "hold_id": None,
            "closed_as": None if waits else Closed.JUDGED.value,
            "renewed_at": moment if waits else None,
        }
        for item, verdict_id, waits in pointers
    ]
    connection.execute(update(review_items).where(_items.item == bindparam("key")), rows)
    if waiting := [item for item, _, waits in pointers if waits]:
        left = is_among(connection, review_entries.c.item, waiting) & MAY_RETURN
        connection.execute(update(review_entries).where(left).values(has_left=None))
        close_unasked(connection, waiting, Closed.DISMISSED)


def question_with_verdicts(connection: Connection, model: str) -> int | None:
    """None when no review of this model can have a verdict."""
    query = select(review_models.c.question).where(review_models.c.model == model)
    question: int | None = connection.scalar(query.where(exists().select_from(verdicts)))
    return question


def verdicts_on(connection: Connection, question: int, text_hashes: pa.Array) -> pa.Table:
    """For each text, the `verdict` that counts and its `aspects` as JSON, or nulls."""
    items = pa.array(item_key(np.asarray(text_hashes), question))
    counts = select(_items.verdict_id).where(_items.item == verdicts.c.item).scalar_subquery()
    query = select(*verdicts.c["item", "verdict"], ASPECTS_TEXT).where(verdicts.c.id == counts)
    # Reading a few verdicts whole is quicker than looking each text up.
    if (connection.scalar(select(func.max(verdicts.c.id))) or 0) > len(items):
        query = query.where(is_among(connection, verdicts.c.item, items.to_pylist()))
    found = select_table(connection, query)
    return found.take(pc.index_in(items, found["item"]))


def final_fields(outputs: Iterable[pa.Field]) -> list[pa.Field]:
    """The result columns in which a verdict goes before the model's view."""
    aspects = (each.name for each in outputs if each.name.startswith(ASPECT_PREFIX))
    return [pa.field(f"final_{name}", pa.string()) for name in ("label", *aspects)]


def final_columns(results: Mapping[str, pa.Array], judged: pa.Table | None) -> dict[str, pa.Array]:
    """Those columns, from a model's and from each row's `verdict` and `aspects`, if any has one."""
    aspects = [name for name in results if name.startswith(ASPECT_PREFIX)]
    if judged is None:
        return {f"final_{name}": results[name] for name in ("label", *aspects)}
    said = {"label": judged["verdict"]}
    if aspects:
        schema = pa.schema((name.removeprefix(ASPECT_PREFIX), pa.string()) for name in aspects)
        said.update(zip(aspects, unpack_json(judged["aspects"], schema), strict=True))
    is_scored = results["error"].is_null()
    return {
        f"final_{name}": pc.if_else(is_scored, pc.coalesce(said[name], results[name]), None)
        for name in said
    }


def judged_items(
    connection: Connection,
    selection: Selection,
    count: int,
    *,
    after: int | None = None,
    before: int | None = None,
    item: int | None = None,
) -> list[Row[*tuple[Any, ...]]]:
    """`item`, `model`, `verdict_id` and `waits`: on from `after`, or else newest first."""
    query = select(*_items["item", "model", "verdict_id"], IS_WAITING.label("waits"))
    query = query.where(_items.verdict_id > (after or 0), *item_conditions(connection, selection))
    if before is not None:
        query = query.where(_items.verdict_id < before)
    if item is not None:
        query = query.where(_items.item == item)
    order = _items.verdict_id.desc() if after is None else _items.verdict_id
    return list(connection.execute(query.order_by(order).limit(count)))
