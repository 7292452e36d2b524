"""The columns that make up one review, such as a title and a body, and how they are joined."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import pairwise
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from siftwell.errors import InputError
from siftwell.files.columns.names import (
    Column,
    find_column,
    matches,
    rank_of,
    spelling,
    split_names,
)


class Role(StrEnum):
    BODY = "body"
    TITLE = "title"
    PROS = "pros"
    CONS = "cons"
    LIKED = "liked"
    DISLIKED = "disliked"


_SIDES = {
    role: Column(role, split_names(names))
    for role, names in {
        Role.PROS: """pros, pro, review pros, pros text, advantages, avantages, points forts,
            vorteile, ventajas, vantagens, vantaggi, pluspunten, voordelen, zalety, достоинства,
            плюсы""",
        Role.CONS: """cons, con, review cons, cons text, disadvantages, inconvénients,
            points faibles, nachteile, desventajas, desvantagens, contras, contra, contro,
            svantaggi, minpunten, nadelen, wady, недостатки, минусы""",
        Role.LIKED: """liked, likes, liked text, review liked, positive review, review positive,
            review text liked, positive text, positive comment, what do you like best,
            what did you like""",
        Role.DISLIKED: """disliked, dislikes, disliked text, review disliked, negative review,
            review negative, review text disliked, negative text, negative comment,
            what do you dislike, what did you dislike""",
    }.items()
}
_PAIRS = ((Role.PROS, Role.CONS), (Role.LIKED, Role.DISLIKED))
_TITLE = Column(
    "title",
    preferred=split_names(
        "review title, review headline, review heading, review summary, review comment title"
    ),
    # These may as well be the product's.
    usual=split_names(
        """title, title label, titre, titel, título, titolo, tytuł, başlık, judul, заголовок, 标题,
        タイトル, 제목"""
    ),
    last_resort=split_names("headline, summary"),
)
# Where a table has one of these, a bare title is that of a book, a film or a job.
_CATALOGUE = Column("work", split_names("isbn, isbn13, director, genre, genres, publisher"))
# What a helpdesk's customer said of the help. The ticket's own words are no review.
_SURVEY_ANSWER = Column(
    "text",
    split_names(
        """satisfaction comment, satisfaction rating comment, ticket satisfaction comment,
        csat comment, survey comment, conversation rating remark"""
    ),
)
_ANY_STAND_IN = Column(
    "text", tuple(name for column in (_SURVEY_ANSWER, *_SIDES.values()) for name in column.usual)
)
_FILLERS = pa.array(
    split_names(
        """no negative, no positive, there are no comments available for this review,
        one star, two stars, three stars, four stars, five stars"""
    )
)
_NOT_WORDS = r"(?i)^(?:[\d\s.,/+-]+|true|false)$"
# Pros and cons often come as lists, which the readers spell as JSON.
_JSON_LIST = r'^\[(?:".*")?\]$'
_LONGER_WORD = re.compile(r"\b(?!(?:and|for|the|with)\b)[^\W\d_]{3,}")
_ROWS_JUDGED = 1000
_FEWEST_TO_JUDGE = 3
_LONGEST_USUAL_TITLE = 120


@dataclass(frozen=True)
class Part:
    at: int
    role: Role
    doubtful: bool = False  # Its name does not settle that it belongs: its cells will.


def find_parts(column: Column, names: Sequence[str]) -> list[Part]:
    """The columns of a review among `names`, in the order in which they are joined."""
    if column.given:
        return _given_parts(column, names)
    if not column.joins:
        return [Part(_position(column, names), Role.BODY)]
    bodies = matches(column, names)
    answers = matches(_SURVEY_ANSWER, names)
    if answers and not any(_is_preferred(column, names[at]) for at in bodies):
        return [Part(answers[0], Role.BODY)]
    pair = _pair(names)
    # Beside pros and cons, a description is of the job or the product.
    if pair and all(spelling(names[at]) == "description" for at in bodies):
        return [*_titles(names, pair[0].at), *pair]
    body = _position(column, names)
    return [*_titles(names, body), Part(body, Role.BODY), *pair]


def stands_in_for_text(names: Sequence[str]) -> bool:
    """Whether these names hold a review even with no column that is called its text."""
    names = [name for name in names if rank_of(_ANY_STAND_IN, name)]  # Most rows have none.
    return bool(names and (_pair(names) or matches(_SURVEY_ANSWER, names)))


def may_be_part(name: str) -> bool:
    return any(rank_of(column, name) for column in (_TITLE, *_SIDES.values()))


def _position(column: Column, names: Sequence[str]) -> int:
    at = find_column(replace(column, required=True), names)
    assert at is not None
    return at


def _is_preferred(column: Column, name: str) -> bool:
    return (rank := rank_of(column, name)) is not None and rank[0] <= 1


def _given_parts(column: Column, names: Sequence[str]) -> list[Part]:
    wanted: list[str] = []
    for given in filter(None, (column.given, *column.more_given)):
        # A survey's question may hold a comma itself.
        is_one = any("," in name and spelling(name) == spelling(given) for name in names)
        wanted += [given] if is_one else split_names(given) or [given]
    places = list(dict.fromkeys(_position(replace(column, given=name), names) for name in wanted))
    if len(places) == 1:
        return [Part(places[0], Role.BODY)]
    roles = {**_SIDES, Role.TITLE: _TITLE}
    return [
        Part(at, next((role for role in roles if rank_of(roles[role], names[at])), Role.BODY))
        for at in places
    ]


def _pair(names: Sequence[str]) -> list[Part]:
    for roles in _PAIRS:
        found = [matches(_SIDES[role], names) for role in roles]
        if all(found):
            return [Part(at[0], role, True) for role, at in zip(roles, found, strict=True)]
    return []


def _titles(names: Sequence[str], body: int) -> list[Part]:
    """The candidates, likeliest first."""
    ranked = sorted((rank, at) for at, name in enumerate(names) if (rank := rank_of(_TITLE, name)))
    if ranked and _is_preferred(_TITLE, names[ranked[0][1]]):
        return [Part(ranked[0][1], Role.TITLE)]
    if matches(_CATALOGUE, names):
        return []
    # Beside `review.text`, a bare `title` belongs to whatever holds the review.
    beside = _parent(names[body])
    return [Part(at, Role.TITLE, True) for _, at in ranked if _parent(names[at]) == beside]


def _parent(name: str) -> str:
    return name.removesuffix(".label").rpartition(".")[0]


class Joiner:
    """Makes one text of a file's parts. The first rows settle which doubtful ones belong.

    The parts are not named: after "Pros:" and "Cons:", the default model leans to neutral.
    """

    def __init__(
        self,
        column: Column,
        parts: Sequence[Part],
        shown: Callable[[int], str],
        notify: Callable[[str], None],
    ) -> None:
        self.column, self._shown, self._notify = column, shown, notify
        self._parts = list(parts)
        self._is_settled = False
        # What the reader is to call each part. No kept column's name has this separator.
        self.keys = {part.at: f"{column.name}\x1f{part.at}" for part in parts}

    def needs(self, key: str) -> bool:
        return any(self.keys[part.at] == key and not part.doubtful for part in self._parts)

    def text(self, table: pa.Table) -> pa.ChunkedArray:
        if not self._is_settled:
            self._settle(table.slice(0, _ROWS_JUDGED))
        cells = {part: table[self.keys[part.at]] for part in self._parts}
        if [part.role for part in cells] == [Role.BODY]:
            return cells[self._parts[0]]
        body = next((cells[part] for part in cells if part.role == Role.BODY), None)
        text = pa.chunked_array([pa.nulls(len(table), pa.string())])
        for part, said in cells.items():
            said = _as_part(said, part.role)
            if part.role != Role.BODY and body is not None and not self.column.given:
                said = _unless_repeated(said, body, part.role)
            text = pc.coalesce(pc.binary_join_element_wise(text, said, "\n"), text, said)
        return text

    def _settle(self, table: pa.Table) -> None:
        self._is_settled = True
        cells = {part: table[self.keys[part.at]] for part in self._parts}
        titles = [part for part in cells if part.role == Role.TITLE]
        rest = [part for part in cells if part not in titles]
        if not self.column.given:
            # `likes` and `dislikes` are often counts, and `review` is sometimes the stars.
            if any(part.doubtful and _lacks_words(cells[part], 1) for part in rest):
                rest = [part for part in rest if not part.doubtful]
            if not rest or _lacks_words(cells[rest[0]], _FEWEST_TO_JUDGE):
                name, remedy = self.column.name, self.column.remedy
                raise InputError(f"its {name} column holds only numbers; {remedy}")
            body = cells[rest[0]]
            own = [part for part in titles if not part.doubtful or _is_own(cells[part], body)]
            if titles and not own:
                self._notify(
                    f"left out {self._shown(titles[0].at)}, which seems not to be the reviews' "
                    f"own title; {self.column.option} takes several columns"
                )
            self._parts = [*own[:1], *rest]
        if len(self._parts) > 1:
            joined = " + ".join(self._shown(part.at) for part in self._parts)
            self._notify(f"joined {joined} into one review")


def _lacks_words(cells: pa.ChunkedArray, fewest: int) -> bool:
    filled = cells.drop_null()
    return len(filled) >= fewest and pc.all(pc.match_substring_regex(filled, _NOT_WORDS)).as_py()


def _is_own(titles: pa.ChunkedArray, bodies: pa.ChunkedArray) -> bool:
    """A product's title repeats, often row after row, and is usually in Title Case."""
    rows = zip(_as_part(titles, Role.TITLE).to_pylist(), bodies.to_pylist(), strict=True)
    said = [title for title, _ in dict.fromkeys(rows) if title]
    if not said:
        return True
    if _lacks_words(titles, 1) or median(map(len, said)) > _LONGEST_USUAL_TITLE:
        return False
    repeated = sum(count for count in Counter(said).values() if count > 1)
    in_runs = sum(earlier == later for earlier, later in pairwise(said))
    phrases = [words for words in map(_LONGER_WORD.findall, said) if len(words) > 1]
    capitalised = sum(all(word[0].isupper() for word in words) for words in phrases)
    return (
        repeated < 0.6 * len(said)
        and in_runs < 0.2 * len(said)
        and capitalised < max(0.8 * len(phrases), 0.6 * len(said))
    )


def _as_part(cells: pa.ChunkedArray, role: Role) -> pa.ChunkedArray:
    """Null where there is nothing of the reviewer's own."""
    if role == Role.BODY:
        return pc.if_else(pc.or_(pc.utf8_is_space(cells), pc.equal(cells, "")), None, cells)
    cells = pc.utf8_trim_whitespace(cells)
    if pc.any(is_list := pc.match_substring_regex(cells, _JSON_LIST)).as_py():
        items = pc.replace_substring_regex(cells, r'^\["?|"?\]$', "")
        cells = pc.if_else(is_list, pc.replace_substring(items, '", "', ", "), cells)
    is_filler = pc.is_in(pc.ascii_lower(cells), _FILLERS)
    return pc.if_else(pc.or_(is_filler, pc.equal(cells, "")), None, cells)


def _unless_repeated(cells: pa.ChunkedArray, bodies: pa.ChunkedArray, role: Role) -> pa.Array:
    """Sites make a missing title from the body's start, and our own exports are joined already."""
    if role == Role.TITLE:
        starts = (pc.utf8_slice_codeunits(each, 0, 2) for each in (cells, bodies))
        suspects = pc.equal(*starts)
    else:
        suspects = pc.and_(pc.is_valid(bodies), pc.is_valid(cells))
    rows = pc.indices_nonzero(suspects)
    holds = _starts_with_title if role == Role.TITLE else _has_as_lines
    repeated = np.zeros(len(cells), np.bool_)
    repeated[rows] = list(map(holds, bodies.take(rows).to_pylist(), cells.take(rows).to_pylist()))
    return pc.if_else(repeated, None, cells)


def _has_as_lines(body: str, part: str) -> bool:
    return f"\n{part}\n" in f"\n{body}\n"


def _starts_with_title(body: str, title: str) -> bool:
    start = title.removesuffix("…").removesuffix("...").rstrip()
    # "Bad" is not the start of "Badly made".
    ends_a_word = start != title or not body[len(start) : len(start) + 1].isalnum()
    return body.startswith(start) and ends_a_word
