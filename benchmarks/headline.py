"""One table and one chart: speed beside accuracy, for Siftwell and each peer, on one core.

python -m benchmarks.headline DATA_FOLDER [--chart FILE.svg]

The peers' accuracies take a quarter of an hour, and are then kept in build/bench.
"""

import platform
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from joblib import Memory
from sklearn.metrics import balanced_accuracy_score

from benchmarks import bert_peers, engine
from benchmarks.chart import draw_chart
from recipes.data import PANEL
from siftwell.models.bundle import find_bundle
from siftwell.models.devices import core_count
from siftwell.models.evaluation.lines import table_lines
from siftwell.models.evaluation.tables import Table, percent
from siftwell.models.evaluation.tf_idf import fit_classifier
from siftwell.models.scorer import Scorer

MEDIUM_SET = "yelp_chain"
TF_IDF_ROWS = 15_000
# The transformers are timed on every fiftieth review, one at a time, so that none is padded.
EVERY = 50

cached = Memory("build/bench", verbose=0).cache


def labelled(path: Path, most: int) -> tuple[list[str], list[int]]:
    table = pq.read_table(path, columns=["text", "label"], filters=pc.field("label").is_valid())
    table = table.take(np.random.default_rng(0).permutation(len(table))[:most])
    return table["text"].to_pylist(), table["label"].to_pylist()


@cached
def tf_idf(data: Path) -> Callable[[Sequence[str]], np.ndarray]:
    paths = filter(Path.exists, (data / f"{name}_train.parquet" for name in PANEL))
    texts, labels = zip(*(labelled(path, TF_IDF_ROWS) for path in paths), strict=True)
    pooled = [text for some in texts for text in some]
    return fit_classifier(pooled, np.concatenate(labels), find_bundle().manifest)


def panel_accuracy(chances: Callable[[list[str]], Sequence[float]], data: Path, rows: int) -> float:
    sets = (labelled(data / f"{name}_test.parquet", rows) for name in PANEL)
    return fmean(
        balanced_accuracy_score(labels, np.asarray(chances(texts)) > 0.5) for texts, labels in sets
    )


def accuracies(scorer: Scorer, data: Path, rows: int) -> dict[str, float]:
    def ours(texts: list[str]) -> pa.ChunkedArray:
        return scorer.score(texts)["p_positive"]

    models = {engine.OURS: ours, "TF-IDF": tf_idf(data)} | {
        name: partial(cached(bert_peers.positive_chances), repository)
        for name, repository in bert_peers.PEERS.items()
    }
    return {name: panel_accuracy(chances, data, rows) for name, chances in models.items()}


def reviews_a_second(scorer: Scorer, data: Path, rounds: int) -> dict[str, float]:
    texts = engine.read_texts(data, MEDIUM_SET, scorer, tokens=150_000)
    lengths = scorer.encode(texts)[1].lengths
    contestants = engine.lstm_contestants(scorer, texts, engine.onnx_peers(scorer))
    contestants["TF-IDF"] = partial(tf_idf(data), texts), lengths.sum()
    for name, repository in bert_peers.PEERS.items():
        work = partial(bert_peers.classifier(repository), texts[::EVERY], batch_size=1)
        contestants[name] = work, lengths[::EVERY].sum()
    speeds = engine.tokens_a_second(contestants, rounds)
    return {name: speed / lengths.mean() for name, speed in speeds.items()}


def hardware(scorer: Scorer) -> str:
    described = Path("/proc/cpuinfo")
    found = described.exists() and re.search(r"model name\s*: (.*)", described.read_text())
    processor = found[1] if found else platform.machine()
    return f"one of {core_count()} cores of {processor}, engine {scorer.engine.name}"


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--rows", default=300, help="Test rows from each set of the panel.")
@click.option("--rounds", default=5)
@click.option("--chart", type=click.Path(path_type=Path), help="Where to draw the speeds.")
def main(data: Path, rows: int, rounds: int, chart: Path | None) -> None:
    scorer = Scorer(find_bundle(), "cpu", threads=1)
    right = accuracies(scorer, data, rows)
    speeds = reviews_a_second(scorer, data, rounds)
    lines = [
        (
            name,
            f"{speed:,.1f}",
            f"{speeds[engine.OURS] / speed:.2f}x",
            percent(right[name]) if name in right else "",
        )
        for name, speed in speeds.items()
    ]
    click.echo(f"Model {scorer.bundle.hash}, on {hardware(scorer)}")
    header = ("Medium reviews", "Reviews/s", "Siftwell's lead", f"Panel, {rows} rows a set")
    click.echo("\n".join(table_lines(Table(header, lines))))
    if chart:
        draw_chart(speeds, right, chart)


if __name__ == "__main__":
    main()
