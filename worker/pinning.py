"""Which workers to start, and the environment that pins each to its device."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from siftwell.errors import DeviceError, InputError
from siftwell.models import devices

_log = logging.getLogger(__name__)

# Tells a worker, as JSON, who it is.
WORKER_VARIABLE = "_SIFTWELL_WORKER"

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
# A card outruns the cores that fetch, tokenize and store for it. A worker keeps about two of them
# busy, and holds some of the card's memory.
_CORES_FOR_A_GPU_WORKER = 2
_MOST_WORKERS_ON_A_GPU = 8


@dataclass(frozen=True)
class Pin:
    name: str
    device: str
    environment: Mapping[str, str]


def plan_workers(gpus: Sequence[int] | None, cpus: int | None) -> list[Pin]:
    """By default, workers for every GPU that works or, with none, a worker for every core.

    The cores are shared out among the GPUs, unless one is repeated: then each mention is a worker.
    """
    if gpus is not None and cpus is not None:
        raise InputError("Both --gpus and --cpus are given. Choose one, or run two launchers.")
    if cpus is None:
        if cards := _cards(gpus):
            if len(set(cards)) == len(cards):
                fed = devices.core_count() // (_CORES_FOR_A_GPU_WORKER * len(cards))
                cards *= min(max(fed, 1), _MOST_WORKERS_ON_A_GPU)
            return [_pin(f"gpu{card}.{slot}", "cuda", card) for slot, card in enumerate(cards)]
        cpus = devices.core_count()
    return [_pin(f"cpu{slot}", "cpu", "") for slot in range(cpus)]


def _cards(gpus: Sequence[int] | None) -> list[str]:
    """CUDA's own names for the chosen cards, which are counted among those visible to us."""
    faults = devices.gpu_faults()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(len(faults))))
    names = [name.strip() for name in visible.split(",")]
    if gpus is None:
        gpus = [index for index, fault in enumerate(faults) if not fault]
        for cause in filter(None, dict.fromkeys(faults)):
            instead = "the other GPUs do" if gpus else "the CPU does"
            _log.warning("A GPU cannot be used (%s), so %s the work.", cause, instead)
    for index in gpus:
        if not 0 <= index < len(faults):
            raise DeviceError(
                f"There is no GPU {index}: {len(faults)} are visible, numbered from 0. "
                "Correct --gpus, or use --cpus."
            )
        if fault := faults[index]:
            raise devices.unusable(f"GPU {index}", fault)
    return [names[index] for index in gpus]


def _pin(name: str, device: str, card: str) -> Pin:
    # Each worker sees its own card alone, as cuda:0, and so cannot take memory on another.
    return Pin(name, device, {**_ONE_THREAD, "CUDA_VISIBLE_DEVICES": card})
