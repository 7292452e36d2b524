"""Accuracy of a sentiment model on the public test sets, the behavioural suite and CheckList.

python -m benchmarks.accuracy DATA_FOLDER [--model M] [--rows N] [--bert] [PART...]
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

import click
import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray
from sklearn.metrics import f1_score

import siftwell
from benchmarks import checklist
from recipes import data as sets
from siftwell.models.evaluation import suite
from siftwell.models.evaluation.lines import suite_lines, table_lines
from siftwell.models.evaluation.tables import Table, percent
from siftwell.models.scorer import Scorer

SOURCES = {
    "panel": sets.PANEL,
    "english": sets.REPORTING_ENGLISH,
    "natural": sets.CHOOSING,
    "others": sets.REPORTING_OTHERS,
    "trained": sets.TRAINING_OTHERS,
}
NEGATIVE, NEUTRAL, POSITIVE = range(3)

Figures = dict[str, float | None]


@dataclass(frozen=True)
class Answers:
    chances: NDArray[np.float64]  # [rows, 3]
    flagged: NDArray[np.bool_]

    @property
    def positive(self) -> NDArray[np.float64]:
        """The chance of positive, given that it is not neutral."""
        return self.chances[:, POSITIVE] / self.chances[:, [NEGATIVE, POSITIVE]].sum(axis=1)


def ask(scorer: Scorer, texts: Sequence[str]) -> Answers:
    table = scorer.score(texts)
    columns = [
        table[f"p_{label}"].to_numpy() if label in scorer.bundle.labels else np.zeros(len(table))
        for label in sets.LABELS
    ]
    return Answers(np.stack(columns, axis=1), table["needs_review"].to_numpy())


def ask_bert(texts: Sequence[str]) -> Answers:
    from recipes.pretrained import star_chances

    chances = np.add.reduceat(star_chances(texts), [0, 2, 3], axis=1)
    return Answers(chances, np.zeros(len(texts), bool))


def sample(data: Path, source: str, most: int | None) -> tuple[list[str], NDArray[np.int64]]:
    """Texts of a test split, and their labels' places."""
    rows = sets.read_rows(data, source, "test")
    rows = random.Random(0).sample(rows, min(len(rows), most or len(rows)))
    return [row.text for row in rows], np.array([sets.LABELS.index(row.label) for row in rows])


def measure(answers: Answers, truth: NDArray[np.int64]) -> Figures:
    is_positive, given = answers.positive > 0.5, answers.chances.argmax(axis=1)
    recalls = is_positive[truth == POSITIVE].mean(), 1 - is_positive[truth == NEGATIVE].mean()
    distances = np.abs(given - truth)[~answers.flagged]
    return {
        "Two-way": fmean(recalls),
        "Three-way F1": f1_score(truth, given, average="macro") if NEUTRAL in truth else None,
        "Flagged": answers.flagged.mean(),
        "Opposite": (distances == 2).mean() if len(distances) else None,
        "Near miss": (distances == 1).mean() if len(distances) else None,
    }


def show(title: str, rows: Mapping[str, Figures]) -> None:
    columns = list(next(iter(rows.values())))
    found = {
        name: [row[name] for row in rows.values() if row[name] is not None] for name in columns
    }
    rows = {**rows, "Mean": {name: fmean(each) if each else None for name, each in found.items()}}
    lines = [(name, *map(percent, row.values())) for name, row in rows.items()]
    click.echo("\n".join(table_lines(Table((title, *columns), lines))))


def show_sources(scorer: Scorer, data: Path, part: str, most: int | None, bert: bool) -> None:
    rows = {}
    for source in SOURCES[part]:
        texts, truth = sample(data, source, most)
        figures = rows[f"{source} ({len(texts):,})"] = measure(ask(scorer, texts), truth)
        if bert:
            peer = measure(ask_bert(texts), truth)
            figures |= {f"BERT {name}": peer[name] for name in ("Two-way", "Three-way F1")}
    show(part, rows)


def show_checklist(scorer: Scorer, data: Path, most: int | None) -> None:
    cases = checklist.two_class_rows(pq.read_table(data / "checklist_test.parquet"))
    cases = checklist.sample_cases(cases, most) if most else cases
    positive = ask(scorer, cases["text"].to_pylist()).positive.tolist()
    found = checklist.outcomes(cases, positive, by=("capability", "kind"))
    show("CheckList", {name: {"Passed": fmean(each)} for name, each in found.items()})
    click.echo(checklist.RULES)


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("parts", nargs=-1, type=click.Choice([*SOURCES, "suite", "checklist"]))
@click.option("--model", help="A shipped name or a bundle's folder.")
@click.option("--rows", type=click.IntRange(1), help="The most rows of a set, or cases of a test.")
@click.option("--bert", is_flag=True, help="Put the same rows to BERT. It needs the bench extra.")
def main(data: Path, parts: Sequence[str], model: str | None, rows: int | None, bert: bool) -> None:
    """Opposite labels and near misses are shares of the accepted rows."""
    scorer = siftwell.load(model)
    click.echo(f"Model {scorer.bundle.hash}, threshold {scorer.bundle.threshold:g}")
    runs = {part: partial(show_sources, scorer, data, part, rows, bert) for part in SOURCES} | {
        "suite": lambda: click.echo("\n".join(suite_lines(suite.run_suite(scorer)))),
        "checklist": partial(show_checklist, scorer, data, rows),
    }
    for part in parts or runs:
        runs[part]()


if __name__ == "__main__":
    main()
