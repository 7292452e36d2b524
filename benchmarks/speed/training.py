"""Tokens a second in training on one core, beside the textbook loop on packed sequences.

python -m benchmarks.speed.training DATA_FOLDER
"""

import random
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import torch

from benchmarks.speed.lstm_peers import textbook_logits
from recipes.data import read_rows
from siftwell.models.bundle import find_bundle
from siftwell.models.network import build_network
from siftwell.models.scorer import Scorer
from siftwell.models.training.loop import Encoded, fit
from siftwell.models.training.presets import customise

ROWS = 8_000
TEXTBOOK_BATCHES = 4


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def main(data: Path) -> None:
    torch.set_num_threads(1)
    scorer = Scorer(find_bundle(), "cpu", threads=1)
    network, classes = build_network(scorer.weights), scorer.bundle.labels
    network.requires_grad_().train()
    reviews = [row for row in read_rows(data, "yelp_chain") if row.label in classes]
    reviews = random.Random(0).sample(reviews, ROWS)
    texts = [row.text for row in reviews]
    labels = np.array([classes.index(row.label) for row in reviews])
    sequences, few = (scorer.encode(part)[1] for part in (texts, texts[:16]))

    rows = np.split(sequences.ids, sequences.offsets[1:-1])
    optimizer = torch.optim.AdamW(network.parameters())
    start = time.perf_counter()
    for first in range(0, 64 * TEXTBOOK_BATCHES, 64):
        optimizer.zero_grad()
        logits = textbook_logits(network, rows[first : first + 64])
        answers = torch.from_numpy(labels[first : first + 64])
        torch.nn.functional.cross_entropy(logits, answers).backward()
        optimizer.step()
    textbook = sequences.offsets[64 * TEXTBOOK_BATCHES] / (time.perf_counter() - start)

    targets = np.eye(len(classes), dtype=np.float32)[labels, None]
    training, validation = Encoded(sequences, targets), Encoded(few, targets[:16])
    settings = customise("bilstm", {"epochs": 1, "crop": 0})
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        history = fit(network, training, validation, settings, False, Path(folder, "state"))
        ours = history[-1].epoch * len(sequences.ids) / (time.perf_counter() - start)
    click.echo(f"{ours:,.0f} tokens/s, textbook {textbook:,.0f}, {ours / textbook:.1f}x")


if __name__ == "__main__":
    main()
