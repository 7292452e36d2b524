"""An aspects model on the public test splits, and how often it finds food where there is none.

python -m benchmarks.aspects DATA_FOLDER [--model M] [--validation]

Each set is judged on the aspects that it annotates, as recipes/aspect_rows/annotated.py maps them.
"""

from pathlib import Path
from statistics import fmean

import click
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recipes.aspect_rows.annotated import SETS, read_set, spelled_out
from recipes.aspects import annotated_texts
from siftwell import load
from siftwell.models.evaluation.figures import measure
from siftwell.models.evaluation.lines import table_lines
from siftwell.models.evaluation.predictions import predict
from siftwell.models.evaluation.tables import Table, percent
from siftwell.models.examples import LabelledFile, read_examples
from siftwell.models.manifest import NOT_MENTIONED
from siftwell.models.scorer import Scorer

# The aspects model learns from no row of the first three.
NOT_ABOUT_FOOD = (
    *("amazon_alexa", "apps_mixed", "en_courses", "es_muchocine", "ko_nsmc"),
    *("imdb", "womens_clothing", "apps_appstore", "fr_insurance", "de_healthapps"),
)
_MOST_ROWS = 2_000


def accuracy_table(scorer: Scorer, data: Path, validation: bool) -> Table:
    held_out = annotated_texts(data, None)[1] if validation else {}
    figures: dict[str, tuple[float | None, ...]] = {}
    for name in SETS:
        rows = spelled_out(held_out[name] if validation else read_set(data, name, "test"))
        file = LabelledFile(name, pa.Table.from_pylist(rows))
        found = measure(predict(scorer, read_examples([file], scorer.bundle.manifest.task)[0]))
        assert found.aspects
        overall = found.aspects.overall
        figures[name] = (
            overall.detection_precision,
            overall.detection_recall,
            overall.detection_f1,
            overall.polarity_accuracy,
            found.review_load,
        )
    others = [figures[name] for name, each in SETS.items() if each.domain != "restaurants"]
    figures["Mean outside restaurants"] = tuple(
        fmean(share or 0 for share in column) for column in zip(*others, strict=True)
    )
    header = ("Set", "Detection precision", "Recall", "F1", "Polarity", "Flagged")
    return Table(header, [(name, *map(percent, row)) for name, row in figures.items()])


def food_table(scorer: Scorer, data: Path, split: str) -> Table:
    rows = []
    for name in NOT_ABOUT_FOOD:
        texts = pq.read_table(data / f"{name}_{split}.parquet")["text"]
        sample = texts.take(np.random.default_rng(0).permutation(len(texts))[:_MOST_ROWS])
        food = np.asarray(scorer.score(sample)["aspect_food"].drop_null())
        rows.append((name, f"{len(food):,}", percent(float(np.mean(food != NOT_MENTIONED)))))
    return Table(("Not about food", "Rows", "Food is found"), rows)


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--model", default="aspects")
@click.option("--validation", is_flag=True, help="On rows that may choose a recipe, not on tests.")
def main(data: Path, model: str, validation: bool) -> None:
    scorer = load(model)
    split = "train" if validation else "test"
    for table in (accuracy_table(scorer, data, validation), food_table(scorer, data, split)):
        click.echo("\n".join(table_lines(table)))


if __name__ == "__main__":
    main()
