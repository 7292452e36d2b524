"""Choosing among a source's current reviews, by date, group, label and words."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Integer, Text, cast, exists, func, literal, select

from siftwell.errors import InputError
from siftwell.store.clock import database_time
from siftwell.store.dialects import json_text
from siftwell.store.jobs.input_rows import POSITIONS, is_row
from siftwell.store.jobs.tables import origins, reviews
from siftwell.store.review.models import ASPECT_PREFIX, EXTRA_VERDICTS, NOT_MENTIONED, queue_models
from siftwell.store.review.tables import IS_WAITING as ITEM_IS_WAITING
from siftwell.store.review.tables import review_items, verdicts
from siftwell.store.sources.reading import read_layout
from siftwell.store.sources.tables import source_reviews, sources

ASPECT, LANGUAGE, STARS = "aspect", "language", "stars"
NEGATIVE = "negative"
POLARITIES = (NEGATIVE, "neutral", "positive")
MAX_SEARCH_CHARACTERS = 200

current = source_reviews.c
WITH_VERDICTS = source_reviews.outerjoin(
    review_items, review_items.c.item == current.item
).outerjoin(verdicts, verdicts.c.id == review_items.c.verdict_id)
FINAL_LABEL = func.coalesce(verdicts.c.verdict, current.label)
IS_WAITING = (
    current.needs_review
    & review_items.c.item.is_not(None)
    & ITEM_IS_WAITING
    & review_items.c.verdict_id.is_(None)
)

# The other fields of a row of `siftwell trends`.
_TAKEN_NAMES = ("period", "reviews", "waiting", "shares")
_ROWS_LOOKED_AT = 300
_WIDE = timedelta(weeks=13)
_HANDY_GROUPS = 100
# Scripts that put spaces between words, and no endings after them as Korean does.
_LETTERS = "0-9A-Za-zÀ-ɏЀ-ӿء-ي"


@dataclass(frozen=True)
class Slice:
    """Some of a source's current reviews. Both dates count."""

    source: str
    since: date | None = None
    until: date | None = None
    by: str | None = None
    group: str | None = None  # A value of `by`. Empty is the reviews that have none.
    label: str | None = None  # In the group of an aspect, what is said of that aspect.
    waiting: bool = False
    search: str | None = None  # Anywhere in the text.
    phrase: str | None = None  # As whole words.
    scored: date | None = None  # The day on which its job was submitted, in UTC.

    def __post_init__(self) -> None:
        if self.since and self.until and self.since > self.until:
            raise InputError(f"{self.since} is after {self.until}. Swap the two dates.")
        if self.group is not None and self.by is None:
            raise InputError("A group is a value of a column. Name the column with `by`.")
        if max(len(self.search or ""), len(self.phrase or "")) > MAX_SEARCH_CHARACTERS:
            raise InputError(f"Search for at most {MAX_SEARCH_CHARACTERS} characters.")
        if re.search("[\0\ud800-\udfff]", "".join(map(str, vars(self).values()))):
            raise InputError("A name or search holds a character that no review can. Leave it out.")


@dataclass(frozen=True)
class Shape:
    """What a source's reviews have, for splitting and counting them."""

    labels: Sequence[str]  # Of the model used last.
    negative: Sequence[str]  # The labels that count as a complaint.
    aspects: Sequence[str]
    # What they can be split by, each with its kept column, or None for one of ours.
    columns: Mapping[str, str | None]
    handy_column: str | None  # One with a few groups, to show before anyone has chosen.
    latest: date | None  # Of any review that is not dated in the future.

    def is_by_aspect(self, by: str | None) -> bool:
        return by == ASPECT and bool(self.aspects)

    def labels_for(self, part: Slice) -> list[str]:
        is_of_aspect = self.is_by_aspect(part.by) and part.group is not None
        return list(POLARITIES if is_of_aspect else self.labels)


def source_names(connection: Connection) -> list[str]:
    """The one that changed last comes first."""
    return list(connection.scalars(select(sources.c.name).order_by(sources.c.changed_at.desc())))


def read_shape(connection: Connection, source: str) -> Shape:
    layout = read_layout(connection, source)
    known = {each.model: each for each in queue_models(connection)}
    models = [known[model] for model in layout.models if model in known]
    labels = models[0].labels if models else ()
    aspects = list(dict.fromkeys(name for each in models for name in each.aspects))

    in_source = current.source == source
    looked_at = select(*current["kept", "stars", "language"]).where(in_source)
    some = connection.execute(
        looked_at.order_by(current.stored_row.desc()).limit(_ROWS_LOOKED_AT)
    ).all()
    ours = {
        ASPECT: aspects,
        LANGUAGE: any(field.name == LANGUAGE for field in layout.outputs),
        STARS: any(row.stars for row in some),
    }
    own = [name for name, is_there in ours.items() if is_there]
    taken = {*own, *_TAKEN_NAMES, *labels, *EXTRA_VERDICTS}
    columns = {f"input_{name}" if name in taken else name: name for name in layout.kept.names}
    values = {by: {(row.kept or {}).get(name) for row in some} for by, name in columns.items()}
    values[LANGUAGE] = values.get(LANGUAGE) or {row.language for row in some}
    most = min(_HANDY_GROUPS, len(some) // 3)

    # A day ahead, for the time zones that are.
    tomorrow = database_time(connection).date() + timedelta(1)
    has_stars = any(each.kind == "stars" for each in models)
    return Shape(
        labels=labels,
        negative=[NEGATIVE, "1", "2"] if has_stars else [NEGATIVE],
        aspects=aspects,
        columns={**columns, **dict.fromkeys(own)},
        handy_column=next((by for by in values if 1 < len(values[by] - {None}) <= most), None),
        latest=connection.scalar(
            select(func.max(current.date)).where(in_source, current.date <= tomorrow)
        ),
    )


def check_column(shape: Shape, by: str | None) -> None:
    if by is not None and by not in shape.columns:
        choices = f"Use one of: {', '.join(shape.columns)}." if shape.columns else ""
        remedy = "To split by a column of the file, score it with --keep."
        if by == ASPECT:
            remedy = "For aspects, score the source with --model aspects."
        raise InputError(f"These reviews cannot be split by {by[:200]!r}. {choices} {remedy}")


def group_of(connection: Connection, shape: Shape, by: str) -> ColumnElement[Any]:
    """A review's value in a column other than `aspect`, as text; null where it has none."""
    check_column(shape, by)
    if (name := shape.columns[by]) is not None:
        return func.nullif(json_text(connection, current.kept, literal(name, Text)), "")
    whole_stars = func.floor(func.coalesce(current.stars, 0))
    return (
        current.language
        if by == LANGUAGE
        else cast(func.nullif(cast(whole_stars, Integer), 0), Text)
    )


def polarity_of(
    connection: Connection,
    aspect: ColumnElement[str],
    outputs: ColumnElement[Any] = current.outputs,
    answers: ColumnElement[Any] = verdicts.c.aspects,
) -> ColumnElement[Any]:
    """What a review says of an aspect, by a person if one has judged it; null if nothing."""
    judged = json_text(connection, answers, aspect)
    scored = json_text(connection, outputs, literal(ASPECT_PREFIX, Text) + aspect)
    return func.nullif(func.coalesce(judged, scored), NOT_MENTIONED)


def aspects_of(
    outputs: Mapping[str, Any] | None, judged: Mapping[str, str] | None
) -> dict[str, str]:
    """The same for every aspect that one review mentions."""
    scored = {
        name.removeprefix(ASPECT_PREFIX): polarity
        for name, polarity in (outputs or {}).items()
        if name.startswith(ASPECT_PREFIX)
    }
    said = {**scored, **(judged or {})}
    return {name: each for name, each in said.items() if each not in (None, NOT_MENTIONED)}


def label_in(connection: Connection, shape: Shape, part: Slice) -> ColumnElement[Any]:
    if shape.is_by_aspect(part.by) and part.group is not None:
        return polarity_of(connection, literal(part.group, Text))
    return FINAL_LABEL


def conditions(connection: Connection, shape: Shape, part: Slice) -> list[ColumnElement[bool]]:
    """On `WITH_VERDICTS`. A review that could not be scored is in no slice."""
    check_column(shape, part.by)
    label = label_in(connection, shape, part)
    found = [current.source == part.source, current.item.is_not(None)]
    if part.since:
        found.append(current.date >= part.since)
    if part.until:
        found.append(current.date <= part.until)
    if part.by is not None and part.group is not None:
        if shape.is_by_aspect(part.by):
            found.append(label.is_not(None))
        else:
            group = group_of(connection, shape, part.by)
            found.append(group == part.group if part.group else group.is_(None))
    if part.label:
        found.append(label.in_(shape.negative if part.label == NEGATIVE else [part.label]))
    if part.waiting:
        found.append(IS_WAITING)
    if part.scored:
        first, last = (datetime.combine(part.scored, at, UTC) for at in (time.min, time.max))
        that_day = select(origins.c.number).where(origins.c.created_at.between(first, last))
        found.append((current.stored_row // POSITIONS).in_(that_day))
    # Allowed a join, the planner searches every stored text, which pays only for a wide slice.
    is_wide = (
        part.group is None
        and (part.until or shape.latest or date.max) - (part.since or date.min) > _WIDE
    )
    for pattern in patterns(part):
        if is_wide and not part.scored:
            holds = is_row(reviews, current.stored_row) & reviews.c.text.regexp_match(pattern)
            found.append(exists().where(holds).correlate(source_reviews))
        else:
            found.append(stored("text").regexp_match(pattern))
    return found


def stored(name: str) -> ColumnElement[str]:
    """A column of a review's stored row."""
    column = select(reviews.c[name]).where(is_row(reviews, current.stored_row))
    return column.correlate(source_reviews).scalar_subquery()


def patterns(part: Slice) -> list[str]:
    """What the text must match, the same in SQL and Python. Group 1 of each is the words.

    Case and accents are spelt out, since what a database ignores depends on its locale.
    """
    found = []
    if part.search and part.search.strip():
        found.append(f"({_loosely(part.search)})")
    if part.phrase and (words := part.phrase.strip()):
        opening, closing = (re.match(f"[{_LETTERS}]", words[at]) for at in (0, -1))
        before = f"(?:^|[^{_LETTERS}])" if opening else ""
        after = f"(?:$|[^{_LETTERS}])" if closing else ""
        found.append(f"{before}({_loosely(words)}){after}")
    return found


def _loosely(words: str) -> str:
    def either(character: str) -> str:
        if alike := _alike().get(_bare(character)):
            return f"[{alike}]"
        return re.escape(character)

    return r"\s+".join("".join(map(either, word)) for word in words.split())


def _bare(character: str) -> str:
    return "'" if character in "’`´" else unicodedata.normalize("NFD", character)[0].lower()


@cache
def _alike() -> dict[str, str]:
    """The letters of Latin, Greek, Cyrillic and Arabic, by what is left without case and accent."""
    letters: dict[str, str] = defaultdict(str)
    for character in [*filter(str.isalpha, map(chr, range(0x700))), *"'’`´"]:
        letters[_bare(character)] += character
    return {**letters, "i": letters["i"] + "ı", "ı": letters["i"] + "ı"}
