"""The Triton engine beside cuDNN, packed and padded, from token ids to logits on the host.

python -m benchmarks.gpu [DATA_FOLDER]

It needs only torch, Triton, Numba, NumPy, pyarrow and safetensors. Without DATA_FOLDER, it makes
up token ids. `--device cpu` with TRITON_INTERPRET=1 and a few `--reviews` checks the script itself.
"""

import argparse
import copy
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from siftwell.models.engines.gpu import GpuEngine
from siftwell.models.network import Network
from siftwell.models.packing import Bucket, pack, plan_buckets
from siftwell.models.text.markup import strip_markup
from siftwell.models.text.scanner import offsets_of, scan
from siftwell.models.text.vocabulary import Sequences, Vocabulary

BUNDLE = Path(__file__).parents[1] / "models" / "shipped" / "default"
BUCKET_ROWS = (128, 512, 2048, 8192, 32768)
BUCKET_TOKENS = 2**21

Logits = Callable[[Bucket], np.ndarray]


def load(device: torch.device) -> tuple[Network, Vocabulary]:
    manifest = json.loads((BUNDLE / "model.json").read_bytes())
    vocabulary = Vocabulary(json.loads((BUNDLE / "vocabulary.json").read_bytes()))
    task = SimpleNamespace(questions=1, **manifest["task"])
    network = Network(SimpleNamespace(**manifest["network"]), task, len(vocabulary))
    network.load_state_dict(load_file(BUNDLE / "weights.safetensors"))
    return network.to(device).eval().requires_grad_(False), vocabulary


def medium_reviews(data: Path | None, vocabulary: Vocabulary, count: int) -> Sequences:
    random = np.random.default_rng(0)
    if data:
        texts = pq.read_table(data / "yelp_chain_train.parquet")["text"].combine_chunks()
        chosen = texts.take(random.integers(len(texts), size=count))
        return vocabulary.encode(scan(strip_markup(chosen)))
    lengths = random.lognormal(np.log(95), 0.75, count).astype(np.int64).clip(1, 1200)
    ranks = len(vocabulary) ** random.random(lengths.sum())
    return Sequences(ranks.astype(np.int32) - 1, offsets_of(lengths))


def packed_cudnn(network: Network) -> Logits:
    halved = copy.deepcopy(network).half()
    halved.recurrent.flatten_parameters()
    return lambda bucket: halved(bucket).float().cpu().numpy()


def padded_cudnn(network: Network) -> Logits:
    """Each direction its own module, since only padded input gets cuDNN's persistent kernels."""
    halved, device = copy.deepcopy(network).half(), network.head.weight.device
    layers = []
    for layer in range(network.settings.layers):
        layers.append([])
        for way in network.ways:
            weights = network.direction_weights(f"l{layer}{way}")
            module = nn.LSTM(weights[0].shape[1], network.settings.units).requires_grad_(False)
            for own, given in zip(module.parameters(), weights, strict=True):
                own.copy_(given)
            layers[-1].append(module.to(device, torch.float16).eval())

    def logits(bucket: Bucket) -> np.ndarray:
        packed = PackedSequence(torch.from_numpy(bucket.ids), torch.from_numpy(bucket.batch_sizes))
        ids, lengths = (part.to(device) for part in pad_packed_sequence(packed))
        steps = torch.arange(len(ids), device=device)[:, None]
        flip = (
            torch.where(steps < lengths, lengths - 1 - steps, steps),
            torch.arange(len(lengths), device=device),
        )
        states = halved.embedding(ids)
        for forward, backward in layers:
            states = torch.cat([forward(states)[0], backward(states[flip])[0][flip]], dim=2)
        return halved._pool(states, bucket).float().cpu().numpy()

    return logits


def rate(logits: Logits, buckets: list[Bucket], rounds: int) -> float:
    """Reviews a second. Each call ends by copying to the host, which waits for the card."""
    times = []
    for _ in range(1 + rounds):
        start = time.perf_counter()
        for bucket in buckets:
            logits(bucket)
        times.append(time.perf_counter() - start)
    return sum(len(bucket.lengths) for bucket in buckets) / statistics.median(times[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--reviews", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if options.device.type == "cuda" and not torch.cuda.is_available():
        raise SystemExit("There is no GPU here.")
    network, vocabulary = load(options.device)
    sequences = medium_reviews(options.data, vocabulary, options.reviews)
    contestants = {
        "Siftwell (Triton)": GpuEngine(network, options.device).logits,
        "cuDNN, packed, float16": packed_cudnn(network),
        "cuDNN, padded, float16": padded_cudnn(network),
    }
    plans = {
        size: [
            pack(sequences, rows) for rows in plan_buckets(sequences.lengths, BUCKET_TOKENS, size)
        ]
        for size in dict.fromkeys(min(size, options.reviews) for size in BUCKET_ROWS)
    }

    def positive(logits: np.ndarray) -> np.ndarray:
        return torch.from_numpy(logits).softmax(dim=-1)[:, 0, 1].numpy()

    smallest = plans[min(plans)]
    sample = smallest[:: max(len(smallest) // 16, 1)]
    torch.backends.cudnn.allow_tf32 = False
    expected = np.concatenate([positive(network(bucket).cpu().numpy()) for bucket in sample])
    card = torch.cuda.get_device_name() if options.device.type == "cuda" else "no GPU"
    print(f"{card}; {options.reviews:,} reviews of {sequences.lengths.mean():.0f} tokens")
    ours = None
    for name, logits in contestants.items():
        error = np.abs(np.concatenate([positive(logits(b)) for b in sample]) - expected).max()
        if not error <= 0.05:
            raise SystemExit(f"{name} is {error:.3f} off the float32 reference.")
        best, size = max((rate(logits, plan, options.rounds), size) for size, plan in plans.items())
        ours = ours or best
        print(
            f"{name:26}{best:12,.0f} reviews/s{ours / best:7.2f}x  "
            f"buckets of {size}, largest error {error:.4f}"
        )


if __name__ == "__main__":
    main()
