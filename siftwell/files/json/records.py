"""JSON Lines, a JSON array, or an API's answer with the array inside it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import pyarrow as pa

from siftwell.errors import InputError
from siftwell.files.cells import NumberedRow, cell_text, tables_of
from siftwell.files.columns.choice import ColumnChoice
from siftwell.files.columns.names import check_width, find_column, matches, rank_of, spelling
from siftwell.files.columns.parts import may_be_part
from siftwell.files.json.nesting import Record, flattened, guess_path, parse_path, values_at
from siftwell.files.json.scanner import JsonScanner
from siftwell.files.limits import BLOCK_BYTES, HEAD_ROWS, MAX_COLUMNS, MAX_JSON_VALUE_CHARACTERS

_START = re.compile(rb'\s*(?:\{\s*["}]|\[\s*(?:[{"]|\]\s*$))')
_LOOSE_START = re.compile(rb'\s*(?:[{\[]|.{0,200}?\{\s*")', re.DOTALL)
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
    if following := list(islice(records, 1)):
        # An id that was asked for by name may first appear anywhere.
        given = [each for each in choice.columns if each.given and not each.required]
        keys += [each.given or "" for each in given if not matches(each, keys)]
    yield from _Reader(keys, choice).tables(chain(sample, following, records))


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


class _Reader:
    """Reads the chosen keys, and chooses again when a key that matters first appears late."""

    def __init__(self, keys: list[str], choice: ColumnChoice) -> None:
        self._keys, self._choice = keys, choice
        self._seen = set(keys)
        self._lacking: Counter[str] = Counter()
        self._count = 0
        self._pending: list[Record] = []

    def tables(self, records: Iterator[Record]) -> Iterator[pa.Table]:
        while self._pending or not self._count:
            chosen = {name: self._keys[at] for name, at in self._choice.choose(self._keys).items()}
            pending, self._pending = self._pending, []
            yield from tables_of(list(chosen), self._rows(chain(pending, records), chosen))
        for column in self._choice.columns:
            if column.given and self._lacking[column.given] == self._count:
                find_column(column, [key for key in self._keys if key != column.given])
        for key, count in (+self._lacking).items():
            self._choice.notify(f"{count:,} record(s) have no {key!r}")

    def _rows(self, records: Iterable[Record], chosen: dict[str, str]) -> Iterator[NumberedRow]:
        word_keys = [key for name, key in chosen.items() if self._choice.holding_words(name)]
        keys, seen = list(chosen.values()), self._seen
        for record in records:
            if not seen.issuperset(record) and self._adds_a_column(record, keys):
                self._pending = [record]
                return
            self._count += 1
            for key in word_keys:
                if isinstance(record.get(key), list):
                    raise InputError(
                        f"in record {self._count:,}, {key!r} is a list; if it holds the reviews, "
                        "name it with --records, or else save each text as a string"
                    )
            values = (record[k] if k in record else self._respelled(record, k) for k in keys)
            yield self._count, list(map(cell_text, values))

    def _respelled(self, record: Record, key: str) -> object:
        found = [value for name, value in record.items() if spelling(name) == spelling(key)]
        self._lacking[key] += not found
        return found[0] if found else None

    def _adds_a_column(self, record: Record, read: list[str]) -> bool:
        """Whether to choose again. Earlier records stay as they were read, so no column moves."""
        new = [key for key in record if key not in self._seen and record[key] is not None]
        if len(self._seen) < MAX_COLUMNS:
            self._seen.update(new)
        columns = self._choice.columns
        late = [
            key
            for key in new
            if (may_be_part(key) or any(rank_of(column, key) for column in columns))
            and spelling(key) not in map(spelling, self._keys)
        ]
        if not late:
            return False
        keys = self._keys + late
        try:
            trial = replace(self._choice, notify=lambda _: None).choose(keys)
        except InputError:
            trial = {}
        adds = {keys[at] for at in trial.values()} > set(read)
        for key in late:
            if adds or not may_be_part(key):
                outcome = "" if adds else ", which is not read; an option can name it"
                self._choice.notify(
                    f"record {self._count + 1:,} is the first with {key!r}{outcome}"
                )
        if adds:
            self._keys = keys
        return adds


def _records(scanner: JsonScanner, choice: ColumnChoice) -> Iterator[Record]:
    values, first = scanner.values(), []
    for value in islice(values, HEAD_ROWS):
        first.append(value)
        if scanner.consumed > BLOCK_BYTES:
            break
    given = choice.options.records
    path = guess_path(first, choice) if given is None else parse_path(given)
    if path and given is None:
        choice.notify("read the records of a nested list; --records names another")
    found = missed = 0
    for value in chain(first, values):
        pages = list(values_at(value, path)) if path else [[value]]
        if not pages and given is None and _is_review(value, choice):
            pages = [[value]]
        found, missed = found + bool(pages), missed + (not pages)
        for item in chain.from_iterable(pages):
            if isinstance(item, dict):
                yield flattened(item, choice)
            elif isinstance(item, str | None):
                yield {"text": item}
            else:
                raise InputError(
                    f"a value that ends by line {scanner.line():,} is not a review; "
                    'write each as an object, such as {"text": "..."}'
                )
    if missed and not found:
        raise InputError(f"has no list or object at {given!r}; check --records")
    if missed:
        choice.notify(f"{missed:,} value(s) have no such list")


def _is_review(value: object, choice: ColumnChoice) -> bool:
    return isinstance(value, dict) and choice.sureness(list(flattened(value, choice))) >= 2
