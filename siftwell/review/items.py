"""What the page, the sheets and Label Studio agree on: an item's id, and what an answer may be."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from siftwell.errors import InputError
from siftwell.records import storable
from siftwell.store.database import Database
from siftwell.store.review.intake import EXTRA_VERDICTS
from siftwell.store.review.selection import verdict_choices

MAX_NOTE_CHARACTERS = 10_000
MAX_REVIEWER_CHARACTERS = 200

_ITEM_ID = re.compile("item_([0-9a-f]{16})")


def item_id_of(item: int) -> str:
    """Derived from the text, so a sheet from another database cannot land on the wrong items."""
    return f"item_{item % 2**64:016x}"


def item_with_id(item_id: str) -> int | None:
    match = _ITEM_ID.fullmatch(item_id.strip().lower())
    return int.from_bytes(bytes.fromhex(match[1]), signed=True) if match else None


def unknown_item(item_id: str) -> str:
    return f"no item has the id {quoted(item_id)}; it is mistyped, or its review was erased"


def choices_for(database: Database, models: Collection[str] = ()) -> list[str]:
    """The verdicts for items of these models; with none given, of any model that was used."""
    known = database.fetch(verdict_choices)
    listed = (choice for model in known if model in models or not models for choice in known[model])
    labels = dict.fromkeys(choice for choice in listed if choice not in EXTRA_VERDICTS)
    return [*labels, *EXTRA_VERDICTS]


def read_verdict(written: str, choices: Sequence[str]) -> str:
    """The choice meant by ` Positive ` or `Cannot judge`."""
    if written in choices:
        return written
    for choice in choices:
        if spelling_of(choice) == spelling_of(written):
            return choice
    raise InputError(f"the verdict {quoted(written)} is unknown; use {', '.join(choices)}")


def read_note(written: str | None) -> str | None:
    return _remark("note", written, MAX_NOTE_CHARACTERS)


def read_reviewer(written: str | None) -> str | None:
    return _remark("reviewer's name", written, MAX_REVIEWER_CHARACTERS)


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:39] + "…")


def spelling_of(verdict: str) -> str:
    return re.sub(r"[\s-]+", "_", verdict.strip().casefold())


def _remark(what: str, written: str | None, limit: int) -> str | None:
    if written and len(written) > limit:
        raise InputError(f"the {what} has over {limit:,} characters; shorten it")
    return unicodedata.normalize("NFC", storable(written or "")).strip() or None
