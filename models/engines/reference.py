"""PyTorch's recurrent modules on packed sequences, on a CPU or through cuDNN."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from threading import Lock

import torch

from siftwell.errors import DeviceError
from siftwell.models.network import build_network
from siftwell.models.packing import Bucket
from siftwell.models.weights import Floats, Weights

# One bucket at a time, since its budget is this process's whole share of the card's memory.
_CARD_TURN = Lock()


@contextmanager
def turn_on(device: torch.device) -> Iterator[None]:
    """Compute on the device, with PyTorch's errors turned into those that a scorer acts on."""
    try:
        with _CARD_TURN if device.type == "cuda" else nullcontext(), torch.inference_mode():
            yield
    except torch.OutOfMemoryError as error:
        raise MemoryError from error
    except torch.AcceleratorError as error:
        raise DeviceError(f"{device} has failed. Start the process again.") from error


class ReferenceEngine:
    name = "reference"
    row_multiple = 1
    # PyTorch spreads each bucket over the cores itself.
    runs_side_by_side = False

    def __init__(self, weights: Weights, device: str, threads: int = 1) -> None:
        if device == "cpu" and threads < torch.get_num_threads():
            torch.set_num_threads(threads)
        self._device = torch.device(device)
        self._network = build_network(weights).to(device)
        on_gpu = self._device.type == "cuda"
        self.max_tokens = 2**19 if on_gpu else 2**15
        self.max_rows = 4096 if on_gpu else 256

    def logits(self, bucket: Bucket) -> Floats:
        with turn_on(self._device):
            logits: torch.Tensor = self._network(bucket)
            return logits.cpu().numpy()

    def token_weights(self, bucket: Bucket) -> Floats:
        with turn_on(self._device):
            return self._network.token_weights(bucket)
