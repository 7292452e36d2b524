"""Verdicts as labelled reviews, in the columns that `train` and `evaluate` read."""

from collections.abc import Iterator

import pyarrow as pa

from siftwell.review.items import item_id_of
from siftwell.store.database import Database
from siftwell.store.review.selection import EVERYTHING, Selection
from siftwell.store.review.verdicts import judged_page

LABELLED = pa.schema(
    (name, pa.string()) for name in ("item_id", "text", "label", "note", "reviewer", "judged_at")
)

_PAGE_ROWS = 5_000


def labelled_reviews(database: Database, selection: Selection = EVERYTHING) -> Iterator[pa.Table]:
    """Each judged text once, with the verdict that counts as its `label`, oldest first."""
    after = 0
    while page := database.fetch(judged_page, selection, after, _PAGE_ROWS):
        after = page[-1][0]
        rows = [
            (
                item_id_of(each.item),
                text,
                each.verdict,
                each.note,
                each.reviewer,
                each.judged_at and each.judged_at.isoformat(timespec="seconds"),
            )
            for _, text, each in page
        ]
        yield pa.table([list(column) for column in zip(*rows, strict=True)], schema=LABELLED)
