"""The overview page: jobs, the queue, the audit and drift."""

from collections.abc import Sequence

from fastapi import APIRouter, Response

from siftwell.api.access import TheService
from siftwell.api.pages.guards import Visitor
from siftwell.api.pages.rendering import page, render
from siftwell.api.pages.signing_in import redirect
from siftwell.insight.drift.report import DEFAULT_DAYS, drift_report, source_warnings
from siftwell.review.status import queue_status
from siftwell.service import Service
from siftwell.store.jobs.jobs import recent_jobs, unfinished_jobs
from siftwell.store.jobs.status import Status, read_status

router = APIRouter()

_JOBS_SHOWN = 10
_SOURCES_SHOWN = 30


@router.get("/overview")
def overview_page(service: TheService, visitor: Visitor) -> Response:
    return page(render_overview(service, visitor.name)) if visitor else redirect("sign-in")


def render_overview(service: Service, reviewer: str = "") -> str:
    return render(
        "overview.html",
        reviewer=reviewer,
        queue=queue_status(service.database),
        jobs=_statuses(service),
        warnings=source_warnings(service.database),
        sources=drift_report(service.database, limit=_SOURCES_SHOWN),
        drift_days=DEFAULT_DAYS,
        outline=_outline,
    )


def _statuses(service: Service) -> list[Status]:
    """Unfinished jobs lead, so that a stream of small ones cannot hide a long backfill."""
    with service.database.read() as connection:
        jobs = unfinished_jobs(connection, _JOBS_SHOWN) + recent_jobs(connection, _JOBS_SHOWN)
        return [read_status(connection, job) for job in {job.id: job for job in jobs}.values()]


def _outline(shares: Sequence[float], beside: Sequence[float]) -> str:
    """A histogram as an SVG path in a box of 100 by 100, on one scale with that beside it."""
    tallest = max([*shares, *beside]) or 1
    steps = (f"V{100 - 96 * share / tallest:.0f}h{100 / len(shares):g}" for share in shares)
    return f"M0 100{''.join(steps)}V100"
