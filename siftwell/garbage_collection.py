"""How our own processes free memory. A program that imports us keeps its own ways."""

import atexit
import ctypes
import gc
import os
import sys

_M_ARENA_MAX = -8


def collect_rarely() -> None:
    """At its usual pace it walks every imported object many times, and once more at the exit."""
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)


def share_one_heap() -> None:
    """Arrow's allocator, and glibc's heap for each thread, keep what is freed from the others.

    It takes effect if Arrow is not loaded yet, and in child processes.
    """
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if "MALLOC_ARENA_MAX" not in os.environ:
        os.environ["MALLOC_ARENA_MAX"] = "1"
        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(_M_ARENA_MAX, 1)


def _skip_last_collection() -> None:
    # Triton, which PyTorch's optimisers import too, prints every object of its own that is left.
    if "triton" not in sys.modules:
        gc.freeze()
