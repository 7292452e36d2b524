"""Text to result columns on one core, beside fastText, ONNX Runtime and textbook PyTorch.

python -m benchmarks.speed.engine DATA_FOLDER [--against COMMIT]
"""

import random
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import accumulate
from pathlib import Path

import click
import numpy as np
import torch

from benchmarks.speed.linear_peers import cleaned, fast_text
from benchmarks.speed.lstm_peers import Batch, OnnxLstm, Rows, sorted_batches, textbook_loop
from benchmarks.speed.releases import OURS, against_option, release_at
from benchmarks.timing import median_seconds, seconds_of
from recipes.data import REPORTING_OTHERS, read_rows
from siftwell.models.network import Network, build_network
from siftwell.models.scorer import Scorer, calibrated_view
from siftwell.registry.lookup import open_bundle

SETS = {
    "long": ("imdb",),
    "medium": ("yelp_chain",),
    "short": ("apps_appstore",),
    "other languages": REPORTING_OTHERS,
}
BATCH_SIZES = (4, 8, 16, 32, 64, 128)
# The textbook loop, and the search for a batch size, are timed on every sixteenth review.
EVERY = 16

# By name: the work to time, and the share of the reviews that it reads.
Contestants = dict[str, tuple[Callable[[], object], float]]


def read_texts(data: Path, kind: str, characters: int) -> list[str]:
    """Distinct reviews in random order, up to a number of characters."""
    texts = list({row.text: None for source in SETS[kind] for row in read_rows(data, source)})
    random.Random(0).shuffle(texts)
    totals = accumulate(map(len, texts))
    return [text for text, total in zip(texts, totals, strict=True) if total <= characters]


def token_rows(scorer: Scorer, texts: list[str]) -> Rows:
    sequences = scorer.encode(texts)[1]
    return [row for row in np.split(sequences.ids, sequences.offsets[1:-1]) if len(row)]


def errors_line(scorer: Scorer, network: Network, peer: OnnxLstm, texts: list[str]) -> str:
    """How far each int8 engine is from PyTorch in float32."""

    def view(logits: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
        columns = calibrated_view(logits.double().numpy()[:, None], scorer.bundle.manifest)
        return np.stack([columns[f"p_{name}"] for name in scorer.bundle.labels]), columns["label"]

    rows, sequences = token_rows(scorer, texts), scorer.encode(texts)[1]
    right, right_labels = view(textbook_loop(network, rows))
    ours, labels = view(torch.from_numpy(scorer.logits(sequences)[sequences.lengths > 0, 0]))
    theirs, _ = view(peer.logits(sorted_batches(rows, 8)))
    errors, peer_errors = np.abs(ours - right), np.abs(theirs - right)
    if peer_errors.mean() > 0.01:
        raise SystemExit(f"ONNX Runtime is {peer_errors.mean():.3f} off the reference on average.")
    differing = labels != right_labels
    unflagged = differing & (ours.max(axis=0) >= scorer.bundle.threshold)
    return (
        f"Error in probability: mean {errors.mean():.5f}, largest {errors.max():.4f} "
        f"(ONNX Runtime int8: {peer_errors.mean():.5f}, {peer_errors.max():.4f}). "
        f"Of {len(rows):,} labels {differing.sum()} differ, {unflagged.sum()} of them unflagged."
    )


def onnx_peers(network: Network) -> dict[str, OnnxLstm]:
    return {f"ONNX Runtime {kind}": OnnxLstm(network, kind) for kind in ("int8", "float32")}


def lstm_contestants(network: Network, peers: dict[str, OnnxLstm], rows: Rows) -> Contestants:
    """They get token ids for nothing, and ONNX Runtime gets ready batches and skips pooling."""
    share = sum(map(len, rows[::EVERY])) / sum(map(len, rows))
    return {name: (_at_best_batch_size(peer, rows), 1) for name, peer in peers.items()} | {
        "PyTorch, textbook": (partial(textbook_loop, network, rows[::EVERY]), share)
    }


def reviews_a_second(contestants: Contestants, reviews: int, rounds: int) -> dict[str, float]:
    seconds = median_seconds({name: work for name, (work, _) in contestants.items()}, rounds)
    return {name: reviews * share / seconds[name] for name, (_, share) in contestants.items()}


def _at_best_batch_size(peer: OnnxLstm, rows: Rows) -> Callable[[], None]:
    def run(batches: list[Batch]) -> None:
        deque(peer.states(batches), maxlen=0)

    def rate(size: int) -> float:
        # Some batches of the whole, so that they are as even as in the timed run.
        batches = sorted_batches(rows, size)[::-EVERY]
        tokens = sum(inputs["lengths"].sum() for _, inputs in batches)
        return tokens / min(seconds_of(partial(run, batches)) for _ in range(2))

    return partial(run, sorted_batches(rows, max(BATCH_SIZES, key=rate)))


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--model", default="default")
@click.option("--characters", default=2_000_000, help="The most to take for each kind of review.")
@click.option("--rounds", default=5)
@against_option
def main(data: Path, model: str, characters: int, rounds: int, against: str | None) -> None:
    torch.set_num_threads(1)
    scorer, both = (Scorer(open_bundle(model), "cpu", threads) for threads in (1, 2))
    network, predict = build_network(scorer.weights), fast_text(data)
    peers = onnx_peers(network)
    for kind in SETS:
        texts = read_texts(data, kind, characters)
        rows, clean = token_rows(scorer, texts), list(map(cleaned, texts))
        tokens = sum(map(len, rows)) / len(texts)
        click.echo(f"{kind}: {len(texts):,} reviews of {tokens:.0f} tokens, {scorer.engine.name}")
        click.echo(f"  {errors_line(scorer, network, peers['ONNX Runtime int8'], texts[::2])}")
        contestants: Contestants = {
            OURS: (partial(scorer.score, texts), 1),
            f"{OURS}, two cores": (partial(both.score, texts), 1),
            f"{OURS}, engine alone": (partial(scorer.logits, scorer.encode(texts)[1]), 1),
            "fastText": (lambda texts=texts: predict(list(map(cleaned, texts))), 1),
            "fastText, cleaned before": (partial(predict, clean), 1),
        } | lstm_contestants(network, peers, rows)
        with ExitStack() as stack:
            if against:
                earlier = release_at(against)
                contestants[earlier.name] = stack.enter_context(earlier.scoring(texts)), 1
            speeds = reviews_a_second(contestants, len(texts), rounds)
        for name, speed in speeds.items():
            click.echo(
                f"  {name:28}{speed:10,.0f} reviews/s{speed * tokens / 1e6:7.2f}M tokens/s"
                f"{speeds[OURS] / speed:8.2f}x"
            )


if __name__ == "__main__":
    main()
