"""One table and one chart: speed beside accuracy, for Siftwell and each peer, on one core.

python -m benchmarks.speed.headline DATA_FOLDER [--chart FILE.svg]

Training the peers and finding their accuracy take a quarter of an hour, once.
"""

import platform
import random
import re
from functools import partial
from pathlib import Path
from statistics import fmean

import click
import numpy as np
import torch
from sklearn.metrics import balanced_accuracy_score

from benchmarks import bert_peers
from benchmarks.speed import engine, linear_peers
from benchmarks.speed.chart import draw_chart
from benchmarks.speed.linear_peers import Leaning, cached
from benchmarks.speed.releases import OURS
from recipes.data import REPORTING_ENGLISH, REPORTING_OTHERS, read_rows
from siftwell.models.bundle import find_bundle
from siftwell.models.scorer import Scorer

GROUPS = {
    "English: sources new to all": REPORTING_ENGLISH,
    "13 languages: sources new only to the BERTs": REPORTING_OTHERS,
}
# The transformers are timed on this many reviews, spread over the lengths.
TRANSFORMER_REVIEWS = 48


def accuracy(leaning: Leaning, data: Path, sources: tuple[str, ...], most: int) -> float:
    """Two-way and balanced, as the mean over the sources' test splits."""

    def on(source: str) -> float:
        rows = [row for row in read_rows(data, source, "test") if row.label != "neutral"]
        rows = random.Random(0).sample(rows, min(most, len(rows)))
        found = leaning([row.text for row in rows]) > 0
        return balanced_accuracy_score([row.label == "positive" for row in rows], found)

    return fmean(map(on, sources))


def our_leaning(scorer: Scorer, texts: list[str]) -> np.ndarray:
    results = scorer.score(texts)
    return results["p_positive"].to_numpy() - results["p_negative"].to_numpy()


def transformer_leaning(repository: str, texts: list[str]) -> np.ndarray:
    return np.array(cached(bert_peers.positive_chances)(repository, texts)) - 0.5


def reviews_a_second(
    scorer: Scorer, linear: dict[str, Leaning], texts: list[str], rounds: int
) -> dict[str, float]:
    """A transformer has the speed of its faster precision."""
    every = max(len(texts) // TRANSFORMER_REVIEWS, 1)
    some = sorted(texts, key=len)[every // 2 :: every]
    contestants: engine.Contestants = {OURS: (partial(scorer.score, texts), 1)}
    contestants |= {name: (partial(leaning, texts), 1) for name, leaning in linear.items()}
    for name, repository in bert_peers.PEERS.items():
        for precision in bert_peers.PRECISIONS:
            work = partial(bert_peers.positive_chances, repository, some, precision)
            contestants[f"{name}, {precision}"] = work, len(some) / len(texts)
    speeds = engine.reviews_a_second(contestants, len(texts), rounds)
    for name in bert_peers.PEERS:
        by_precision = {kind: speeds.pop(f"{name}, {kind}") for kind in bert_peers.PRECISIONS}
        click.echo(f"{name}: " + ", ".join(f"{v:.1f}/s in {k}" for k, v in by_precision.items()))
        speeds[name] = max(by_precision.values())
    return speeds


def processor() -> str:
    described = Path("/proc/cpuinfo")
    found = described.exists() and re.search(r"model name\s*: (.*)", described.read_text())
    return found[1] if found else platform.machine()


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--rows", default=200, help="Test rows from each source.")
@click.option("--rounds", default=3)
@click.option("--chart", type=click.Path(path_type=Path), help="Where to draw the figures.")
def main(data: Path, rows: int, rounds: int, chart: Path | None) -> None:
    torch.set_num_threads(1)
    scorer = Scorer(find_bundle(), "cpu", threads=1)
    linear = {
        "fastText": linear_peers.fast_text_leaning(data),
        "TF-IDF": linear_peers.tf_idf_leaning(data),
    }
    leanings = {OURS: partial(our_leaning, scorer), **linear} | {
        name: partial(transformer_leaning, repository)
        for name, repository in bert_peers.PEERS.items()
    }
    right = {
        group: {name: accuracy(leaning, data, sources, rows) for name, leaning in leanings.items()}
        for group, sources in GROUPS.items()
    }
    speeds = reviews_a_second(scorer, linear, engine.read_texts(data, "medium", 2_000_000), rounds)
    click.echo(
        f"Model {scorer.bundle.hash}, engine {scorer.engine.name}, one core of {processor()}"
    )
    click.echo(f"{'':12}{'Reviews/s':>12}{'Lead':>10}" + "".join(f"   {group}" for group in GROUPS))
    for name, speed in speeds.items():
        shares = "".join(f"{right[group][name]:{len(group) + 3}.1%}" for group in GROUPS)
        click.echo(f"{name:12}{speed:12,.1f}{speeds[OURS] / speed:9,.2f}x{shares}")
    if chart:
        draw_chart(speeds, right, chart)


if __name__ == "__main__":
    main()
