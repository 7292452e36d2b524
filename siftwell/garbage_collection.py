"""How our own processes free memory. A program that imports us keeps its own ways."""

import atexit
import gc
import os
import sys


def collect_rarely() -> None:
    """At its usual pace it walks every imported object many times, and once more at the exit."""
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)


def share_one_heap() -> None:
    """Arrow's own allocator holds on to what it has freed, where NumPy and SQLite cannot use it.

    It takes effect if Arrow is not loaded yet, and in child processes.
    """
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def _skip_last_collection() -> None:
    # Triton, which PyTorch's optimisers import too, prints every object of its own that is left.
    if "triton" not in sys.modules:
        gc.freeze()
