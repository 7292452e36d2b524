"""The garbage collector's pace in our own processes. A program that imports us keeps its own."""

import atexit
import gc
import sys


def collect_rarely() -> None:
    """At its usual pace it walks every imported object many times, and once more at the exit."""
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    # Triton, which PyTorch's optimisers import too, prints every object of its own that is left.
    if "triton" not in sys.modules:
        gc.freeze()
