"""What fine-tuning on a few hundred verdicts gains at home, and costs on other sources.

python -m benchmarks.fine_tuning DATA_FOLDER [--model M] [--source S] [--verdicts N]
"""

import tempfile
from pathlib import Path
from statistics import fmean

import click
import numpy as np
import pyarrow as pa

import siftwell
from benchmarks.accuracy import Figures, ask, measure, sample, show
from recipes import data as sets
from siftwell.models.examples import LabelledFile
from siftwell.models.scorer import Scorer
from siftwell.models.training.presets import customise
from siftwell.models.training.run import train

_UNREADABLE_VERDICTS = 40


def verdicts(scorer: Scorer, data: Path, source: str, count: int) -> LabelledFile:
    """What a queue holds: the most doubtful rows, and some that the model cannot read."""
    rows = sets.read_rows(data, source)
    confidence = scorer.score([row.text for row in rows])["confidence"].to_numpy()
    chosen = [rows[row] for row in np.argsort(confidence)[: count - _UNREADABLE_VERDICTS]]
    chosen += sets.rows_in_other_languages()[::15][:_UNREADABLE_VERDICTS]
    columns = {"text": [row.text for row in chosen], "label": [row.label for row in chosen]}
    return LabelledFile("verdicts", pa.table(columns))


def figures(scorer: Scorer, data: Path, sources: list[str]) -> Figures:
    samples = [sample(data, source, None) for source in sources]
    found = [measure(ask(scorer, texts), truth) for texts, truth in samples]
    return {
        name: fmean(each[name] for each in found) for name in ("Two-way", "Flagged", "Opposite")
    }


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--model", help="A shipped name or a bundle's folder.")
@click.option("--source", default="en_airlines", help="Whose training split gives the verdicts.")
@click.option("--verdicts", "count", default=500)
def main(data: Path, model: str | None, source: str, count: int) -> None:
    before = siftwell.load(model)
    settings = customise(None, {}, before.bundle.manifest)
    with tempfile.TemporaryDirectory() as scratch:
        file = verdicts(before, data, source, count)
        after = Scorer(train([file], Path(scratch, "tuned"), settings, start=before.bundle)[0])
    groups = {
        source: [source],
        "other English sources": [name for name in sets.REPORTING_ENGLISH if name != source],
        "other languages": [name for name in sets.REPORTING_OTHERS if name != source],
    }
    unreadable = [row.text for row in sets.rows_in_other_languages()]
    for when, scorer in (("Before", before), ("After", after)):
        show(when, {name: figures(scorer, data, sources) for name, sources in groups.items()})
        flagged = scorer.reader.read(unreadable).unfamiliar.sum()
        click.echo(f"Unfamiliar: {flagged} of {len(unreadable)} reviews in other languages")


if __name__ == "__main__":
    main()
