"""The columns and codes of a result, the same in files, SQL, HTTP and Python."""

import re
from collections.abc import Iterable, Iterator
from enum import StrEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from siftwell.errors import InputError

MAX_TEXT_CHARACTERS = 100_000

# What a reader calls a review's own date and stars, beside `id`, `text` and the kept columns.
DATE_COLUMN, STARS_COLUMN = "_date", "_stars"

_SURROGATE = re.compile("[\ud800-\udfff]")


class RowError(StrEnum):
    EMPTY_TEXT = "empty_text"
    TOO_LONG = "too_long"
    SCORING_FAILED = "scoring_failed"
    CANCELLED = "cancelled"
    ERASED = "erased"


class ReviewReason(StrEnum):
    LOW_CONFIDENCE = "low_confidence"
    UNFAMILIAR_TEXT = "unfamiliar_text"


def result_schema(outputs: Iterable[pa.Field]) -> pa.Schema:
    """The result columns around a model's own: `p_<label>` for each label, and any others.

    A row with an error has `needs_review` false, `tokens` 0, and nulls for the model's view.
    """
    return pa.schema(
        [
            ("id", pa.string()),
            ("label", pa.string()),
            *outputs,
            ("confidence", pa.float64()),
            ("needs_review", pa.bool_()),
            ("review_reason", pa.string()),
            ("error", pa.string()),
            ("tokens", pa.int32()),
            ("model", pa.string()),
        ]
    )


def review_reasons(
    confidence: NDArray[np.float64], unfamiliar: NDArray[np.bool_], threshold: float
) -> NDArray[np.object_]:
    """Why each row is flagged, or None where it is accepted."""
    reasons = np.full(len(confidence), None)
    reasons[confidence < threshold] = ReviewReason.LOW_CONFIDENCE.value
    reasons[unfamiliar] = ReviewReason.UNFAMILIAR_TEXT.value
    return reasons


def keeps_type(kind: pa.DataType) -> bool:
    """Whether a kept column of this type has it in the results too. Any other becomes text."""
    plain = (pa.types.is_boolean, pa.types.is_integer, pa.types.is_float32, pa.types.is_float64)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return any(test(kind.value_type) for test in (*plain, pa.types.is_string))
    others = (pa.types.is_decimal, pa.types.is_date32, pa.types.is_timestamp)
    return any(test(kind) for test in (*plain, *others))


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"The threshold is {threshold}. Give a confidence from 0 to 1.")


def string_array(values: Iterable[str | None]) -> pa.Array:
    """Python strings as Arrow ones. Half an emoji, which UTF-8 cannot hold, becomes U+FFFD."""
    values = list(values)
    try:
        return pa.array(values, pa.string())
    except UnicodeEncodeError:
        return pa.array([each and _SURROGATE.sub("\ufffd", each) for each in values], pa.string())


def storable(text: str) -> str:
    """One string as every database and file can hold it."""
    stored: str = without_nul(string_array([text]))[0].as_py()
    return stored


def utf8_of(strings: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The strings' bytes end to end, not copied, and [strings + 1] where each starts."""
    strings = strings.cast(pa.large_string())
    _, offsets, data = strings.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(strings) + 1, 8 * strings.offset)
    content = np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]
    content.flags.writeable = False  # Always, or Numba would compile for both.
    return content, bounds - bounds[0]


def without_nul(strings: pa.Array) -> pa.Array:
    """PostgreSQL cannot store NUL. The tokenizer reads it as a space, so no score changes."""
    # Looking is many times quicker than replacing, and NUL is rare.
    if all(utf8_of(chunk)[0].min(initial=1) for chunk in getattr(strings, "chunks", [strings])):
        return strings
    return pc.replace_substring(strings, "\0", " ")


def gathered(tables: Iterable[pa.Table], least_bytes: int) -> Iterator[pa.Table]:
    """The same rows in fewer tables, all but the last of at least that size."""
    held, size = [], 0
    for table in tables:
        held.append(table)
        if (size := size + table.nbytes) >= least_bytes:
            yield pa.concat_tables(held)
            held, size = [], 0
    if held:
        yield pa.concat_tables(held)
