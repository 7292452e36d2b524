"""Picks the fastest engine that is right on this machine. The tuned CPU one loads no PyTorch."""

import logging
from typing import Protocol

from siftwell.models.engines.probe import disagreement
from siftwell.models.packing import Bucket
from siftwell.models.weights import Floats, Weights

_log = logging.getLogger(__name__)


class Engine(Protocol):
    """Its methods raise MemoryError if the bucket is too large for the device just now."""

    name: str
    # The buckets that suit it.
    max_tokens: int
    max_rows: int
    row_multiple: int
    # Whether threads that each tokenize a slice and call it make scoring faster.
    runs_side_by_side: bool

    def logits(self, bucket: Bucket) -> Floats:
        """[rows, questions, outputs]"""

    def token_weights(self, bucket: Bucket) -> Floats:
        """[rows, steps] each token's share of its review's score."""


def choose_engine(weights: Weights, device: str, threads: int = 1) -> Engine:
    try:
        tuned = _tuned_engine(weights, device)
        cause = disagreement(tuned.logits, weights) if tuned else None
    except Exception as error:
        # Triton may be missing, or lack a C compiler.
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
    if cause:
        _log.warning("The tuned engine cannot run here (%s), so PyTorch will score.", cause)
    elif tuned:
        return tuned
    from siftwell.models.engines.cudnn import CudnnEngine
    from siftwell.models.engines.reference import ReferenceEngine

    return ReferenceEngine(weights, threads) if device == "cpu" else CudnnEngine(weights, device)


def _tuned_engine(weights: Weights, device: str) -> Engine | None:
    if device == "cpu":
        from siftwell.models.engines.cpu import CpuEngine

        return CpuEngine(weights) if CpuEngine.suits(weights) else None
    from siftwell.models.engines.gpu import GpuEngine

    return GpuEngine(weights, device) if GpuEngine.suits(weights) else None
