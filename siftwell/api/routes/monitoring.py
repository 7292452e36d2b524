"""What a load balancer and Prometheus ask for.

Metrics are read from the database at each scrape, so every server gives the same.
They are gauges: `prune` and `retry` lower the sums, and Prometheus would take a counter's fall
for a restart.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import Connection

from siftwell.api.access import AnyCaller, TheService
from siftwell.errors import SiftwellError
from siftwell.service import Service
from siftwell.store.access.reach import EVERYWHERE, Reach
from siftwell.store.clock import database_time
from siftwell.store.insight.drift import shifted_sources
from siftwell.store.jobs.metrics import (
    Backlog,
    backlogs,
    count_jobs,
    count_outcomes,
    stage_seconds,
)
from siftwell.store.jobs.refusals import count_refusals
from siftwell.store.jobs.tables import JobState, Queue
from siftwell.store.review.counts import count_items
from siftwell.store.schedules import latest_runs, live_schedulers
from siftwell.store.webhooks import webhook_states
from siftwell.store.workers import live_workers

WINDOW_SECONDS = 300

router = APIRouter(tags=["monitoring"])


@router.get("/healthz")
async def health() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@router.get("/readyz")
def readiness(service: TheService) -> dict[str, str]:
    """The database answers. Redis is not asked: jobs are accepted and kept while it is down."""
    service.database.fetch(database_time)
    return {"status": "ok"}


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(service: TheService, caller: AnyCaller) -> Response:
    """The figures within the token's reach, in Prometheus's text format."""
    collector = ServiceCollector(service, caller.reach)
    return Response(generate_latest(collector), media_type=CONTENT_TYPE_LATEST)


class ServiceCollector(Collector):
    """A narrowed reach gets the load on the workers that all share, and its sources' drift."""

    def __init__(self, service: Service, reach: Reach = EVERYWHERE) -> None:
        self._service, self._reach = service, reach

    def collect(self) -> list[Metric]:
        # Asked first, so that a frozen Redis holds no transaction open.
        broker = self._broker()
        with self._service.database.read() as connection:
            moment = database_time(connection)
            areas = [_load, *([_stored, _review, _schedules] if self._reach.is_everything else [])]
            timed = [metric for area in areas for metric in area(connection, moment)]
            webhooks = _webhooks(connection) if self._reach.is_everything else ()
            return [*broker, *timed, *webhooks, _drift(connection, self._reach)]

    def _broker(self) -> list[Metric]:
        try:
            self._service.broker.check_flow()
            is_up, requests = True, self._service.broker.requests.count()
        except SiftwellError:
            is_up, requests = False, 0
        return [
            _gauge("broker_up", "Whether work can pass through Redis.", is_up),
            _gauge("waiting_requests", "Celery requests that are not yet jobs.", requests),
        ]


def _stored(connection: Connection, moment: datetime) -> Iterator[Metric]:
    jobs = {state.value: 0 for state in JobState} | count_jobs(connection)
    yield _gauges("jobs", "Stored jobs.", "state", jobs)
    yield _gauges("stored_rows", "Rows of stored jobs.", "outcome", count_outcomes(connection))
    rows = count_outcomes(connection, moment - timedelta(seconds=WINDOW_SECONDS))
    yield _gauges("rows_per_second", "Rows finished, over five minutes.", "outcome", _rates(rows))
    yield _gauges(
        "stage_seconds_per_second",
        "Time that batches spent in a stage, over five minutes.",
        "stage",
        _rates(stage_seconds(connection, WINDOW_SECONDS)),
    )
    yield CounterMetricFamily(
        "siftwell_refused_requests", "Celery requests that made no job.", count_refusals(connection)
    )


def _load(connection: Connection, moment: datetime) -> Iterator[Metric]:
    yield _gauge("workers", "Workers that are consuming.", len(live_workers(connection)))
    queues = {queue.value: Backlog() for queue in Queue} | backlogs(connection)
    for field, name, meaning in (
        ("rows", "backlog_rows", "Accepted rows with no outcome yet."),
        ("waiting_batches", "waiting_batches", "Batches that wait for a worker."),
        ("running_batches", "running_batches", "Batches that a worker holds."),
    ):
        values = {queue: getattr(backlog, field) for queue, backlog in queues.items()}
        yield _gauges(name, meaning, "queue", values)
    ages = {queue: _age(backlog.waiting_since, moment) for queue, backlog in queues.items()}
    yield _gauges("oldest_waiting_batch_seconds", "The longest wait, or 0.", "queue", ages)


def _review(connection: Connection, moment: datetime) -> Iterator[Metric]:
    counts = count_items(connection)
    items = {state: getattr(counts, state) for state in ("open", "exported", "reviewed")}
    yield _gauges("review_items", "Items of the review queue.", "state", items)
    age = _age(counts.oldest_waiting, moment)
    yield _gauge("oldest_review_item_seconds", "The longest wait for a verdict, or 0.", age)


def _drift(connection: Connection, reach: Reach) -> Metric:
    shifted = {
        name: is_shifted
        for name, is_shifted in shifted_sources(connection).items()
        if reach.has_source(name)
    }
    return _gauges("drift", "Whether a source's latest day is shifted.", "source", shifted)


def _schedules(connection: Connection, moment: datetime) -> Iterator[Metric]:
    alive = len(live_schedulers(connection))
    yield _gauge("schedulers", "Schedulers with a fresh heartbeat.", alive)
    runs = latest_runs(connection)
    states = GaugeMetricFamily(
        "siftwell_schedule_last_run", "1 for how its last run ended.", labels=["schedule", "state"]
    )
    for name, run in runs.items():
        for state in ("done", "empty", "failed"):
            states.add_metric([name, state], run.state == state)
    yield states
    ages = {name: _age(run.ended_at, moment) for name, run in runs.items()}
    yield _gauges("schedule_last_run_age_seconds", "Since its last run ended.", "schedule", ages)


def _webhooks(connection: Connection) -> Iterator[Metric]:
    states = webhook_states(connection)
    waiting = {str(state.id): state.waiting for state in states}
    yield _gauges("webhook_waiting", "Messages still to be delivered.", "webhook", waiting)
    given_up = {str(state.id): state.given_up for state in states}
    yield _gauges("webhook_given_up", "Messages that ran out of attempts.", "webhook", given_up)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"siftwell_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"siftwell_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _rates(sums: Mapping[str, float]) -> dict[str, float]:
    return {name: amount / WINDOW_SECONDS for name, amount in sums.items()}


def _age(since: datetime | None, moment: datetime) -> float:
    return max((moment - since).total_seconds(), 0) if since else 0
