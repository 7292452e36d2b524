"""The page that lists every job, with filters and paging."""

from datetime import date
from typing import Annotated, get_args

from fastapi import APIRouter, Query, Request, Response

from siftwell.api.access import TheService
from siftwell.api.pages.guards import Visitor
from siftwell.api.pages.rendering import FormFields, page, render
from siftwell.api.pages.signing_in import to_sign_in
from siftwell.registry.naming import model_titles
from siftwell.store.jobs.listing import JobFilter, ShownState, list_statuses

router = APIRouter()

_JOBS_A_PAGE = 50


class Filters(FormFields):
    source: str | None = None
    state: ShownState | None = None
    search: str | None = None
    day: date | None = None
    before: str | None = None


@router.get("/jobs")
def jobs_page(
    request: Request, service: TheService, visitor: Visitor, filters: Annotated[Filters, Query()]
) -> Response:
    if visitor is None:
        return to_sign_in(request)
    wanted = JobFilter(**filters.model_dump())
    found = service.database.fetch(list_statuses, wanted, _JOBS_A_PAGE + 1, visitor.reach)
    html = render(
        "overview/jobs.html",
        reviewer=visitor.name,
        jobs=found[:_JOBS_A_PAGE],
        has_older=len(found) > _JOBS_A_PAGE,
        filters=filters.model_dump(exclude={"before"}),
        is_first_page=filters.before is None,
        states=get_args(ShownState),
        models=model_titles(service.database),
    )
    return page(html)
