"""The garbage collector's pace in our own processes. A program that imports us keeps its own."""

import atexit
import gc


def collect_rarely() -> None:
    """At its usual pace it walks every imported object many times, and once more at the exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
