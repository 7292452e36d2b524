"""Text to probabilities on one core, beside ONNX Runtime and the textbook PyTorch loop.

python -m benchmarks.engine DATA_FOLDER
"""

import statistics
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np
import pyarrow.parquet as pq
import torch

from benchmarks.peers import Batch, OnnxInt8, Rows, sorted_batches, textbook_loop
from benchmarks.timing import seconds_of
from siftwell.models.scorer import Scorer
from siftwell.registry.lookup import open_bundle

OURS, ONNX = "Siftwell", "ONNX Runtime int8"
SETS = {"imdb": "long", "yelp_chain": "medium", "apps_appstore": "short"}
BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64)
# The textbook loop, and the search for a batch size, are timed on every eighth review.
EVERY = 8

# By name: the work to time, and how many tokens it reads.
Contestants = dict[str, tuple[Callable[[], object], int]]


def read_texts(data: Path, name: str, scorer: Scorer, tokens: int) -> list[str]:
    """Distinct reviews in random order, up to a number of tokens."""
    texts = pq.read_table(data / f"{name}_train.parquet")["text"].unique().to_pylist()
    np.random.default_rng(0).shuffle(texts)
    lengths = scorer.encode(texts)[1].lengths
    return [texts[row] for row in np.flatnonzero((lengths > 0) & (lengths.cumsum() <= tokens))]


def token_rows(scorer: Scorer, texts: list[str]) -> Rows:
    sequences = scorer.encode(texts)[1]
    return np.split(sequences.ids, sequences.offsets[1:-1])


def onnx_peers(scorer: Scorer) -> dict[str, OnnxInt8]:
    """Both get token ids in ready batches and skip pooling. The second has less to compute, too."""
    return {
        ONNX: OnnxInt8(scorer.network),
        f"{ONNX}, smaller": OnnxInt8(scorer.network, embedding=100),
    }


def check_errors(scorer: Scorer, texts: list[str], peer: OnnxInt8) -> None:
    def positive(logits: torch.Tensor) -> np.ndarray:
        return (logits / scorer.bundle.manifest.temperature).softmax(dim=1)[:, 1].numpy()

    rows = token_rows(scorer, texts)
    reference = positive(textbook_loop(scorer.network, rows))
    ours = scorer.score(texts)
    errors = np.abs(ours["p_positive"].to_numpy() - reference)
    flipped = (ours["p_positive"].to_numpy() > 0.5) != (reference > 0.5)
    unflagged_flips = (flipped & ~ours["needs_review"].to_numpy()).sum()
    peer_errors = np.abs(positive(peer.logits(sorted_batches(rows, 8))) - reference)
    if peer_errors.mean() > 0.01:
        raise SystemExit(f"ONNX Runtime is {peer_errors.mean():.3f} off the reference on average.")
    click.echo(
        f"  Error in probability: mean {errors.mean():.5f}, largest {errors.max():.4f} "
        f"(ONNX Runtime: {peer_errors.mean():.5f}, {peer_errors.max():.4f}). "
        f"Labels that differ: {flipped.sum()}, of them unflagged: {unflagged_flips}."
    )


def at_best_batch_size(peer: OnnxInt8, rows: Rows) -> Callable[[], None]:
    def run(batches: list[Batch]) -> None:
        deque(peer.states(batches), maxlen=0)

    def rate(size: int) -> float:
        # Some batches of the whole, so that they are as even as in the timed run.
        batches = sorted_batches(rows, size)[EVERY // 2 :: EVERY]
        tokens = sum(inputs["lengths"].sum() for _, inputs in batches)
        return tokens / min(seconds_of(partial(run, batches)) for _ in range(2))

    return partial(run, sorted_batches(rows, max(BATCH_SIZES, key=rate)))


def lstm_contestants(scorer: Scorer, texts: list[str], peers: dict[str, OnnxInt8]) -> Contestants:
    rows = token_rows(scorer, texts)
    some, tokens = rows[::EVERY], sum(map(len, rows))
    return {
        OURS: (partial(scorer.score, texts), tokens),
        **{name: (at_best_batch_size(peer, rows), tokens) for name, peer in peers.items()},
        "PyTorch, textbook": (partial(textbook_loop, scorer.network, some), sum(map(len, some))),
    }


def tokens_a_second(contestants: Contestants, rounds: int) -> dict[str, float]:
    """In turns, so that a slow moment of the machine falls on all alike."""
    times = [
        {name: seconds_of(work) for name, (work, _) in contestants.items()} for _ in range(rounds)
    ]
    return {
        name: tokens / statistics.median(each[name] for each in times)
        for name, (_, tokens) in contestants.items()
    }


def on_two_cores(scorer: Scorer, texts: list[str], rounds: int) -> float:
    """How many times as fast the same call is with two threads."""
    both = Scorer(scorer.bundle, "cpu")
    both.threads = 2
    ours = {"one": (partial(scorer.score, texts), 1), "two": (partial(both.score, texts), 1)}
    speeds = tokens_a_second(ours, rounds)
    return speeds["two"] / speeds["one"]


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--model")
@click.option("--tokens", default=200_000, help="The most tokens to take from each set.")
@click.option("--rounds", default=5)
def main(data: Path, model: str | None, tokens: int, rounds: int) -> None:
    scorer = Scorer(open_bundle(model), "cpu", threads=1)
    peers = onnx_peers(scorer)
    for name, length in SETS.items():
        texts = read_texts(data, name, scorer, tokens)
        click.echo(f"{name} ({length}), {len(texts):,} reviews, engine {scorer.engine.name}")
        check_errors(scorer, texts, peers[ONNX])
        speeds = tokens_a_second(lstm_contestants(scorer, texts, peers), rounds)
        for who, speed in speeds.items():
            click.echo(f"  {who:30}{speed / 1000:6.0f}k tokens/s{speeds[OURS] / speed:7.2f}x")
        click.echo(f"  Two cores against one: {on_two_cores(scorer, texts, rounds):.2f}x")


if __name__ == "__main__":
    main()
