"""Trains the small network on lessons, with word vectors that carry over between languages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from recipes.data import LABELS
from siftwell.models.manifest import NetworkSettings, Task
from siftwell.models.network import Network
from siftwell.models.packing import Bucket, pack, plan_buckets
from siftwell.models.text.vocabulary import UNKNOWN, Sequences

NETWORK = NetworkSettings(layers=1, units=32, embedding=48)
# The columns of a lesson's targets. `SIDE` is the chance of positive, given that it is not neutral.
SIDE, SIDE_WEIGHT, NEUTRAL, NEUTRAL_WEIGHT, LOGIT, LOGIT_WEIGHT, STARS = range(7)

_BUCKET_TOKENS = 12_288
_BUCKET_ROWS = 512
_LONGEST = 320
_WARM_UP = 0.03
_DECAY = 0.03
# The share of words that must do without their own part at each step.
_OWN_DROPOUT = 0.3
_SPARSE = ("own.weight", "concepts.weight")


@dataclass(frozen=True)
class Lessons:
    sequences: Sequences
    targets: NDArray[np.float32]  # [rows, 7]
    draws: NDArray[np.float32]  # [rows] how often an epoch reads each, on average


@dataclass(frozen=True)
class Schedule:
    epochs: float
    rate: float = 2e-3
    word_rate: float = 0.5
    word_dropout: float = 0.07
    dropout: float = 0.1
    # What Adagrad takes to have seen already. More makes the first steps shorter.
    accumulator: float = 1e-5
    seed: int = 0


class WordVectors(nn.Module):
    """A word's vector is a function of what the teachers make of it, plus two learned parts.

    One part it shares with the English words nearest in meaning, through which English reviews
    teach every language. The other is its own.
    """

    def __init__(self, features: Tensor, neighbours: Tensor, closeness: Tensor) -> None:
        super().__init__()
        self.features, self.neighbours, self.closeness = features, neighbours, closeness
        size, width = features.shape[1], NETWORK.embedding
        self.straight = nn.Linear(size, width)
        self.bent = nn.Sequential(nn.Linear(size, 256), nn.GELU(), nn.Linear(256, width))
        self.concepts = nn.Embedding(int(neighbours.max()) + 1, width, sparse=True)
        self.own = nn.Embedding(len(features), width, sparse=True)
        nn.init.zeros_(self.concepts.weight)
        nn.init.zeros_(self.own.weight)

    def forward(self, ids: Tensor) -> Tensor:
        words, places = torch.unique(ids, return_inverse=True)
        with torch.autocast("cpu", torch.bfloat16):
            features = self.features[words]
            vectors = self.straight(features) + self.bent(features)
        concepts, concept_places = torch.unique(self.neighbours[words], return_inverse=True)
        shared = functional.embedding_bag(
            concept_places,
            self.concepts(concepts),
            per_sample_weights=self.closeness[words],
            mode="sum",
        )
        own = self.own(words)
        if self.training:
            own = own * (torch.rand(len(words), 1) >= _OWN_DROPOUT)
        else:
            own = own * (1 - _OWN_DROPOUT / 2)
        return functional.embedding(places, 0.5 * vectors.float() + shared + own)


def new_student(vectors: WordVectors) -> Network:
    """Its last five outputs guess the stars, which helps it learn and is not shipped."""
    network = Network(NETWORK, Task(classes=(*LABELS, *"12345")), words=1)
    network.embedding = vectors  # type: ignore[assignment]
    return network


def teach(network: Network, lessons: Lessons, schedule: Schedule) -> None:
    vectors = network.embedding
    assert isinstance(vectors, WordVectors)
    network.dropout = schedule.dropout
    dense = [w for name, w in network.named_parameters() if not name.endswith(_SPARSE)]
    inner = [*vectors.straight.parameters(), *vectors.bent.parameters()]
    matrices = [w for w in (*inner, *network.recurrent.parameters()) if w.ndim == 2]
    rest = [w for w in dense if not any(w is matrix for matrix in matrices)]
    tables = [vectors.own.weight, vectors.concepts.weight]
    optimizers = (
        torch.optim.Muon(matrices, schedule.rate, _DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, schedule.rate, (0.9, 0.99), weight_decay=_DECAY, fused=True),
        # Adam would give a word that was seen once as long a step as any other.
        torch.optim.Adagrad(
            tables, schedule.word_rate, initial_accumulator_value=schedule.accumulator
        ),
    )
    random = np.random.default_rng(schedule.seed)
    steps = _plan(lessons, schedule.epochs, random)
    rates = [
        torch.optim.lr_scheduler.LambdaLR(each, lambda step: _shape((step + 0.5) / len(steps)))
        for each in optimizers
    ]
    network.train()
    # Gradients fade over long reviews, and a CPU is slow at numbers so small.
    torch.set_flush_denormal(True)
    for rows in tqdm(steps, "Teaching", mininterval=10):
        bucket = _bucket(lessons.sequences, rows, schedule.word_dropout, random)
        loss = _loss(network.forward_fast(bucket)[:, 0], torch.from_numpy(lessons.targets[rows]))
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(dense, 2.0)
        for optimizer, rate in zip(optimizers, rates, strict=True):
            optimizer.step()
            optimizer.zero_grad()
            rate.step()


def _shape(progress: float) -> float:
    return max(0, min(progress / _WARM_UP, 1, (1 - progress) / 0.7))


def _plan(
    lessons: Lessons, epochs: float, random: np.random.Generator
) -> Sequence[NDArray[np.int64]]:
    times = np.floor(lessons.draws * epochs + random.random(len(lessons.draws))).astype(int)
    rows = random.permutation(np.repeat(np.arange(len(times)), times))
    lengths = lessons.sequences.lengths.clip(max=_LONGEST)
    steps = [
        part[bucket]
        for part in np.array_split(rows, 1 + len(rows) // 100_000)
        for bucket in plan_buckets(lengths[part], _BUCKET_TOKENS, _BUCKET_ROWS)
    ]
    return [steps[step] for step in random.permutation(len(steps))]


def _bucket(
    sequences: Sequences, rows: NDArray[np.int64], dropout: float, random: np.random.Generator
) -> Bucket:
    whole = sequences.offsets[rows + 1] - sequences.offsets[rows]
    lengths = whole.clip(max=_LONGEST)
    bucket = pack(sequences, rows, random.integers(whole - lengths, endpoint=True), lengths)
    # A short text has no word to spare.
    dropped = random.random(len(bucket.ids)) < dropout * min(1, lengths[0] / 40)
    return replace(bucket, ids=np.where(dropped, np.int32(UNKNOWN), bucket.ids))


def _loss(logits: Tensor, targets: Tensor) -> Tensor:
    """The three-way loss in two parts, since many sets say which side but not whether neutral."""
    negative, neutral, positive = logits[:, :3].unbind(dim=1)
    side, undecided = positive - negative, neutral - torch.logaddexp(negative, positive)
    entropy = functional.binary_cross_entropy_with_logits
    copying = functional.smooth_l1_loss(side, targets[:, LOGIT], reduction="none")
    stars = targets[:, STARS].long() - 1
    return (
        entropy(side, targets[:, SIDE], targets[:, SIDE_WEIGHT], reduction="sum")
        + entropy(undecided, targets[:, NEUTRAL], targets[:, NEUTRAL_WEIGHT], reduction="sum")
        + (copying * targets[:, LOGIT_WEIGHT]).sum()
        + 0.2 * functional.cross_entropy(logits[:, 3:], stars, ignore_index=-1, reduction="sum")
    ) / 100
