"""The overview page: what needs attention, the queue, jobs, schedules and drift."""

from collections.abc import Sequence
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response

from siftwell.api.access import TheService
from siftwell.api.pages.guards import Visitor
from siftwell.api.pages.rendering import page, render
from siftwell.api.pages.signing_in import to_sign_in
from siftwell.insight.drift.report import DEFAULT_DAYS, drift_report, source_warnings
from siftwell.registry.naming import model_titles
from siftwell.review.status import queue_status
from siftwell.scheduler.schedules.catalog import schedule_overviews
from siftwell.service import Service
from siftwell.store.access.reach import EVERYWHERE, Reach
from siftwell.store.insight.warnings import recent_warnings
from siftwell.store.jobs.listing import count_failed, current_statuses, has_queued_work
from siftwell.store.jobs.refusals import standing_refusals
from siftwell.store.review.selection import Selection
from siftwell.store.schedules import live_schedulers
from siftwell.store.workers import live_workers

router = APIRouter()

_JOBS_SHOWN = 10
_RUNS_SHOWN = 14
_REFUSALS_SHOWN = 5
_SOURCES_SHOWN = 30
_DAY_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Processes:
    workers: int
    schedulers: int
    jobs_need_workers: bool


@router.get("/overview")
def overview_page(request: Request, service: TheService, visitor: Visitor) -> Response:
    if visitor is None:
        return to_sign_in(request)
    return page(render_overview(service, visitor.name, visitor.reach))


def render_overview(service: Service, reviewer: str = "", reach: Reach = EVERYWHERE) -> str:
    database = service.database
    with database.read() as connection:
        jobs = current_statuses(connection, _JOBS_SHOWN, reach)
        failed = count_failed(connection, _DAY_SECONDS, reach)
        processes = Processes(
            len(live_workers(connection)),
            len(live_schedulers(connection)),
            has_queued_work(connection, reach),
        )
        rises = recent_warnings(connection, 7 * _DAY_SECONDS, reach)
        # A refused request has no source, so only those who reach everything may see it.
        shown = _REFUSALS_SHOWN if reach.is_everything else 0
        refusals = standing_refusals(connection, _DAY_SECONDS, shown)
    schedules = schedule_overviews(service, _RUNS_SHOWN)
    return render(
        "overview/overview.html",
        reviewer=reviewer,
        queue=queue_status(database, Selection(reach=reach)),
        jobs=jobs,
        failed_jobs=failed,
        processes=processes,
        refusals=refusals,
        rises=rises,
        schedules=[each for each in schedules if reach.has_source(each.plan.source)],
        warnings=source_warnings(database, reach=reach),
        sources=drift_report(database, limit=_SOURCES_SHOWN, reach=reach),
        models=model_titles(database),
        drift_days=DEFAULT_DAYS,
        outline=_outline,
    )


def _outline(shares: Sequence[float], beside: Sequence[float]) -> str:
    """A histogram as an SVG path in a box of 100 by 100, on one scale with that beside it."""
    tallest = max([*shares, *beside]) or 1
    steps = (f"V{100 - 96 * share / tallest:.0f}h{100 / len(shares):g}" for share in shares)
    return f"M0 100{''.join(steps)}V100"
