"""The one stopwatch, and the way that contestants take turns under it."""

import time
from collections.abc import Callable, Mapping
from statistics import median


def seconds_of(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def median_seconds(calls: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """After a round to warm up. In turns, so that a slow moment falls on all alike."""
    _, *times = (
        {name: seconds_of(call) for name, call in calls.items()} for _ in range(1 + rounds)
    )
    return {name: median(each[name] for each in times) for name in calls}
