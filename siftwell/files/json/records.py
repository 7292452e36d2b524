"""JSON Lines, a JSON array, or an API's answer with the array inside it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from siftwell.errors import InputError
from siftwell.files.cells import NumberedRow, cell_text, tables_of
from siftwell.files.column_choice import ColumnChoice
from siftwell.files.columns import check_width, spelling
from siftwell.files.json.scanner import TOO_DEEP, JsonScanner
from siftwell.files.limits import HEAD_ROWS, MAX_JSON_VALUE_CHARACTERS, MAX_NESTING

Record = dict[str, Any]

_START = re.compile(rb'\s*(?:\{\s*["}]|\[\s*(?:[{"]|\]\s*$))')
_LOOSE_START = re.compile(rb'\s*(?:[{\[]|.{0,200}?\{\s*")', re.DOTALL)
# Besides any with "review" in it, the keys under which APIs list their reviews.
_LISTS = {"data", "edges", "entry", "features", "items", "records", "result", "results", "rows"}
_CONTAINERS = {dict, list}
_DEEPEST_PAGE = 4
_FEWEST_SAMPLED, _MOST_SAMPLED = 5_000, 100_000


def looks_like_json(head: bytes, said_to_be_json: bool) -> bool:
    """Broken JSON should be refused as JSON, but a CSV file called .json is still CSV."""
    return bool(_START.match(head) or (said_to_be_json and _LOOSE_START.match(head)))


def read_json(chunks: Iterable[bytes], choice: ColumnChoice) -> Iterator[pa.Table]:
    scanner = JsonScanner(chunks)
    records = _records(scanner, choice)
    sample = _sample(records, scanner, choice)
    if not sample:
        return
    keys = _keys(sample)
    chosen = {name: keys[at] for name, at in choice.choose(keys).items()}
    yield from tables_of(list(chosen), _rows(chain(sample, records), chosen, choice))


def _sample(records: Iterator[Record], scanner: JsonScanner, choice: ColumnChoice) -> list[Record]:
    """The first records, which stand in for a header. Ratings without text may come first."""
    sample = []
    for record in islice(records, _MOST_SAMPLED):
        sample.append(record)
        enough = len(sample) >= _FEWEST_SAMPLED and choice.sureness(list(record))
        if enough or scanner.consumed > MAX_JSON_VALUE_CHARACTERS:
            break
    return sample


def _keys(sample: list[Record]) -> list[str]:
    has_value: dict[str, bool] = {}
    for record in sample:
        has_value |= {k: v is not None for k, v in record.items() if not has_value.get(k)}
        check_width(len(has_value))
    # A key that is null here and an object there is only the parent of its fields.
    parents = {key.partition(".")[0] for key in has_value if "." in key}
    return _one_spelling_each(
        [k for k, has in has_value.items() if has or k not in parents], sample
    )


def _one_spelling_each(names: list[str], sample: list[Record]) -> list[str]:
    """`Text` in some records and `text` in others is one column, unless a record has both."""
    first: dict[str, str] = {}
    return [
        name
        for name in names
        if (earlier := first.setdefault(spelling(name), name)) == name
        or any(earlier in record and name in record for record in sample)
    ]


def _rows(
    records: Iterable[Record], keys: dict[str, str], choice: ColumnChoice
) -> Iterator[NumberedRow]:
    lacking: Counter[str] = Counter()
    word_keys = [keys[column.name] for column in choice.columns if column.holds_words]

    def respelled(record: Record, key: str) -> object:
        matches = [value for name, value in record.items() if spelling(name) == spelling(key)]
        lacking[key] += not matches
        return matches[0] if matches else None

    for number, record in enumerate(records, 1):
        for key in word_keys:
            if isinstance(record.get(key), list):
                raise InputError(
                    f"in record {number:,}, {key!r} is a list; save one object for each review, "
                    "with its text as a string"
                )
        values = (record[key] if key in record else respelled(record, key) for key in keys.values())
        yield number, list(map(cell_text, values))
    for key, count in (+lacking).items():
        choice.notify(f"{count:,} record(s) have no {key!r}")


def _records(scanner: JsonScanner, choice: ColumnChoice) -> Iterator[Record]:
    may_be_pages = True
    for value in scanner.values():
        page = _page(value, choice) if may_be_pages else None
        # The first record that has a sure name for its text settles it, which saves much looking.
        if may_be_pages and page is None and isinstance(value, dict):
            may_be_pages = _sureness(value, choice) < 2
        for item in [value] if page is None else page:
            if isinstance(item, dict):
                yield _flattened(item)
            elif isinstance(item, str | None):
                yield {"text": item}
            else:
                raise InputError(
                    f"the value that ends on line {scanner.line():,} is not a review; "
                    'write each as an object, such as {"text": "..."}'
                )


def _page(value: object, choice: ColumnChoice, rival: int = 0, depth: int = 0) -> list[Any] | None:
    """The reviews in an answer such as {"message": "ok", "reviews": [...]}; None if it is none.

    They must look more like reviews than whatever holds them, which is their `rival`.
    """
    if not isinstance(value, dict) or depth > _DEEPEST_PAGE:
        return None
    rival = max(rival, _sureness(value, choice))
    pages = []
    for key, inner in value.items():
        if not isinstance(inner, list):
            pages.append(_page(inner, choice, rival, depth + 1))
        elif "review" in spelling(key) or spelling(key) in _LISTS or (len(value), depth) == (1, 0):
            items = [_flattened(item) for item in inner[:HEAD_ROWS] if isinstance(item, dict)]
            surest = max((_sureness(item, choice) for item in items), default=0)
            surely_the_list = spelling(key) == "reviews" or (len(value), depth) == (1, 0)
            if surest > rival or (surely_the_list and rival < 2):
                pages.append(inner)
    found = [page for page in pages if page is not None]
    if sum(map(bool, found)) > 1:
        raise InputError("holds several lists of reviews; save the one you want as a JSON array")
    return max(found, key=len, default=None)


def _sureness(record: Record, choice: ColumnChoice) -> int:
    return choice.sureness([key for key, value in record.items() if isinstance(value, str | None)])


def _flattened(record: Record, depth: int = 1) -> Record:
    """Nested fields get dotted names, such as `attributes.body`."""
    if depth > MAX_NESTING:
        raise InputError(TOO_DEEP)
    if _CONTAINERS.isdisjoint(map(type, record.values())):
        return record
    flat: Record = {}
    for key, value in record.items():
        # Google Play's API puts the review first in a list, and the developer's reply after it.
        if key == "comments" and isinstance(value, list) and value and isinstance(value[0], dict):
            value = value[0]
        if isinstance(value, dict):
            flat |= {f"{key}.{name}": inner for name, inner in _flattened(value, depth + 1).items()}
        else:
            flat[key] = value
    return flat
