"""The timed duties, and which processes run them. Any number may run the same one at once."""

import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from enum import Flag, auto
from functools import partial

from siftwell.insight.drift.watch import watch_drift
from siftwell.insight.trends.watch import prepare_phrases, watch_trends
from siftwell.review.status import expire_items
from siftwell.scheduler.intake import take_requests
from siftwell.scheduler.repeating import repeating
from siftwell.scheduler.rescue import rescue
from siftwell.scheduler.webhooks import deliver_webhooks
from siftwell.service import Service
from siftwell.store.review.highlights import lacking_highlights
from siftwell.store.schedules import record_scheduler


class Process(Flag):
    LAUNCHER = auto()
    SCHEDULER = auto()
    SERVER = auto()
    ANY = LAUNCHER | SCHEDULER | SERVER


@dataclass(frozen=True)
class Duty:
    work: Callable[[], object]
    pause_seconds: float
    run_by: Process
    # How long a process that is stopping waits for a round that it has begun.
    last_wait: float = 0


def duties(service: Service) -> list[Duty]:
    settings, with_broker = service.settings, Process.LAUNCHER | Process.SCHEDULER
    return [
        Duty(partial(rescue, service), settings.rescue_seconds, with_broker),
        Duty(
            partial(take_requests, service), 0.05, Process.LAUNCHER, settings.stop_timeout_seconds
        ),
        Duty(partial(_ask_for_highlights, service), settings.rescue_seconds, Process.LAUNCHER),
        Duty(partial(report_scheduler, service), settings.renewal_seconds, Process.SCHEDULER),
        Duty(partial(deliver_webhooks, service), 1, Process.ANY),
        Duty(partial(expire_items, service), min(300, settings.queue_days * 86_400), Process.ANY),
        Duty(partial(watch_drift, service.database), 60, Process.ANY),
        Duty(partial(watch_trends, service.database), 30, Process.ANY),
        Duty(partial(prepare_phrases, service.database), 30, Process.SERVER),
    ]


@contextmanager
def running_duties(service: Service, process: Process) -> Iterator[None]:
    """Run that process's duties, from now on. Each has a thread, so none delays another."""
    with ExitStack() as threads:
        for duty in duties(service):
            if process in duty.run_by:
                timer = repeating(
                    duty.work, duty.pause_seconds, first_pause=0, last_wait=duty.last_wait
                )
                threads.enter_context(timer)
        yield


def report_scheduler(service: Service) -> None:
    service.database.commit(record_scheduler, socket.gethostname(), service.settings.lease_seconds)


def _ask_for_highlights(service: Service) -> None:
    if service.database.fetch(lacking_highlights, 1):
        service.broker.offer_highlights()
