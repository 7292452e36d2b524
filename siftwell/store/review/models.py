"""The models whose rows have come to the queue, and the question that each one asks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import takewhile
from typing import Any

from sqlalchemy import ColumnElement, Connection, case, literal_column, select

from siftwell.store.clock import now
from siftwell.store.dialects import upsert
from siftwell.store.registry import bundles, read_outputs
from siftwell.store.review.tables import review_models

# What a person may answer besides the model's labels.
CANNOT_JUDGE = "cannot_judge"
EXTRA_VERDICTS = ("neutral", "mixed", CANNOT_JUDGE)

ASPECT_PREFIX = "aspect_"
NOT_MENTIONED = "not_mentioned"
KINDS = ("sentiment", "stars", "aspects", "label")

# Spelled out in the SQL: lists of parameters would be expanded anew for every batch.
_SIDES = ("negative", "1", "2"), ("positive", "4", "5")


@dataclass(frozen=True)
class QueueModel:
    model: str
    labels: tuple[str, ...]
    aspects: tuple[str, ...]
    polarities: tuple[str, ...]

    @property
    def kind(self) -> str:
        return "aspects" if self.aspects else kind_of(self.labels)


def kind_of(labels: Sequence[str]) -> str:
    if {"negative", "positive"} <= set(labels):
        return "sentiment"
    return "stars" if tuple(labels) == tuple("12345") else "label"


def side_of(label: ColumnElement[Any]) -> ColumnElement[int]:
    """-1 for blame, 1 for praise and 0 for neither, of a label of sentiment or stars."""
    blame, praise = (label.in_([literal_column(f"'{name}'") for name in side]) for side in _SIDES)
    return case((blame, -1), (praise, 1), else_=0)


def side_of_stars(stars: ColumnElement[Any]) -> ColumnElement[int]:
    return case((stars <= 2, -1), (stars >= 4, 1), else_=0)


def queue_models(connection: Connection) -> list[QueueModel]:
    """In order of first use."""
    query = (
        select(*review_models.c["model", "labels"], bundles.c.outputs)
        .outerjoin(bundles, bundles.c.hash == review_models.c.model)
        .order_by(*review_models.c["first_used_at", "model"])
    )
    return [
        QueueModel(row.model, tuple(row.labels), *_aspects_in(list(dict(row.outputs or ()))))
        for row in connection.execute(query)
    ]


def models_of_aspects(connection: Connection) -> list[str]:
    return [each.model for each in queue_models(connection) if each.aspects]


def add_model(connection: Connection, model: str) -> None:
    columns = read_outputs(connection, model).names
    labels, (aspects, _) = _probabilities_in(columns, "p_"), _aspects_in(columns)
    question = _question([*labels, *(ASPECT_PREFIX + name for name in aspects)])
    connection.execute(
        upsert(connection, review_models)
        .values(model=model, labels=list(labels), question=question, first_used_at=now())
        .on_conflict_do_nothing()
    )


def _question(asked: Iterable[str]) -> int:
    choices = "\n".join(sorted(set(asked) - set(EXTRA_VERDICTS)))
    return int.from_bytes(sha256(choices.encode()).digest()[:7])


def _aspects_in(columns: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The aspects and their polarities, whose probabilities follow each aspect's own column."""
    own = [name for name in columns if name.startswith(ASPECT_PREFIX)]
    aspects = tuple(name.removeprefix(ASPECT_PREFIX) for name in own)
    if not aspects:
        return (), ()
    return aspects, _probabilities_in(columns[columns.index(own[0]) + 1 :], f"p_{aspects[0]}_")


def _probabilities_in(columns: Sequence[str], prefix: str) -> tuple[str, ...]:
    leading = takewhile(lambda name: name.startswith(prefix), columns)
    return tuple(name.removeprefix(prefix) for name in leading)
