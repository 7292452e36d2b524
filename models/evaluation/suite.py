"""The behavioural suite: fixed sentences that each test one capability. It is model-labelled."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import TYPE_CHECKING

from siftwell.errors import InputError
from siftwell.models.examples import LabelledFile
from siftwell.models.labels import SENTIMENTS, UnknownLabelError, normal_name, read_labels
from siftwell.models.manifest import Task

if TYPE_CHECKING:
    from siftwell.models.scorer import Scorer

DOUBTFUL = "doubtful"
OWN_CAPABILITY = "own_cases"


@dataclass(frozen=True)
class Answer:
    label: str | None  # None when the text could not be read or scored
    flagged: bool


@dataclass(frozen=True)
class Case:
    capability: str
    label: str  # negative, positive or doubtful
    text: str

    def is_passed_by(self, answer: Answer) -> bool:
        if self.label == DOUBTFUL:
            return answer.flagged or answer.label in ("neutral", "mixed")
        return answer.label == self.label


@dataclass(frozen=True)
class Failure:
    text: str
    expected: str
    label: str | None
    flagged: bool


@dataclass(frozen=True)
class Capability:
    cases: int
    passed: int
    pass_rate: float
    # A model can pass the doubtful cases by flagging everything; this shows it.
    flagged: float
    failures: list[Failure]


def run_suite(
    scorer: "Scorer", extra_cases: Sequence[Case] = (), threshold: float | None = None
) -> dict[str, Capability]:
    """Results by capability; none for a model whose labels are not a whole review's sentiment."""
    if not judges_sentiment(scorer.bundle.manifest.task):
        return {}
    cases = [*shipped_cases(), *extra_cases]
    return judge(cases, answer_cases(scorer, cases, threshold))


def answer_cases(
    scorer: "Scorer", cases: Sequence[Case], threshold: float | None = None
) -> list[Answer]:
    results = scorer.score([case.text for case in cases], threshold=threshold).to_pylist()
    return [Answer(row["label"], row["needs_review"]) for row in results]


def judges_sentiment(task: Task) -> bool:
    return not task.aspects and set(SENTIMENTS) <= set(task.classes)


def judge(cases: Sequence[Case], answers: Sequence[Answer]) -> dict[str, Capability]:
    grouped: dict[str, list[tuple[Case, Answer]]] = {}
    for case, answer in zip(cases, answers, strict=True):
        grouped.setdefault(case.capability, []).append((case, answer))
    return {name: _capability(pairs) for name, pairs in grouped.items()}


def shipped_cases() -> list[Case]:
    lines = (files(__package__) / "suite.csv").read_text("utf-8").splitlines()
    return [Case(**row) for row in csv.DictReader(lines)]


def read_cases(file: LabelledFile) -> list[Case]:
    """From the columns `text`, `label` and, if there is one, `capability`."""
    texts, cells = file.column("text"), file.column("label")
    try:
        beliefs = read_labels(cells, (*SENTIMENTS, DOUBTFUL))
    except UnknownLabelError as error:
        raise InputError(
            f"{file.place(error.row)}: {error.cause} Use negative, positive or doubtful."
        ) from error
    if None in texts or None in beliefs:
        raise InputError(f"{file.name}: a case lacks its text or label. Fill in every row.")
    return [
        Case(
            normal_name(capability or OWN_CAPABILITY),
            next((name for name in SENTIMENTS if belief.get(name, 0) > 0.5), DOUBTFUL),
            text,
        )
        for capability, belief, text in zip(file.column("capability"), beliefs, texts, strict=True)
        if belief is not None and text
    ]


def _capability(pairs: Sequence[tuple[Case, Answer]]) -> Capability:
    failures = [
        Failure(case.text, case.label, answer.label, answer.flagged)
        for case, answer in pairs
        if not case.is_passed_by(answer)
    ]
    passed = len(pairs) - len(failures)
    flagged = sum(answer.flagged for _, answer in pairs)
    return Capability(len(pairs), passed, passed / len(pairs), flagged / len(pairs), failures)
