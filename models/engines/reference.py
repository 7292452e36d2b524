"""Any network on a CPU, by PyTorch's recurrent modules on packed sequences."""

import torch

from siftwell.models.network import build_network
from siftwell.models.packing import Bucket
from siftwell.models.weights import Floats, Weights


class ReferenceEngine:
    name = "reference"
    max_tokens = 2**15
    max_rows = 256
    row_multiple = 1
    # PyTorch spreads each bucket over the cores itself.
    runs_side_by_side = False

    def __init__(self, weights: Weights, threads: int = 1) -> None:
        if threads < torch.get_num_threads():
            torch.set_num_threads(threads)
        self._network = build_network(weights)

    def logits(self, bucket: Bucket) -> Floats:
        with torch.inference_mode():
            logits: torch.Tensor = self._network(bucket)
        return logits.numpy()

    def token_weights(self, bucket: Bucket) -> Floats:
        return self._network.token_weights(bucket)
