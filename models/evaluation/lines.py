"""Figures as lines for a terminal. Labels come from users, so callers print them as plain text."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from siftwell.models.evaluation import tables
from siftwell.models.evaluation.figures import Figures, measure
from siftwell.models.evaluation.predictions import NothingToJudgeError, predict
from siftwell.models.evaluation.run import Evaluation
from siftwell.models.evaluation.suite import Capability, Case, run_suite
from siftwell.models.evaluation.tables import Table
from siftwell.models.examples import Examples

if TYPE_CHECKING:
    from siftwell.models.scorer import Scorer

_MOST_CLASSES_IN_MATRIX = 8


def evaluation_lines(evaluation: Evaluation) -> list[str]:
    figures = evaluation.figures
    is_narrow = len(figures.classes) <= _MOST_CLASSES_IN_MATRIX
    shown = [
        tables.confusion_table(figures) if is_narrow else tables.confused_pairs_table(figures),
        tables.threshold_table(figures),
        *(
            [tables.baseline_table(evaluation.baselines, evaluation.title)]
            if evaluation.baselines
            else []
        ),
    ]
    return [
        f"Model {evaluation.title} on {tables.counted(figures.rows)}",
        *figure_lines(figures),
        *(line for table in shown for line in table_lines(table)),
        *suite_lines(evaluation.suite),
    ]


def trained_model_lines(
    scorer: "Scorer", held_out: Examples, extra_cases: Sequence[Case] = ()
) -> list[str]:
    """What is said about a model as soon as it is trained."""
    suite = run_suite(scorer, extra_cases)
    lines = [*_held_out_lines(scorer, held_out), *suite_lines(suite)]
    if extra_cases and not suite:
        lines += ["", "Your cases were not run: the suite needs a model of negative and positive."]
    return lines


def _held_out_lines(scorer: "Scorer", held_out: Examples) -> list[str]:
    try:
        figures = measure(predict(scorer, held_out))
    except NothingToJudgeError:
        return ["No labelled row was held out. Measure the model with `siftwell evaluate`."]
    return [
        f"On {tables.counted(figures.rows)} held out. They also chose the weights and the "
        "threshold, so new rows may do worse.",
        *tables.unjudged_notes(figures),
        *figure_lines(figures),
    ]


def figure_lines(figures: Figures) -> list[str]:
    """The headline figures, then each class and each aspect."""
    # These need no header, so the first of them stands in its place.
    first, *others = tables.headlines(figures).items()
    return [
        *table_lines(Table(first, others)),
        *table_lines(tables.class_table(figures)),
        *(table_lines(tables.aspect_table(figures.aspects)) if figures.aspects else []),
    ]


def suite_lines(suite: Mapping[str, Capability]) -> list[str]:
    return table_lines(tables.suite_table(suite))


def table_lines(table: Table) -> list[str]:
    """An empty line, then the aligned table; nothing for a table without rows."""
    if not table.rows:
        return []
    rows = [table.header, *table.rows]
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    aligned = ([name.ljust(first), *map(str.rjust, cells, others)] for name, *cells in rows)
    return ["", *("  ".join(cells).rstrip() for cells in aligned)]
