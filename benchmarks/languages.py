"""How often the `language` column is the set's own, and how often the guard flags a review.

python -m benchmarks.languages DATA_FOLDER [--model M]
"""

from pathlib import Path

import click
import numpy as np

import siftwell
from benchmarks.accuracy import sample, show
from recipes.data import REPORTING_ENGLISH, REPORTING_OTHERS, language_of


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--model", help="A shipped name or a bundle's folder.")
def main(data: Path, model: str | None) -> None:
    scorer, rows = siftwell.load(model), {}
    for source in (*REPORTING_ENGLISH, *REPORTING_OTHERS):
        reading = scorer.reader.read(sample(data, source, None)[0])
        rows[source] = {
            "The set's language": np.mean(reading.languages == language_of(source)),
            "No language": np.mean(np.equal(reading.languages, None)),
            "Unfamiliar": reading.unfamiliar.mean(),
        }
    show("Source", rows)


if __name__ == "__main__":
    main()
