"""The one training loop."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from siftwell.errors import InputError
from siftwell.models.manifest import Checkpoint
from siftwell.models.network import Network, log_probabilities
from siftwell.models.packing import Bucket, pack, plan_buckets
from siftwell.models.text.vocabulary import UNKNOWN, Sequences
from siftwell.models.training.presets import TrainingSettings

_BUCKET_TOKENS = 4096
_BUCKET_ROWS = 128
# Small sets get smaller buckets, and tiny ones more epochs, to have steps enough to learn.
_STEPS_PER_EPOCH = 100
_LEAST_STEPS = 100
_TOKENS_BETWEEN_LOOKS = 3_000_000
_WARM_UP = 0.05
_PRETRAINED_RATE = 0.5
_AVERAGE_EVERY = 8
_SHORTEST_CROP = 24


@dataclass(frozen=True)
class Encoded:
    sequences: Sequences
    targets: NDArray[np.float32]  # [rows, questions, classes], each scaled by its weight

    def __add__(self, other: "Encoded") -> "Encoded":
        targets = np.concatenate([self.targets, other.targets])
        return Encoded(Sequences.join([self.sequences, other.sequences]), targets)


def fit(
    network: Network,
    training: Encoded,
    validation: Encoded,
    settings: TrainingSettings,
    pretrained: bool,
    checkpoint: Path,
) -> tuple[Checkpoint, ...]:
    """Leave the network with the weights that did best on validation, and return the history.

    The state is saved at each look at the validation rows, and taken up again if it is there.
    """
    run = _Run(network, settings, pretrained)
    if checkpoint.exists():
        run.restore(torch.load(checkpoint, map_location="cpu", weights_only=True))
    epochs = _plan(training.sequences.lengths, settings)
    steps = sum(map(len, epochs))
    tokens = sum(int(lengths.sum()) for epoch in epochs for _, lengths in epoch)
    looks = max(min(len(epochs), 20), tokens // _TOKENS_BETWEEN_LOOKS)
    look_after = {steps * (look + 1) // looks for look in range(looks)}
    usual_weight = training.targets.sum() * len(epochs) / steps
    buckets = islice((bucket for epoch in epochs for bucket in epoch), run.step, None)
    loss = weight = 0.0
    with tqdm(buckets, "Training", steps, initial=run.step, unit="step", disable=None) as progress:
        for rows, lengths in progress:
            if run.has_stalled():
                break
            loss += run.learn(training, rows, lengths, usual_weight, steps)
            weight += float(training.targets[rows].sum())
            if run.step in look_after:
                look = run.look(validation, run.step / steps * len(epochs), loss / weight)
                progress.set_postfix(validation_accuracy=look.validation_accuracy)
                loss = weight = 0.0
                torch.save(run.state(), draft := checkpoint.with_suffix(".draft"))
                draft.replace(checkpoint)
    network.load_state_dict(run.best)
    return tuple(run.history)


_Step = tuple[NDArray[np.int64], NDArray[np.int64]]


def _plan(lengths: NDArray[np.int64], settings: TrainingSettings) -> list[list[_Step]]:
    """For each step of each epoch, its rows and how many tokens of each to read."""
    random = np.random.default_rng(settings.seed)
    max_rows = min(max(len(lengths) // _STEPS_PER_EPOCH, 16), _BUCKET_ROWS)
    epochs: list[list[_Step]] = []
    while len(epochs) < settings.epochs or sum(map(len, epochs)) < _LEAST_STEPS:
        rows = random.permutation(len(lengths))
        whole = lengths[rows]
        cropped = random.integers(np.minimum(whole, _SHORTEST_CROP), whole, endpoint=True)
        read = np.where(random.random(len(rows)) < settings.crop, cropped, whole)
        buckets = plan_buckets(read, _BUCKET_TOKENS, max_rows)
        random.shuffle(buckets)
        epochs.append([(rows[bucket], read[bucket]) for bucket in buckets])
    return epochs


def unit_by_row(values: Tensor, bucket: Bucket) -> Tensor:
    """Packed [tokens, width] values, scaled so that all of a row's together have length 1."""
    rows = torch.cat([torch.arange(size) for size in bucket.batch_sizes]).to(values.device)
    squares = rows.bincount(values.double().square().sum(dim=1))
    return (values / squares.sqrt().clamp(min=1e-30)[rows, None]).float()


class _Run:
    def __init__(self, network: Network, settings: TrainingSettings, pretrained: bool) -> None:
        self.network = network.train()
        self.averaged = copy.deepcopy(network).eval().requires_grad_(False)
        self.averaged.recurrent.flatten_parameters()  # A copy loses the layout that cuDNN needs.
        self.settings = settings
        self.pretrained = pretrained
        rest = [weight for weight in network.parameters() if weight is not network.embedding.weight]
        groups: list[dict[str, Any]] = [{"params": [network.embedding.weight]}, {"params": rest}]
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
        self.step = 0
        self.history: list[Checkpoint] = []
        self.best: dict[str, Tensor] = {}

    def learn(
        self,
        training: Encoded,
        rows: NDArray[np.int64],
        lengths: NDArray[np.int64],
        usual_weight: float,
        steps: int,
    ) -> float:
        # Seeded by the step, so that a resumed run draws what an unbroken one would.
        random = np.random.default_rng([self.settings.seed, self.step])
        seed = int(random.integers(2**62))
        skipped = random.integers(training.sequences.lengths[rows] - lengths, endpoint=True)
        bucket = pack(training.sequences, rows, skipped, lengths)
        dropped = random.random(len(bucket.ids)) < self.settings.word_dropout
        bucket = replace(bucket, ids=np.where(dropped, np.int32(UNKNOWN), bucket.ids))
        self._set_rates((self.step + 0.5) / steps)
        table = self.network.embedding.weight
        targets = torch.from_numpy(training.targets[rows]).to(table.device)

        def add_gradients(shift: Tensor | float) -> float:
            # The CPU's alone: seeding a GPU makes cuDNN build its dropout state anew.
            torch.default_generator.manual_seed(seed)
            logits = self.network.forward_fast(bucket, shift)
            loss = -(log_probabilities(logits, self.network.settings) * targets).sum()
            if not loss.isfinite():
                raise InputError("Training diverged. Lower --learning-rate.")
            # Not the bucket's own mean, which would make a long review count for many short ones.
            (loss / usual_weight).backward()  # type: ignore[no-untyped-call]
            return loss.item()

        self.optimizer.zero_grad()
        if self.settings.adversarial:
            words = table.detach()[torch.from_numpy(bucket.ids)]
            probe = torch.zeros_like(words, requires_grad=True)
            loss = add_gradients(probe)
            reach = self.settings.adversarial * words.norm(dim=1).mean()
            add_gradients(reach * unit_by_row(cast(Tensor, probe.grad), bucket))
        else:
            loss = add_gradients(0)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 2.0)
        self.optimizer.step()
        self.step += 1
        if self.step % _AVERAGE_EVERY == 0 or self.step == steps:
            # An average over about the last tenth of the steps so far.
            share = min(1.0, 10 * _AVERAGE_EVERY / self.step)
            for mean, weight in zip(self.averaged.parameters(), self.network.parameters()):  # noqa: B905
                mean.lerp_(weight.detach(), share)
        return loss

    def look(self, validation: Encoded, epoch: float, training_loss: float) -> Checkpoint:
        chances, targets = map(np.concatenate, zip(*self._predict(validation), strict=True))
        clear = targets.max(axis=2) > targets.sum(axis=2) / 2
        right = chances.argmax(axis=2) == targets.argmax(axis=2)
        look = Checkpoint(
            epoch=round(epoch, 3),
            training_loss=round(training_loss, 4),
            validation_loss=round(float(-(chances * targets).sum() / targets.sum()), 4),
            validation_accuracy=round(float(right[clear].sum() / max(clear.sum(), 1)), 4),
        )
        self.history.append(look)
        if self._looks_since_best() == 0:
            self.best = copy.deepcopy(self.averaged.state_dict())
        return look

    def has_stalled(self) -> bool:
        return bool(self.history) and self._looks_since_best() >= self.settings.patience

    def state(self) -> dict[str, Any]:
        parts = {name: part.state_dict() for name, part in self._parts().items()}
        history = [look.model_dump() for look in self.history]
        return parts | {"step": self.step, "best": self.best, "history": history}

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        self.step, self.best = state["step"], state["best"]
        self.history = [Checkpoint(**look) for look in state["history"]]

    def _parts(self) -> dict[str, Any]:
        return {"network": self.network, "averaged": self.averaged, "optimizer": self.optimizer}

    def _looks_since_best(self) -> int:
        return int(np.argmin([look.validation_loss for look in reversed(self.history)]))

    def _set_rates(self, progress: float) -> None:
        shape = min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
        embedding, rest = self.optimizer.param_groups
        rest["lr"] = embedding["lr"] = self.settings.learning_rate * shape
        if self.pretrained:
            # Frozen while the layers above are still random.
            embedding["lr"] *= _PRETRAINED_RATE * (progress > _WARM_UP)

    def _predict(self, data: Encoded) -> Iterator[tuple[NDArray[np.float32], NDArray[np.float32]]]:
        for rows in plan_buckets(data.sequences.lengths, 2 * _BUCKET_TOKENS, 2 * _BUCKET_ROWS):
            with torch.no_grad():
                logits = self.averaged.forward_fast(pack(data.sequences, rows))
            yield log_probabilities(logits, self.network.settings).cpu().numpy(), data.targets[rows]
