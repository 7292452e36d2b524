"""Picks the fastest engine that agrees with the reference on this machine."""

import logging
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from siftwell.models.engines.cpu import CpuEngine
from siftwell.models.engines.reference import ReferenceEngine
from siftwell.models.network import Network, log_probabilities
from siftwell.models.packing import Bucket, pack
from siftwell.models.text.scanner import offsets_of
from siftwell.models.text.vocabulary import Sequences

_log = logging.getLogger(__name__)

_PROBE = np.array([48, 40, 33, 24, 17, 16, 12, 9, 7, 5, 3, 2, 1])
_MOST_ERROR = 0.05
_MOST_MEAN_ERROR = 0.01


class Engine(Protocol):
    name: str
    # The buckets that suit it.
    max_tokens: int
    max_rows: int
    row_multiple: int
    runs_side_by_side: bool

    def logits(self, bucket: Bucket) -> NDArray[np.float32]:
        """[rows, questions, outputs]"""

    def token_weights(self, bucket: Bucket) -> NDArray[np.float32]:
        """[rows, steps] each token's share of its review's score."""


def choose_engine(network: Network, device: torch.device) -> Engine:
    reference = ReferenceEngine(network, device)
    try:
        tuned = _tuned_engine(network, device)
        if tuned is None:
            return reference
        errors = _errors_on_probe(tuned, reference, network)
    except Exception as error:
        # Triton may be missing or lack a C compiler, or the card may have too little shared memory.
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
    else:
        if errors.max() <= _MOST_ERROR and errors.mean() <= _MOST_MEAN_ERROR:
            return tuned
        cause = f"it is up to {errors.max():.3f} off the reference"
    _log.warning("The tuned engine cannot run here (%s), so the reference will score.", cause)
    return reference


def _tuned_engine(network: Network, device: torch.device) -> Engine | None:
    if device.type == "cpu":
        return CpuEngine(network) if CpuEngine.suits(network) else None
    from siftwell.models.engines.gpu import GpuEngine

    return GpuEngine(network, device) if GpuEngine.suits(network) else None


def _errors_on_probe(engine: Engine, reference: Engine, network: Network) -> NDArray[np.float32]:
    # Ids fall off with their rank as words do in real text.
    ranks = network.embedding.num_embeddings ** np.random.default_rng(0).random(_PROBE.sum())
    sequences = Sequences(ranks.astype(np.int32) - 1, offsets_of(_PROBE))
    bucket = pack(sequences, np.arange(len(_PROBE)))
    ours, theirs = (
        log_probabilities(torch.from_numpy(each.logits(bucket)), network.settings).exp()
        for each in (engine, reference)
    )
    return (ours - theirs).abs().numpy()
