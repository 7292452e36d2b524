"""One whole evaluation, from labelled files to all that is printed, dumped or drawn."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from siftwell.errors import InputError
from siftwell.models.evaluation.baselines import Contender, compare_with_baselines
from siftwell.models.evaluation.figures import Figures, measure
from siftwell.models.evaluation.mistakes import Mistake, confident_mistakes
from siftwell.models.evaluation.predictions import predict
from siftwell.models.evaluation.suite import Capability, Case, run_suite
from siftwell.models.examples import LabelledFile, find_task, read_examples
from siftwell.models.manifest import Checkpoint, Task

if TYPE_CHECKING:
    from siftwell.models.scorer import Scorer


@dataclass(frozen=True)
class Evaluation:
    model: str
    title: str  # the model's name with its hash
    files: list[str]
    left_out: int  # rows with no label, no text or too long a text
    unknown_aspects: list[str]  # in the files and not in the model, so their rows are left out too
    figures: Figures
    baselines: dict[str, Contender]
    suite: dict[str, Capability]
    history: tuple[Checkpoint, ...]
    mistakes: list[Mistake]

    def as_json(self) -> dict[str, Any]:
        """With the figures at the top level."""
        rest = asdict(self)
        rest["history"] = [point.model_dump() for point in self.history]
        figures = rest.pop("figures")
        return {"model": self.model, **figures, **rest}


def evaluate(
    scorer: "Scorer",
    files: Sequence[LabelledFile],
    *,
    title: str | None = None,
    threshold: float | None = None,
    extra_cases: Sequence[Case] = (),
    baselines: bool = True,
    baseline_files: Sequence[LabelledFile] = (),
) -> Evaluation:
    """Without `baseline_files` to learn from, the TF-IDF baseline is cross-validated."""
    manifest = scorer.bundle.manifest
    unknown_aspects = _unknown_aspects(files, manifest.task)
    examples, left_out = read_examples(files, manifest.task)
    training = read_examples(baseline_files, manifest.task)[0] if baseline_files else None
    predictions = predict(scorer, examples, threshold)
    return Evaluation(
        model=scorer.bundle.hash,
        title=title or scorer.bundle.hash,
        files=[file.name for file in files],
        left_out=left_out,
        unknown_aspects=unknown_aspects,
        figures=measure(predictions),
        baselines=compare_with_baselines(predictions, training) if baselines else {},
        suite=run_suite(scorer, extra_cases, threshold),
        history=manifest.history,
        mistakes=confident_mistakes(scorer, predictions),
    )


def _unknown_aspects(files: Sequence[LabelledFile], task: Task) -> list[str]:
    if not task.aspects:
        return []
    found = find_task(files, "aspects", any_labels=False).aspects
    unknown = [aspect for aspect in found if aspect not in task.aspects]
    if len(unknown) == len(found):
        raise InputError(
            f"The model knows none of the files' aspects. Use its own: {', '.join(task.aspects)}."
        )
    return unknown
