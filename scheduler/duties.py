"""Timed duties that schedulers and worker launchers both run, so that either will do."""

from collections.abc import Callable
from functools import partial

from siftwell.insight.drift.watch import watch_drift
from siftwell.scheduler.rescue import rescue
from siftwell.scheduler.webhooks import deliver_webhooks
from siftwell.service import Service

Duty = tuple[Callable[[], object], float]  # What to do, and every how many seconds.

_WEBHOOK_SECONDS = 1
_DRIFT_SECONDS = 60


def shared_duties(service: Service) -> dict[str, Duty]:
    return {
        "rescue": (partial(rescue, service), service.settings.rescue_seconds),
        "webhooks": (partial(deliver_webhooks, service), _WEBHOOK_SECONDS),
        "drift": (partial(watch_drift, service.database), _DRIFT_SECONDS),
    }
