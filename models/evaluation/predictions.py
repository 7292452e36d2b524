"""A model's answers beside the true ones, on the rows where the two can be compared."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from siftwell.errors import InputError
from siftwell.models.bundle import Bundle
from siftwell.models.columns import labels_of
from siftwell.models.examples import Examples
from siftwell.models.labels import SENTIMENTS, are_opposite, has_near_misses
from siftwell.models.manifest import Task
from siftwell.records import ReviewReason

if TYPE_CHECKING:
    from siftwell.models.scorer import Scorer

NO_LABEL = -1
TWO_WAY = Task(classes=SENTIMENTS)


@dataclass(frozen=True)
class Predictions:
    """The judged rows: those that were scored, and whose true label picks a class.

    The model is asked only what the rows can answer: which way a review leans if none is neutral,
    and the summary of the aspects that a row labels. Its confidence and flags stay its own.
    """

    bundle: Bundle
    task: Task  # what was asked
    threshold: float
    positions: NDArray[np.int64]  # among the examples that were given
    examples: Examples
    results: pa.Table
    chances: NDArray[np.float64]  # [rows, labels]
    truth: NDArray[np.int64]  # places in `labels`
    chosen: NDArray[np.int64]  # the same, or NO_LABEL
    # Of the rows whose label favours no class, as three stars do for a two-class model.
    undecided_flags: NDArray[np.bool_]
    errors: dict[str, int]

    def column(self, name: str) -> NDArray[Any]:
        return np.asarray(self.results[name])

    def take(self, rows: NDArray[np.bool_]) -> "Predictions":
        arrays = ("positions", "chances", "truth", "chosen")
        return replace(
            self,
            examples=self.examples.take(rows),
            results=self.results.filter(rows),
            **{name: getattr(self, name)[rows] for name in arrays},
        )

    @property
    def labels(self) -> tuple[str, ...]:
        return labels_of(self.task)

    @property
    def right(self) -> NDArray[np.bool_]:
        return np.asarray(self.truth == self.chosen)

    @property
    def wrong(self) -> NDArray[np.bool_]:
        """A row that got no label is neither right nor wrong."""
        return np.asarray(~self.right & (self.chosen != NO_LABEL))

    @property
    def opposite(self) -> NDArray[np.bool_] | None:
        """The wrong rows that are no near misses. None where the labels have none of those."""
        if not has_near_misses(self.labels):
            return None
        return are_opposite(self.truth, self.chosen, self.labels)

    @property
    def set_aside(self) -> NDArray[np.bool_] | None:
        """The rows that got a label which was not asked for. None if the model has no such one."""
        if not (others := [name for name in self.bundle.labels if name not in self.labels]):
            return None
        return np.asarray(pc.is_in(self.results["label"], pa.array(others)))

    @property
    def unfamiliar(self) -> NDArray[np.bool_]:
        return np.asarray(self.column("review_reason") == ReviewReason.UNFAMILIAR_TEXT.value)

    @property
    def chance_of_label(self) -> NDArray[np.float64]:
        return self.chances[np.arange(len(self.chosen)), self.chosen]


class NothingToJudgeError(InputError):
    """Every row is undecided or could not be scored."""


def predict(
    scorer: "Scorer", examples: Examples, threshold: float | None = None, task: Task | None = None
) -> Predictions:
    """`task` is what the examples were read for, where that is a part of the model's own."""
    bundle = scorer.bundle
    threshold = bundle.threshold if threshold is None else threshold
    task, examples = _asked(task or bundle.manifest.task, examples)
    results = scorer.score(examples.texts.tolist(), threshold=threshold)
    truth = examples.true_labels(task)
    scored = np.asarray(results["error"].is_null())
    judged = scored & (truth >= 0)
    if not judged.any():
        raise NothingToJudgeError(
            "No row has both a text that can be scored and a label that picks one class. "
            "Check --text-column and --label-column."
        )
    kept, examples = results.filter(judged), examples.take(judged)
    if task.aspects:
        chances = examples.labelled_summaries(aspect_chances(kept, task), task)
    else:
        chances = _normalised(_chances(kept, "p", task.classes))
    if task == bundle.manifest.task and not task.aspects:
        # Not always the likeliest: a cost may have moved the decision.
        chosen = np.asarray(pc.index_in(kept["label"], pa.array(task.classes)).fill_null(NO_LABEL))
    else:
        chosen = np.where(kept["label"].is_null(), NO_LABEL, chances.argmax(axis=1))
    return Predictions(
        bundle=bundle,
        task=task,
        threshold=threshold,
        positions=np.flatnonzero(judged),
        examples=examples,
        results=kept,
        chances=chances,
        truth=truth[judged],
        chosen=chosen.astype(np.int64),
        undecided_flags=np.asarray(results["needs_review"])[scored & ~judged],
        errors=dict(Counter(results["error"].drop_null().to_pylist())),
    )


def aspect_chances(results: pa.Table, task: Task) -> NDArray[np.float64]:
    """[rows, aspects, classes] from the result columns."""
    return np.stack([_chances(results, f"p_{name}", task.classes) for name in task.aspects], axis=1)


def two_way(examples: Examples, task: Task) -> Examples:
    """The same rows with the targets of `TWO_WAY`."""
    places = [task.classes.index(name) for name in SENTIMENTS]
    return replace(examples, targets=examples.targets[..., places])


def _asked(task: Task, examples: Examples) -> tuple[Task, Examples]:
    """Rows with no neutral one among them were made to choose a side, so the model is too."""
    if task.aspects or set(task.classes) != {*SENTIMENTS, "neutral"}:
        return task, examples
    if examples.targets[..., task.classes.index("neutral")].any():
        return task, examples
    return TWO_WAY, two_way(examples, task)


def _chances(results: pa.Table, prefix: str, names: tuple[str, ...]) -> NDArray[np.float64]:
    return np.stack([np.asarray(results[f"{prefix}_{name}"]) for name in names], axis=1)


def _normalised(chances: NDArray[np.float64]) -> NDArray[np.float64]:
    # Rounding can leave both sides of a surely neutral review at zero.
    chances = chances + 1e-12
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))
