"""The whole loop on a source that a model never saw: score, answer the queue, fine-tune, promote.

python -m benchmarks.review_loop DATA_FOLDER [--model M] [--domain SET]... [--answers N]

The public labels stand in for reviewers. Each fine-tune is judged on the source's test split.
"""

import os
import tempfile
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.presets import evaluate, siftwell
from siftwell.models.evaluation.lines import table_lines
from siftwell.models.evaluation.tables import Table, decimal, percent

VERDICTS = {0: "negative", 1: "positive", None: "neutral"}
# The default model was trained on neither.
DOMAINS = ("en_trustpilot", "en_airlines")


def answer_queue(pool: dict[str, str], model: str, answers: int, work: Path) -> Path:
    """Score the reviews, answer the head of the queue, and give the file of verdicts."""
    pq.write_table(pa.table({"text": list(pool)}), work / "pool.parquet")
    siftwell("score", work / "pool.parquet", "--model", model, "--source", "pool")
    siftwell("review", "export", "-o", sheet := work / "sheet.parquet", "--limit", answers)
    items = [item | {"verdict": pool[item["text"]]} for item in pq.read_table(sheet).to_pylist()]
    pq.write_table(pa.Table.from_pylist(items), sheet)
    siftwell("review", "import", sheet)
    siftwell("review", "verdicts", "-o", work / "verdicts.parquet")
    return work / "verdicts.parquet"


def loop(data: Path, domain: str, model: str, pool_rows: int, answers: int, work: Path) -> Table:
    os.environ.update(SIFTWELL_HOME=str(work), SIFTWELL_DATABASE_URL="")
    rows = pq.read_table(data / f"{domain}_train.parquet", columns=["text", "label"])
    drawn = rows.take(np.random.default_rng(0).permutation(len(rows))[:pool_rows]).to_pylist()
    verdicts = answer_queue({r["text"]: VERDICTS[r["label"]] for r in drawn}, model, answers, work)
    # Without its other columns, the file is trained on as any labelled file is.
    pq.write_table(pq.read_table(verdicts, columns=["text", "label"]), work / "plain.parquet")
    models = {"Before": model, "As a plain file": work / "plain", "As verdicts": work / "verdicts"}
    for folder in (work / "plain", work / "verdicts"):
        siftwell("train", folder.with_suffix(".parquet"), "--from", model, "-o", folder)
    test = data / f"{domain}_test.parquet"
    shares = ("accuracy", "review_load", "accepted_error", "accepted_opposite")
    figures = []
    for name, each in models.items():
        found = evaluate(each, test)
        shown = (percent(found[share]) for share in shares)
        figures.append((name, *shown, decimal(found["calibration_error"])))
    click.echo(f"\n{domain}\n{siftwell('model', 'compare', model, work / 'verdicts', test)}")
    header = ("Accuracy", "Flagged", "Wrong among accepted", "Opposite", "Calibration error")
    return Table((f"{pq.read_metadata(verdicts).num_rows} verdicts", *header), figures)


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--model", default="default")
@click.option("--domain", "domains", multiple=True, default=DOMAINS)
@click.option("--pool", "pool_rows", default=12_000, help="The most reviews to score.")
@click.option("--answers", default=500)
def main(data: Path, model: str, domains: tuple[str, ...], pool_rows: int, answers: int) -> None:
    for domain in domains:
        with tempfile.TemporaryDirectory() as folder:
            table = loop(data, domain, model, pool_rows, answers, Path(folder))
            click.echo("\n".join(table_lines(table)[1:]))


if __name__ == "__main__":
    main()
