"""What both GPU engines need of the card: a turn on it, and arrays sent to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

import torch
from numpy.typing import NDArray

from siftwell.errors import DeviceError

# One bucket at a time, since its budget is this process's whole share of the card's memory.
_TURN = Lock()


@contextmanager
def turn_on(device: torch.device) -> Iterator[None]:
    """Compute on the card, with PyTorch's errors turned into those that a scorer acts on."""
    try:
        with _TURN, torch.inference_mode():
            yield
    except torch.OutOfMemoryError as error:
        raise MemoryError from error
    except torch.AcceleratorError as error:
        raise DeviceError(f"{device} has failed. Start the process again.") from error


def upload(values: NDArray[Any], device: torch.device) -> torch.Tensor:
    host = torch.from_numpy(values)
    return host.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else host
