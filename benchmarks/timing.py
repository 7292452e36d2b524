"""The one stopwatch."""

import time
from collections.abc import Callable


def seconds_of(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started
