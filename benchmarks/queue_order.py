"""How many opposite labels the first verdicts correct, in queue order and by lowest confidence.

python -m benchmarks.queue_order DATA_FOLDER [--model NAME] [--verdicts 500]

Each pool is scored and exported by the real commands, with no stars given. The public labels stand
in for reviewers. The audits that the queue mixes in count against it; the other order has none.
"""

import os
import tempfile
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import click
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.presets import siftwell
from recipes.data import REPORTING_ENGLISH, REPORTING_OTHERS, TRAINING_ENGLISH, TRAINING_OTHERS

OPPOSITE_OF = {0: "positive", 1: "negative"}


def pools(data: Path) -> dict[str, list[Path]]:
    def files(sources: tuple[str, ...], split: str) -> list[Path]:
        return [path for name in sources for path in sorted(data.glob(f"{name}_{split}.parquet"))]

    parts = {
        "English, from sources never trained on": files(REPORTING_ENGLISH, "t*"),
        "English, test splits of the training sources": files(TRAINING_ENGLISH, "test"),
        "other languages, test splits": files(REPORTING_OTHERS + TRAINING_OTHERS, "test"),
    }
    return {"all three in one queue": [path for part in parts.values() for path in part]} | parts


def corrected(pool: pa.Table, model: str, verdicts: int) -> tuple[int, int, int, int]:
    """The flagged rows, their opposite labels, and those among each order's first texts."""
    with tempfile.TemporaryDirectory() as folder:
        reviews, results, sheet = (
            Path(folder, f"{name}.parquet") for name in ("in", "out", "queue")
        )
        pq.write_table(pool.select(["text"]), reviews)
        with patch.dict(os.environ, SIFTWELL_HOME=folder, SIFTWELL_DATABASE_URL=""):
            siftwell("score", reviews, "--model", model, "-o", results)
            siftwell("review", "export", "-o", sheet, "--limit", verdicts)
        by_worth = pq.read_table(sheet)["text"].to_pylist()
        rows = list(zip(pool.to_pylist(), pq.read_table(results).to_pylist(), strict=True))
    flagged = [(given, scored) for given, scored in rows if scored["needs_review"]]
    confidence = {given["text"]: scored["confidence"] for given, scored in flagged}
    by_doubt = sorted(confidence, key=confidence.__getitem__)[:verdicts]
    opposite = Counter(
        given["text"]
        for given, scored in rows
        if scored["label"] and scored["label"] == OPPOSITE_OF.get(given["label"])
    )
    found = (sum(opposite[text] for text in texts) for texts in (confidence, by_doubt, by_worth))
    return len(flagged), next(found), next(found), next(found)


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--model", default="default", show_default=True)
@click.option("--verdicts", default=500, show_default=True)
def main(data: Path, model: str, verdicts: int) -> None:
    click.echo("| reviews | rows | flagged | opposite | by confidence | in queue order | ratio |")
    click.echo("|---|---|---|---|---|---|---|")
    schema = pa.schema([("text", pa.string()), ("label", pa.int64())])
    for name, paths in pools(data).items():
        pool = pa.concat_tables(
            pq.read_table(path, columns=schema.names).cast(schema) for path in paths
        )
        flagged, opposite, by_doubt, by_worth = corrected(pool, model, verdicts)
        click.echo(
            f"| {name} | {len(pool):,} | {flagged:,} | {opposite:,} | {by_doubt:,} | {by_worth:,} "
            f"| {by_worth / max(by_doubt, 1):.2f} |"
        )


if __name__ == "__main__":
    main()
