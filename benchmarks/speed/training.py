"""Tokens a second in training on one core, beside the textbook loop on packed sequences.

python -m benchmarks.speed.training DATA_FOLDER
"""

import tempfile
import time
from pathlib import Path

import click
import numpy as np
import pyarrow.parquet as pq
import torch

from benchmarks.speed.lstm_peers import textbook_logits
from siftwell.models.bundle import find_bundle
from siftwell.models.network import load_network
from siftwell.models.text.tokenizer import tokenize
from siftwell.models.text.vocabulary import Vocabulary
from siftwell.models.training.loop import Encoded, fit
from siftwell.models.training.presets import customise

ROWS = {"yelp_chain": 2_000}
TEXTBOOK_BATCHES = 1


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def main(data: Path) -> None:
    torch.set_num_threads(1)
    bundle = find_bundle()
    for name, count in ROWS.items():
        vocabulary, network = Vocabulary(bundle.words()), load_network(bundle)
        network.requires_grad_().train()
        table = pq.read_table(data / f"{name}_train.parquet", columns=["text", "label"]).drop_null()
        table = table.take(np.random.default_rng(0).permutation(len(table))[:count])
        texts, labels = table["text"].to_pylist(), table["label"].to_numpy().astype(np.int64)
        sequences, few = (
            vocabulary.encode(tokenize(part, bundle.manifest.tokenizer))
            for part in (texts, texts[:16])
        )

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

        targets = np.eye(2, dtype=np.float32)[labels, None]
        training, validation = Encoded(sequences, targets), Encoded(few, targets[:16])
        settings = customise("bilstm", {"epochs": 1, "crop": 0})
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            history = fit(network, training, validation, settings, False, Path(folder, "state"))
            ours = history[-1].epoch * len(sequences.ids) / (time.perf_counter() - start)
        click.echo(
            f"{name}: {ours:,.0f} tokens/s, textbook {textbook:,.0f}, {ours / textbook:.1f}x"
        )


if __name__ == "__main__":
    main()
