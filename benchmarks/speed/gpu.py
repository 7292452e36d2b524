"""Everything to learn on a GPU: its results, the engine beside cuDNN, and a whole job on SQLite.

python -m benchmarks.speed.gpu [DATA_FOLDER] [--model M]

It needs Siftwell's own dependencies and no server. Without DATA_FOLDER, it makes reviews up.
`--device cpu` with TRITON_INTERPRET=1 and a few `--reviews` checks the script itself.
"""

import os
import tempfile
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from benchmarks.rigs import medium_reviews
from benchmarks.timing import median_seconds, seconds_of
from siftwell.models.bundle import Bundle
from siftwell.models.columns import class_probabilities
from siftwell.models.devices import choose_device
from siftwell.models.engines.cudnn import CudnnEngine
from siftwell.models.engines.gpu import GpuEngine
from siftwell.models.engines.reference import ReferenceEngine
from siftwell.models.network import build_network
from siftwell.models.packing import Bucket, pack, plan_buckets
from siftwell.models.scorer import Scorer
from siftwell.models.text.vocabulary import Sequences
from siftwell.models.weights import Weights
from siftwell.registry.lookup import open_bundle
from siftwell.scheduler.submit import JobRequest, submit_job
from siftwell.service import Service
from siftwell.store.jobs.metrics import stage_seconds
from siftwell.worker.local import score_locally

BUCKET_ROWS = (512, 2048, 8192, 32768)
BUCKET_TOKENS = 2**21
TABLE_ROWS = 20_000
CHECKED_ROWS = 2_000

Logits = Callable[[Bucket], np.ndarray]


def made_up_reviews(bundle: Bundle, count: int) -> pa.Array:
    """Of the usual lengths, from the model's words, which fall off with their rank."""
    random = np.random.default_rng(0)
    words = [entry.split()[0] for entry in bundle.words() if entry[0].isalpha()]
    lengths = random.lognormal(np.log(95), 0.75, count).astype(np.int32).clip(1, 1200)
    ranks = (len(words) ** random.random(lengths.sum())).astype(np.int32) - 1
    reviews = pa.ListArray.from_arrays(np.r_[0, lengths.cumsum()], pa.array(words).take(ranks))
    return pc.binary_join(reviews, " ")


def packed_cudnn(weights: Weights, device: str) -> Logits:
    network = build_network(weights).to(device, torch.float16)
    return lambda bucket: network(bucket).float().cpu().numpy()


def buckets_of(sequences: Sequences, most_rows: int, checked: int | None = None) -> list[Bucket]:
    plan = plan_buckets(sequences.lengths[:checked], BUCKET_TOKENS, most_rows)
    return [pack(sequences, rows) for rows in plan]


def chances(logits: Logits, buckets: list[Bucket], weights: Weights) -> np.ndarray:
    return class_probabilities(np.concatenate(list(map(logits, buckets))), weights.settings)


def time_engines(weights: Weights, sequences: Sequences, device: str, rounds: int) -> None:
    """From token ids on the host to logits on the host, each engine at its best bucket size."""
    makers = {
        "Siftwell (Triton)": lambda: GpuEngine(weights, device).logits,
        "cuDNN, packed, float16": lambda: packed_cudnn(weights, device),
        "cuDNN, padded, float16": lambda: CudnnEngine(weights, device).logits,
    }
    reviews, sample = len(sequences.lengths), buckets_of(sequences, 100, CHECKED_ROWS)
    right = chances(ReferenceEngine(weights, torch.get_num_threads()).logits, sample, weights)
    plans = {size: buckets_of(sequences, size) for size in {min(n, reviews) for n in BUCKET_ROWS}}
    for name, make in makers.items():
        try:
            logits = make()
            error = np.abs(chances(logits, sample, weights) - right).max()
            runs = {size: partial(_run_all, logits, plan) for size, plan in plans.items()}
            seconds, size = min((s, size) for size, s in median_seconds(runs, rounds).items())
        except Exception as fault:  # The others' figures are still wanted.
            click.echo(f"{name:26}cannot run: {fault!r}")
            continue
        verdict = "" if error <= 0.05 else ", which is WRONG"
        click.echo(
            f"{name:26}{reviews / seconds:12,.0f} reviews/s in buckets of {size}; "
            f"largest error {error:.4f}{verdict}"
        )


def _run_all(logits: Logits, buckets: list[Bucket]) -> None:
    deque(map(logits, buckets), maxlen=0)


def time_job(texts: pa.Array, model: str, device: str) -> None:
    """The batch function that workers run, on a database of its own."""
    table = pa.table({"id": pa.nulls(len(texts), pa.string()), "text": texts})
    tables = (table.slice(first, TABLE_ROWS) for first in range(0, len(table), TABLE_ROWS))
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(SIFTWELL_HOME=home, SIFTWELL_DATABASE_URL="")
        with Service() as service:
            job = submit_job(service, tables, JobRequest(model=model, local=True, device=device))
            statuses: list = []
            seconds = seconds_of(lambda: statuses.extend(score_locally(service, job, device)))
            assert statuses[-1].scored == len(texts), statuses[-1]
            stages = service.database.fetch(stage_seconds, seconds + 60)
    spent = ", ".join(f"{name} {each / len(texts) * 1e6:.1f}" for name, each in stages.items())
    click.echo(f"{'Batches on SQLite':26}{len(texts) / seconds:12,.0f} reviews/s; µs: {spent}")


@click.command()
@click.argument("data", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--model", default="default")
@click.option("--device", default="cuda")
@click.option("--reviews", default=200_000)
@click.option("--rounds", default=3)
def main(data: Path | None, model: str, device: str, reviews: int, rounds: int) -> None:
    scorer = Scorer(open_bundle(model), choose_device(device))
    if data:
        texts = pa.concat_tables(medium_reviews(data, reviews))["text"].combine_chunks()
    else:
        texts = made_up_reviews(scorer.bundle, reviews)
    parts = (texts[first : first + TABLE_ROWS] for first in range(0, reviews, TABLE_ROWS))
    sequences = Sequences.join([scorer.encode(part)[1] for part in parts])
    card = "No GPU" if device == "cpu" else torch.cuda.get_device_name(device)
    click.echo(f"{card}, where the scorer chose {scorer.engine.name}")
    click.echo(f"{reviews:,} reviews of {sequences.lengths.mean():.0f} tokens")
    time_engines(scorer.weights, sequences, device, rounds)
    seconds = median_seconds({"text": partial(scorer.score, texts)}, rounds=1)["text"]
    click.echo(f"{'Text to result columns':26}{reviews / seconds:12,.0f} reviews/s")
    time_job(texts, model, device)


if __name__ == "__main__":
    main()
