"""The processors that this process may use. PyTorch is loaded only where there may be a GPU."""

import ctypes
import logging
import multiprocessing
import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache

from siftwell.errors import DeviceError

_log = logging.getLogger(__name__)


def core_count() -> int:
    """The cores that affinity and a container's quota allow."""
    import joblib  # type: ignore[import-untyped, unused-ignore]

    return int(joblib.cpu_count())


def keep_threads_within_quota() -> None:
    """Tell OpenMP, which counts the host's cores. Call it before PyTorch or SciPy is loaded."""
    if (cores := core_count()) < (os.cpu_count() or 1):
        os.environ.setdefault("OMP_NUM_THREADS", str(cores))


def gpu_count() -> int:
    """The GPUs that PyTorch counts, whether or not it can use them."""
    if not _has_gpu_driver():
        return 0
    import torch

    return torch.cuda.device_count()


def choose_device(name: str | None) -> str:
    """The named device, or by default the first GPU if it works, and else the CPU."""
    if name == "cpu":
        return name
    if not name:
        return _default_device()
    gpus = gpu_count()
    known = ["cpu", *(["cuda"] if gpus else []), *(f"cuda:{index}" for index in range(gpus))]
    if name not in known:
        raise DeviceError(f"There is no device {name!r} here. Use one of: {', '.join(known)}.")
    if fault := _fault_of(name):
        raise unusable(name, fault)
    return name


def gpu_faults() -> list[str | None]:
    """For each GPU, why it cannot be used, if it cannot.

    A process of its own tries them, since one that has used a card keeps memory on it for life.
    """
    if not _has_gpu_driver():
        return []
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:
        return apart.submit(_try_every_gpu).result()


def unusable(name: str, fault: str) -> DeviceError:
    return DeviceError(
        f"{name} cannot be used ({fault}). "
        "Install a driver and a build of PyTorch that suit the card, or use the CPU."
    )


@cache
def _default_device() -> str:
    if not gpu_count():
        return "cpu"
    if fault := _fault_of("cuda"):
        _log.warning("The GPU cannot be used (%s), so the CPU does the work.", fault)
        return "cpu"
    return "cuda"


def _has_gpu_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def _try_every_gpu() -> list[str | None]:
    return [_fault_of(f"cuda:{index}") for index in range(gpu_count())]


def _fault_of(name: str) -> str | None:
    """Only running a kernel shows that the driver, the card and PyTorch's build suit each other."""
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):  # They repeat the error, at length.
            torch.ones(1, device=name).add(1).item()
    except Exception as error:
        return (str(error).strip() or type(error).__name__).splitlines()[0].split(". ")[0]
    return None
