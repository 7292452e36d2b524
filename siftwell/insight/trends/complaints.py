"""What a slice's negative reviews say that its other reviews, and earlier complaints, do not."""

from dataclasses import asdict, dataclass, replace
from datetime import date, timedelta
from typing import Any

import pyarrow as pa

from siftwell.insight.phrases.contrast import Contrast, contrast
from siftwell.insight.trends.rises import USUAL_PERIODS
from siftwell.store.database import Database
from siftwell.store.insight.reading import sample_reviews
from siftwell.store.insight.slices import Slice, read_shape

PHRASES_SHOWN = 10

# Rows, and about so many bytes of text.
_NEGATIVE, _OTHERS, _BEFORE = (10_000, 6_000_000), (5_000, 3_000_000), (10_000, 6_000_000)
_CONTEXT_CHARACTERS = 90


@dataclass(frozen=True)
class Example:
    """A phrase as one review spells it, between the words around it."""

    before: str
    words: str
    after: str


@dataclass(frozen=True)
class Phrase:
    phrase: str
    reviews: int  # Of the negative reviews that were read, those that hold it.
    elsewhere: int  # The same, of the reviews that they were compared with.
    beyond_chance: bool
    examples: list[Example]
    places: list[tuple[int, int, int]]  # Of each example: its stored row, start and end.


@dataclass(frozen=True)
class Comparison:
    reviews: int  # How many were read to compare with.
    phrases: list[Phrase]


@dataclass(frozen=True)
class Complaints:
    negative: int  # How many were read.
    sampled: bool  # Whether the slice has more.
    new: Comparison  # With the negative reviews of the weeks before.
    typical: Comparison  # With the slice's other reviews.

    def as_json(self) -> dict[str, Any]:
        return asdict(self, dict_factory=lambda pairs: {k: v for k, v in pairs if k != "places"})


def find_complaints(database: Database, part: Slice, limit: int = PHRASES_SHOWN) -> Complaints:
    part = replace(part, label=None)
    with database.read() as connection:
        shape = read_shape(connection, part.source)
    # A transaction each, since one that idles while text is sorted out would be ended.
    negative, others = (
        database.fetch(sample_reviews, shape, part, negative=is_negative, rows=rows, size=size)
        for is_negative, (rows, size) in ((True, _NEGATIVE), (False, _OTHERS))
    )
    before = negative.reviews.slice(0, 0)
    if earlier := _weeks_before(part):
        rows, size = _BEFORE
        before = database.fetch(
            sample_reviews, shape, earlier, negative=True, rows=rows, size=size
        ).reviews
    references = [before["text"], others.reviews["text"]]
    new, typical = (
        Comparison(len(texts), [_phrase(each, negative.reviews) for each in found])
        for texts, found in zip(
            references, contrast(negative.reviews["text"], references, limit), strict=True
        )
    )
    return Complaints(len(negative.reviews), not negative.is_whole, new, typical)


def _weeks_before(part: Slice) -> Slice | None:
    span = timedelta(weeks=USUAL_PERIODS)
    if (first := part.since or part.scored) is None or first <= date.min + span:
        return None
    return replace(part, since=first - span, until=first - timedelta(1), scored=None)


def _phrase(found: Contrast, reviews: pa.Table) -> Phrase:
    examples, places = [], []
    for place in found.places:
        text = reviews["text"][place.text].as_py()
        first, last = max(0, place.start - _CONTEXT_CHARACTERS), place.end + _CONTEXT_CHARACTERS
        before, after = text[first : place.start], text[place.end : last]
        if first:
            before = "…" + before[before.find(" ") + 1 :]
        if last < len(text):
            after = (after.rpartition(" ")[0] or after) + "…"
        examples.append(Example(before, text[place.start : place.end], after))
        places.append((reviews["stored_row"][place.text].as_py(), place.start, place.end))
    return Phrase(
        found.phrase, found.reviews, found.elsewhere, found.beyond_chance, examples, places
    )
