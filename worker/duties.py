"""What a launcher does besides minding its workers."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from siftwell.scheduler.duties import Duty, shared_duties
from siftwell.scheduler.repeating import repeating
from siftwell.service import Service
from siftwell.worker.highlights import ask_for_highlights


@contextmanager
def running_duties(service: Service) -> Iterator[None]:
    """Each has a thread of its own, so that a slow one never delays rescue."""
    highlights: Duty = (partial(ask_for_highlights, service), service.settings.rescue_seconds)
    with ExitStack() as threads:
        for duty, seconds in [*shared_duties(service).values(), highlights]:
            threads.enter_context(repeating(duty, seconds))
        yield
