"""Labelled files as texts with targets, for training and evaluation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from siftwell.errors import InputError
from siftwell.models.columns import summarise_aspects
from siftwell.models.labels import (
    POLARITIES,
    SENTIMENTS,
    STARS,
    Belief,
    UnknownLabelError,
    normal_name,
    read_labels,
)
from siftwell.models.manifest import NOT_MENTIONED, Task
from siftwell.records import MAX_TEXT_CHARACTERS

MAX_CLASSES = 500


@dataclass(frozen=True)
class LabelledFile:
    name: str
    # Strings: `text`, and any of `label`, `stars`, `aspect`, `polarity` and `group`; of verdicts,
    # also `judged_at`, `asks_for`, `reason` and `source`.
    rows: pa.Table
    label_is_rating: bool = False  # whether `label` came from a column named like a rating
    row_numbers: Sequence[int] | None = None  # as a spreadsheet shows them

    @property
    def holds_verdicts(self) -> bool:
        return any(self.column("judged_at"))

    def audited_texts(self) -> set[str]:
        rows = zip(self.column("text"), self.column("reason"), strict=True)
        return {text for text, reason in rows if text and reason == "audit"}

    def place(self, row: int | None) -> str:
        if row is None:
            return self.name
        return f"{self.name}, row {self.row_numbers[row] if self.row_numbers else row + 1}"

    def column(self, name: str) -> list[str | None]:
        """Blank cells, and all cells of a missing column, are None."""
        if name not in self.rows.column_names:
            return [None] * len(self.rows)
        return [cell if cell and cell.strip() else None for cell in self.rows[name].to_pylist()]


@dataclass(frozen=True)
class Examples:
    texts: NDArray[np.object_]
    # [rows, questions, classes]; a question sums to 1, or to 0 where its answer is not known.
    targets: NDArray[np.float32]
    files: NDArray[np.int64]  # the file that each row came from, by position
    groups: NDArray[np.object_]  # rewrites of one review share a group; None for the rest

    def __len__(self) -> int:
        return len(self.texts)

    def __add__(self, other: "Examples") -> "Examples":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Examples(*map(np.concatenate, pairs))

    def take(self, rows: NDArray[np.int64] | NDArray[np.bool_]) -> "Examples":
        return Examples(self.texts[rows], self.targets[rows], self.files[rows], self.groups[rows])

    @property
    def answers(self) -> NDArray[np.int64]:
        """[rows, questions] the likeliest class, or -1 where the label favours none."""
        return np.where(self.targets.max(axis=2) > 0.5, self.targets.argmax(axis=2), -1)

    def true_labels(self, task: Task) -> NDArray[np.int64]:
        """[rows] each row's place in the model's labels, or -1 where it has none.

        With aspects, it sums up those that are labelled, as `labelled_summaries` does.
        """
        answers = self.answers
        if not task.aspects:
            return answers[:, 0]
        clear = np.eye(len(task.classes))[answers]
        summaries = self.labelled_summaries(clear, task).argmax(axis=1)
        return np.where((answers >= 0).any(axis=1), summaries, -1)

    def labelled_summaries(self, chances: NDArray[np.float64], task: Task) -> NDArray[np.float64]:
        """[rows, summaries] from [rows, aspects, classes], over each row's labelled aspects."""
        return summarise_aspects(chances * (self.answers >= 0)[..., None], task)


def find_task(
    files: Sequence[LabelledFile], head: str, any_labels: bool, labels: Sequence[str] = ()
) -> Task:
    """The classes and aspects to learn, in an order that the rows' order cannot change."""
    if head == "aspects":
        aspects = {_aspect_name(name) for file in files for name in file.column("aspect") if name}
        if not aspects:
            raise InputError("No aspects were found. Give columns named aspect and polarity.")
        used = {name for file in files for row in _beliefs(file, POLARITIES) for name in row or ()}
        classes = [name for name in POLARITIES if name != "neutral" or name in used]
        return Task(classes=tuple(classes), aspects=tuple(sorted(aspects)))
    if labels:
        classes = list(dict.fromkeys(map(normal_name, labels)))
    elif any_labels:
        classes = sorted({normal_name(n) for file in files for n in file.column("label") if n})
    else:
        classes = list(STARS if head == "ordinal" else SENTIMENTS)
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"There are {len(classes):,} classes, and a model takes 2 to {MAX_CLASSES}. "
            "Check --label-column and --labels."
        )
    return Task(classes=tuple(classes))


def read_examples(files: Sequence[LabelledFile], task: Task) -> tuple[Examples, int]:
    """The usable rows, and how many were left out for want of a text or a label."""
    texts: list[str] = []
    targets, sources, groups = [], [], []
    left_out = 0
    for index, file in enumerate(files):
        beliefs = _beliefs(file, task.classes)
        if task.aspects:
            named = zip(file.column("aspect"), beliefs, strict=True)
            beliefs = [belief if aspect else None for aspect, belief in named]
        rows = zip(file.column("text"), beliefs, strict=True)
        usable = {
            row: (text, [belief.get(name, 0) for name in task.classes])
            for row, (text, belief) in enumerate(rows)
            if text and len(text) <= MAX_TEXT_CHARACTERS and belief is not None
        }
        found = _by_text(file, usable, task) if task.aspects else usable
        found = {row: pair for row, pair in found.items() if np.any(pair[1])}
        left_out += len(file.rows) - len(usable if task.aspects else found)
        group = file.column("group")
        texts += [text for text, _ in found.values()]
        targets += [target for _, target in found.values()]
        sources += [index] * len(found)
        groups += [group[row] and f"{file.name}\0{group[row]}" for row in found]
    if not texts:
        if any(file.holds_verdicts for file in files):
            raise InputError("No verdict answers this model's question. Check --from or --model.")
        raise InputError("No row has both a text and a label. Name them with --label-column.")
    shaped = np.array(targets, np.float32).reshape(len(texts), task.questions, -1)
    examples = Examples(
        np.array(texts, object), shaped, np.array(sources), np.array(groups, object)
    )
    return examples, left_out


_Rows = dict[int, tuple[str, list[float]]]


def _by_text(file: LabelledFile, rows: _Rows, task: Task) -> _Rows:
    """Joins a text's rows, one for each aspect, under the first of them."""
    aspects = [name and _aspect_name(name) for name in file.column("aspect")]
    silent = task.classes.index(NOT_MENTIONED)
    unsaid = np.zeros((task.questions, len(task.classes)))
    # A file that spells out "not mentioned" means nothing by leaving an aspect out.
    if not any(target[silent] for _, target in rows.values()):
        unsaid[np.isin(task.aspects, list(filter(None, set(aspects)))), silent] = 1
    joined: dict[str, tuple[int, NDArray[np.float64]]] = {}
    for row, (text, target) in rows.items():
        _, said = joined.setdefault(text, (row, np.zeros_like(unsaid)))
        if (aspect := aspects[row]) in task.aspects:
            # A mention whose polarity is undecided is still not "not mentioned".
            said[task.aspects.index(aspect)] += target if any(target) else np.nan
    return {row: (text, _shares(said, unsaid)) for text, (row, said) in joined.items()}


def _shares(said: NDArray[np.float64], unsaid: NDArray[np.float64]) -> list[float]:
    """Rows that label one aspect of a text twice count equally, whatever their order."""
    totals = said.sum(axis=1, keepdims=True)
    shares = np.where(totals == 0, unsaid, said / np.maximum(totals, 1))
    return list(np.nan_to_num(shares).ravel())


def _beliefs(file: LabelledFile, classes: tuple[str, ...]) -> list[Belief | None]:
    """Each row's label, from the first of the columns that has one."""
    if NOT_MENTIONED in classes:
        names = ["polarity"] if any(file.column("polarity")) else ["label"]
    elif classes == STARS:
        names = ["stars"] if any(file.column("stars")) else ["label"]
    else:
        names = ["label", "stars"] if set(SENTIMENTS) <= set(classes) else ["label"]
    beliefs: list[Belief | None] = [None] * len(file.rows)
    for name in names:
        rows = zip(file.column(name), beliefs, _on_question(file, classes), strict=True)
        cells = [cell if belief is None and is_asked else None for cell, belief, is_asked in rows]
        try:
            read = read_labels(
                cells, classes, are_stars=name == "stars", may_be_stars=file.label_is_rating
            )
        except UnknownLabelError as error:
            raise InputError(f"{file.place(error.row)}: {error}") from error
        beliefs = [new if old is None else old for old, new in zip(beliefs, read, strict=True)]
    return beliefs


def _on_question(file: LabelledFile, classes: tuple[str, ...]) -> list[bool]:
    """Which rows answer this model's question. A file of verdicts holds those of every model."""
    if NOT_MENTIONED in classes:
        own = "aspects"
    elif classes == STARS:
        own = "stars"
    else:
        own = "sentiment" if set(SENTIMENTS) <= set(classes) else "label"
    return [asked in (own, None) for asked in file.column("asks_for")]


def _aspect_name(name: str) -> str:
    return re.sub(r"\W+", "_", normal_name(name))
