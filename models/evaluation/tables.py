"""Figures as tables of words, written once for both the terminal and the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from siftwell.models.evaluation.baselines import Contender
from siftwell.models.evaluation.comparison import Check
from siftwell.models.evaluation.figures import Aspects, Figures
from siftwell.models.evaluation.run import Evaluation
from siftwell.models.evaluation.suite import Capability

_CONTENDERS = {"word_list": "Word list", "tf_idf": "TF-IDF"}
_NO_FIGURE = "-"


@dataclass(frozen=True)
class Table:
    """The first column names each row; the others hold figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    marked: int | None = None  # the row that a reader looks for first


def percent(share: float | None) -> str:
    return _NO_FIGURE if share is None else f"{share:.1%}"


def decimal(number: float | None) -> str:
    return _NO_FIGURE if number is None else f"{number:.3f}"


def counted(rows: int) -> str:
    return f"{rows:,} row{'s' * (rows != 1)}"


def headlines(figures: Figures) -> dict[str, str]:
    shown = {
        "Accuracy": percent(figures.accuracy),
        "Balanced accuracy": percent(figures.balanced_accuracy),
        "Macro F1": percent(figures.macro_f1),
        "Calibration error": decimal(figures.calibration_error),
        f"Flagged at {figures.threshold:g}": percent(figures.review_load),
        "Wrong among accepted": percent(figures.accepted_error),
    }
    if figures.opposite is not None:
        shown["Opposite among accepted"] = percent(figures.accepted_opposite)
        shown["Opposite label"] = percent(figures.opposite)
        shown["Near miss"] = percent(figures.near_misses)
    if figures.mean_absolute_error is not None:
        shown["Mean absolute error"] = decimal(figures.mean_absolute_error)
        shown["Mean absolute error of expected stars"] = decimal(figures.expected_stars_error)
    if figures.aspects:
        shown["Polarity given the aspect"] = percent(figures.aspects.overall.polarity_accuracy)
        shown["Aspect detection F1"] = percent(figures.aspects.overall.detection_f1)
    return shown


def unjudged_notes(figures: Figures) -> list[str]:
    notes = [
        f"Left out {counted(rows)} that could not be scored ({error})."
        for error, rows in figures.errors.items()
    ]
    if figures.undecided:
        notes.append(
            f"Left out {counted(figures.undecided)} whose label picks no class, such as neutral; "
            f"the model flags {percent(figures.undecided_flagged)} of them."
        )
    if figures.unlabelled:
        notes.append(
            f"The model gave no label to {counted(figures.unlabelled)} that it cannot read. "
            "They count as flagged and as not right, but not as mistakes."
        )
    if figures.called_neutral is not None:
        notes.append(
            "No row is labelled neutral, so each is judged by the likelier of negative and "
            f"positive. In a job, {percent(figures.called_neutral)} of them would be neutral."
        )
    return notes


def left_out_notes(evaluation: Evaluation) -> list[str]:
    """A sentence for each reason why a row is in no figure, or is judged in another way."""
    notes = unjudged_notes(evaluation.figures)
    if rows := evaluation.left_out:
        notes.append(f"Left out {counted(rows)} with no label, or with no text or too long a one.")
    if aspects := evaluation.unknown_aspects:
        notes.append(f"Left out the aspects that the model does not know: {', '.join(aspects)}.")
    return notes


def class_table(figures: Figures) -> Table:
    rows = [
        (label, f"{each.rows:,}", *map(percent, (each.precision, each.recall, each.f1)))
        for label, each in figures.classes.items()
    ]
    return Table(("Class", "Rows", "Precision", "Recall", "F1"), rows)


def confusion_table(figures: Figures) -> Table:
    rows = [
        (label, *(f"{count:,}" for count in counts))
        for label, counts in zip(figures.classes, figures.confusion, strict=True)
    ]
    return Table(("True ↓ given →", *figures.classes), rows)


def confused_pairs_table(figures: Figures, most: int = 15) -> Table:
    """For so many classes that the whole matrix cannot be read."""
    labels = list(figures.classes)
    pairs = [
        (count, f"{labels[true]} → {labels[given]}")
        for true, counts in enumerate(figures.confusion)
        for given, count in enumerate(counts)
        if count and true != given
    ]
    commonest = sorted(pairs, key=lambda pair: -pair[0])[:most]
    return Table(("Most confused: true → given", "Rows"), [(p, f"{n:,}") for n, p in commonest])


def threshold_table(figures: Figures) -> Table:
    columns = {"Flagged": "review_load", "Wrong among accepted": "accepted_error"}
    if figures.opposite is not None:
        columns["Opposite among accepted"] = "accepted_opposite"
    columns["Mistakes caught"] = "mistakes_caught"
    rows = [
        (
            f"{each.threshold:g}" + " (in use)" * (each.threshold == figures.threshold),
            *(percent(getattr(each, name)) for name in columns.values()),
        )
        for each in figures.thresholds
    ]
    in_use = [each.threshold for each in figures.thresholds].index(figures.threshold)
    return Table(("Threshold", *columns), rows, in_use)


def aspect_table(aspects: Aspects) -> Table:
    rows = [
        (
            name,
            f"{each.mentions:,}",
            percent(each.polarity_accuracy),
            *map(percent, (each.detection_precision, each.detection_recall, each.detection_f1)),
        )
        for name, each in [*aspects.by_aspect.items(), ("All aspects", aspects.overall)]
    ]
    header = ("Aspect", "Mentions", "Polarity", "Detection precision", "Recall", "F1")
    return Table(header, rows, len(rows) - 1)


def baseline_table(contenders: Mapping[str, Contender], title: str) -> Table:
    model = contenders["model"]
    header = [f"On {counted(model.rows)}", "Accuracy", "Balanced", "Macro F1"]
    rows = [
        [
            f"Model {title}" if each is model else f"{_CONTENDERS[name]} ({each.method})",
            *map(percent, (each.accuracy, each.balanced_accuracy, each.macro_f1)),
        ]
        for name, each in contenders.items()
    ]
    if model.mean_absolute_error is not None:
        header.append("Mean absolute error")
        for row, each in zip(rows, contenders.values(), strict=True):
            row.append(decimal(each.mean_absolute_error))
    return Table(header, rows, 0)


def suite_table(suite: Mapping[str, Capability]) -> Table:
    rows = [
        (name, f"{each.passed}/{each.cases}", percent(each.pass_rate), percent(each.flagged))
        for name, each in suite.items()
    ]
    return Table(("Behavioural suite (model-labelled)", "Passed", "Share", "Flagged"), rows)


def comparison_table(checks: Sequence[Check], names: tuple[str, str]) -> Table:
    rows = [
        (
            check.name,
            f"{check.rows:,}",
            *map(percent, (check.current, check.candidate)),
            f"{100 * (check.candidate - check.current):+.1f} ± {100 * check.margin:.1f}",
            check.finding,
        )
        for check in checks
    ]
    return Table(("", "Rows", *names, "Change", ""), rows)
