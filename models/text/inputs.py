"""What callers hand to a scorer, as Arrow strings."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from siftwell.errors import InputError
from siftwell.records import MAX_TEXT_CHARACTERS, string_array

# Any iterable of strings, such as a list, an Arrow array or a pandas column.
Texts = Iterable[Any]

_ROW_OVERHEAD = 40


def as_texts(texts: Texts) -> pa.Array:
    """A missing text, be it None or NaN, is empty. A number is read as it is written."""
    return _validated(_whole(_as_strings(texts, "texts")), "texts")


def are_too_long(texts: pa.Array) -> NDArray[np.bool_]:
    # Bytes cost nothing to count, and are never fewer than characters.
    if not (suspects := np.asarray(pc.binary_length(texts)) > MAX_TEXT_CHARACTERS).any():
        return suspects
    return np.asarray(pc.utf8_length(texts)) > MAX_TEXT_CHARACTERS


def as_ids(ids: Texts | None, rows: int) -> pa.Array:
    numbers = pa.array(np.arange(1, rows + 1)).cast(pa.string())
    if ids is None:
        return numbers
    given = _validated(_as_strings(ids, "ids"), "ids")
    if len(given) != rows:
        raise InputError(f"There are {len(given)} ids for {rows} texts. Give one for each.")
    return pc.coalesce(given.cast(pa.string()), numbers)


def slices_by_volume(texts: Texts, most_bytes: int) -> Iterator[pa.Array]:
    """At least one slice, so that no texts still give a table."""
    strings = _as_strings(texts, "texts")
    sizes = np.asarray(pc.binary_length(strings).fill_null(0)) + _ROW_OVERHEAD
    slots = (sizes.cumsum() - sizes) // most_bytes
    for start, end in pairwise([0, *np.flatnonzero(np.diff(slots)) + 1, len(strings)]):
        yield _whole(strings[start:end])


def _as_strings(values: Texts, name: str) -> pa.Array:
    is_one_thing = isinstance(values, str | bytes | dict) or not isinstance(values, Iterable)
    if is_one_thing or hasattr(values, "columns"):
        raise InputError(f"The {name} are one {type(values).__name__}. Give a list of strings.")
    if isinstance(values, pa.Array | pa.ChunkedArray):
        if values.type in (pa.string(), pa.large_string()):
            return values
        values = values.to_pylist()
    values = list(values)
    if set(map(type, values)) != {str}:
        values = [_as_string(value, name) for value in values]
    return string_array(values)


def _whole(strings: pa.Array | pa.ChunkedArray) -> pa.Array:
    strings = strings.cast(pa.large_string())
    if isinstance(strings, pa.ChunkedArray):
        strings = strings.combine_chunks()
    return strings.fill_null("") if strings.null_count else strings


def _validated(strings: pa.Array, name: str) -> pa.Array:
    """Arrow lets broken UTF-8 in from a file, and the scanner would read past its end."""
    try:
        strings.validate(full=True)
    except pa.ArrowInvalid:
        raise InputError(f"Some of the {name} are not UTF-8. Decode them first.") from None
    return strings


def _as_string(value: Any, name: str) -> str | None:
    if isinstance(value, str):
        return value
    if isinstance(value, int | float | np.number):
        return str(value) if value == value else None
    # NAType is the missing value of pandas, which need not be installed.
    if value is None or type(value).__name__ == "NAType":
        return None
    raise InputError(f"One of the {name} is a {type(value).__name__}. Give strings or None.")
