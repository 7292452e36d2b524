"""Whether a candidate is worse than the current model, on the suite and on labelled reviews."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from siftwell.models.evaluation.figures import measure
from siftwell.models.evaluation.predictions import predict
from siftwell.models.evaluation.suite import Case, run_suite
from siftwell.models.examples import LabelledFile, read_examples

if TYPE_CHECKING:
    from siftwell.models.scorer import Scorer

DEFAULT_TOLERANCE = 0.01
# A capability has a few dozen cases, so only a collapse can be told from chance.
_CAPABILITY_TOLERANCE = 0.25
# Without it, a model could pass the suite's doubtful cases by flagging everything.
_LOAD_TOLERANCE = 0.1
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Check:
    name: str
    current: float
    candidate: float
    tolerance: float
    lower_is_better: bool = False

    @property
    def regressed(self) -> bool:
        fall = self.current - self.candidate
        return (-fall if self.lower_is_better else fall) > self.tolerance + _ROUNDING


def compare(
    current: "Scorer",
    candidate: "Scorer",
    files: Sequence[LabelledFile],
    cases: Sequence[Case],
    tolerance: float,
) -> list[Check]:
    """Both must have the same task. Each flags by its own threshold, as it would in a job."""
    checks = list(_on_suite(current, candidate, cases, tolerance))
    if files:
        examples, _ = read_examples(files, current.bundle.manifest.task)
        old, new = (measure(predict(scorer, examples)) for scorer in (current, candidate))
        checks += [
            Check("data: accuracy", old.accuracy, new.accuracy, tolerance),
            Check(
                "data: balanced accuracy", old.balanced_accuracy, new.balanced_accuracy, tolerance
            ),
            _load_check("data: flagged", old.review_load, new.review_load, tolerance),
        ]
    return checks


def _on_suite(
    current: "Scorer", candidate: "Scorer", cases: Sequence[Case], tolerance: float
) -> Iterator[Check]:
    old, new = (run_suite(scorer, cases) for scorer in (current, candidate))
    if not old:
        return
    count = sum(each.cases for each in old.values())
    passed = [sum(each.passed for each in suite.values()) / count for suite in (old, new)]
    yield Check("suite", passed[0], passed[1], tolerance)
    for name in old:
        leeway = max(tolerance, _CAPABILITY_TOLERANCE)
        yield Check(f"suite: {name}", old[name].pass_rate, new[name].pass_rate, leeway)
    flagged = [sum(e.flagged * e.cases for e in suite.values()) / count for suite in (old, new)]
    yield _load_check("suite: flagged", flagged[0], flagged[1], tolerance)


def _load_check(name: str, current: float, candidate: float, tolerance: float) -> Check:
    return Check(name, current, candidate, max(tolerance, _LOAD_TOLERANCE), lower_is_better=True)
