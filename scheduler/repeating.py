"""The one timer: a thread that repeats a duty, a heartbeat or the renewal of a lease."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context

from siftwell.errors import SiftwellError

_log = logging.getLogger(__name__)

# Keeps a duty with short pauses from flooding the log during an outage.
_LEAST_PAUSE_AFTER_FAILURE = 0.5


def attempt_duty(duty: Callable[[], object]) -> bool:
    """Run one round, and say whether it went well. A failure is logged: the next may succeed."""
    try:
        duty()
    except SiftwellError as error:
        _log.warning("%s", error)
    except Exception:
        _log.exception("A background duty failed.")
    else:
        return True
    return False


@contextmanager
def repeating(
    duty: Callable[[], object],
    seconds: float,
    *,
    first_pause: float | None = None,
    last_wait: float = 0,
) -> Iterator[None]:
    """Run the duty in a thread after every pause of `seconds`, until the block ends.

    The end waits `last_wait` at most for a round, which may be hanging on a frozen server.
    """
    stopped = threading.Event()

    def repeat() -> None:
        pause = seconds if first_pause is None else first_pause
        while not stopped.wait(pause):
            pause = seconds if attempt_duty(duty) else max(seconds, _LEAST_PAUSE_AFTER_FAILURE)

    thread = threading.Thread(target=copy_context().run, args=[repeat], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join(last_wait)
