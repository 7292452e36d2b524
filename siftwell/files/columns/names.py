"""Which of a file's columns is which, by name."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from siftwell.errors import InputError
from siftwell.files.limits import MAX_COLUMNS
from siftwell.files.options import ReadOptions

# APIs nest a review's own fields under these. Any other parent, such as `reply` or `author`,
# makes `text` or `id` someone else's.
_ENVELOPES = {"attributes", "data", "fields", "node", "properties", "review", "source"}
_MOST_NAMES_LISTED = 30
_LONGEST_NAME = 500


@dataclass(frozen=True)
class Column:
    """A column to find, and to return as `name`.

    It is the one that the user has `given` with `option`. Failing that, it is the only one with
    a `preferred` name, or else a `usual` one, or else one of `last_resort`.
    """

    name: str
    usual: tuple[str, ...]
    given: str | None = None
    required: bool = True
    option: str | None = None
    preferred: tuple[str, ...] = ()
    last_resort: tuple[str, ...] = ()
    holds_words: bool = False
    is_kept: bool = False  # so that it keeps its type, where the format has types
    is_rare: bool = False  # so that a file without it is not worth a remark
    # For a column that holds words: the others that were given, or whether to look for them.
    more_given: tuple[str, ...] = ()
    joins: bool = False

    @cached_property
    def ranks(self) -> dict[str, int]:
        """Each spelling that it goes by; the lower the rank, the surer."""
        whole = [self.given, *self.more_given] if self.given else []
        pieces = split_names(",".join(whole)) if self.holds_words else ()
        # A column's number says nothing about which row is the header.
        given = [name for name in (*whole, *pieces) if not name.replace(",", "").isdigit()]
        tiers = (given, self.preferred, self.usual, self.last_resort)
        return {spelling(name): rank for rank in (3, 2, 1, 0) for name in tiers[rank]}

    @property
    def remedy(self) -> str:
        if self.option:
            return f"name the right one with {self.option}"
        return f"call exactly one column {(self.usual or (self.name,))[0]!r}"


def split_names(listing: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, listing.split(","))))


def text_column(options: ReadOptions) -> Column:
    return Column(
        "text",
        preferred=split_names(
            """review text, reviews text, text review, review body, review content, review comment,
            review comments, review comment message, review message, review description,
            review detail, review details, review text published, full review,
            comments user comment text"""
        ),
        usual=split_names(
            """text, review, content, body, comment, content label, verified reviews,
            customer review, customer reviews, user review, user reviews, product review,
            customer feedback, user feedback, feedback text, customer comment, customer comments,
            user comment"""
        ),
        # Each of these can also be a count, a flag, a reply or the product's own blurb.
        last_resort=split_names(
            """reviews, comments, feedback, comment text, comment body, comment content, body text,
            full text, original text, text original, original review, message, description,
            opinion, testimonial, verbatim, sentence, phrase, tweet, tweet text, avis, commentaire,
            texte, bewertungstext, kommentar, rezension, comentario, reseña, texto, commento,
            recensione, testo, recensie, tekst, opinia, komentarz, yorum, ulasan, отзыв,
            текст отзыва, комментарий, 评论, 评论内容, 评价内容, レビュー, レビュー本文, 리뷰,
            리뷰 내용, تعليق, التعليق"""
        ),
        given=next(iter(options.text_column), None),
        more_given=options.text_column[1:],
        joins=not (options.text_column or options.no_join),
        option="--text-column",
        holds_words=True,
    )


def id_column(options: ReadOptions) -> Column:
    return Column(
        "id",
        preferred=split_names("review id, id review, review uuid"),
        usual=split_names("id, id label"),
        last_resort=split_names(
            """comment id, feedback id, response id, text id, tweet id, unique id, uuid,
            recommendation id, review no, review number"""
        ),
        given=options.id_column,
        required=False,
        option="--id-column",
    )


@lru_cache(maxsize=2 * MAX_COLUMNS)
def spelling(name: str) -> str:
    """The same for `Review Text`, `review_text` and `reviewText`, with accents or without."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold())) or name


def rank_of(column: Column, name: str) -> tuple[int, bool] | None:
    """How surely `name` means the column, lowest first; None if it does not."""
    if len(name) > _LONGEST_NAME:
        return None
    # In a table of products, `reviews.id` is the review's id and `id` is the product's.
    for form in (name, name.replace("reviews.", "review.")):
        if (rank := column.ranks.get(spelling(form))) is not None:
            return rank, False
    parent, _, inner = name.partition(".")
    if inner and spelling(parent) in _ENVELOPES and (found := rank_of(column, inner)):
        return found[0], True
    return None


def find_column(column: Column, names: Sequence[str]) -> int | None:
    """Its position among `names`; None if it is optional and absent."""
    found = matches(column, names)
    if len(found) > 1:
        rivals = ", ".join(f"{names[at].strip()!r} (column {at + 1})" for at in found[:10])
        raise InputError(f"the {column.name} could be in any of {rivals}; {column.remedy}")
    if not found and (column.given or column.required):
        missing = f"column {column.given!r}" if column.given else f"{column.name} column"
        raise InputError(
            f"found no {missing}; {column.remedy}",
            quoting=f"found no {missing} among {listing(names)}; {column.remedy}",
        )
    return found[0] if found else None


def matches(column: Column, names: Sequence[str]) -> list[int]:
    """The positions of the names that fit it best."""
    return _given_matches(column, names) if column.given else _usual_matches(column, names)


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"has more than {MAX_COLUMNS:,} columns; export only those you need")


def listing(names: Sequence[str]) -> str:
    shown = [name.strip() for name in names[:_MOST_NAMES_LISTED]]
    text = ", ".join(repr(name if len(name) <= 40 else name[:37] + "...") for name in shown)
    return text + (f" and {len(names) - len(shown)} more" if len(names) > len(shown) else "")


def _given_matches(column: Column, names: Sequence[str]) -> list[int]:
    given = column.given or ""
    if exact := [at for at, name in enumerate(names) if name == given]:
        return exact
    if alike := _usual_matches(Column(column.name, (given,)), names):
        return alike
    return [at for at in range(len(names)) if str(at + 1) == given]


def _usual_matches(column: Column, names: Sequence[str]) -> list[int]:
    ranked = {at: rank for at, name in enumerate(names) if (rank := rank_of(column, name))}
    best = min(ranked.values(), default=None)
    return [at for at, rank in ranked.items() if rank == best]
