"""The review page, and the calls that its script makes."""

import secrets
from datetime import date
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from pydantic import BaseModel, model_validator

from siftwell.api.access import TheService
from siftwell.api.pages.guards import SignedIn, Visitor
from siftwell.api.pages.rendering import page, render
from siftwell.api.pages.signing_in import sitting_of, to_sign_in
from siftwell.review import desk
from siftwell.store.review.counts import count_items
from siftwell.store.review.selection import Selection

router = APIRouter()

# One on the screen, and enough behind it that a quick reviewer never waits for the network.
_ITEMS_HELD = 4
_REASONS = {
    "low_confidence": "Low confidence",
    "unfamiliar_text": "Unfamiliar text",
    "audit": "Audit",
}


class Filters(BaseModel):
    source: str | None = None
    job: str | None = None
    reason: str | None = None
    since: date | None = None
    until: date | None = None

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in given.items() if value}


class Action(BaseModel):
    kind: Literal["verdict", "skip", "undo"]
    item_id: str
    verdict: str = ""
    note: str = ""


async def _selection(filters: Annotated[Filters, Query()]) -> Selection:
    return Selection(**filters.model_dump())


async def _desk(request: Request, name: Annotated[str, Path(pattern="^[0-9a-f]{32}$")]) -> str:
    """Each load of the page is a desk of its own, so two tabs never show the same item either."""
    return sitting_of(request) + name


Selected = Annotated[Selection, Depends(_selection)]
Desk = Annotated[str, Depends(_desk)]


@router.get("/review")
def review_page(request: Request, visitor: Visitor) -> Response:
    if visitor is None:
        return to_sign_in(request)
    html = render(
        "review.html",
        reviewer=visitor.name,
        desk=secrets.token_hex(16),
        filters={name: request.query_params.get(name, "") for name in Filters.model_fields},
        reasons=_REASONS,
    )
    return page(html)


@router.post("/desks/{name}/items")
def take_items(
    _: SignedIn, service: TheService, desk_name: Desk, selection: Selected
) -> list[desk.Item]:
    return desk.take_items(service.database, desk_name, _ITEMS_HELD, selection)


@router.post("/desks/{name}/left")
def count_left(_: SignedIn, service: TheService, selection: Selected) -> int:
    return service.database.fetch(count_items, selection).open


@router.post("/desks/{name}/actions", status_code=204)
def act(reviewer: SignedIn, service: TheService, desk_name: Desk, action: Action) -> None:
    database, item = service.database, action.item_id
    match action.kind:
        case "verdict":
            desk.give_verdict(database, item, action.verdict, reviewer.name, action.note or None)
        case "skip":
            desk.skip_item(database, desk_name, item)
        case "undo":
            desk.undo(database, desk_name, item, reviewer.name)


@router.post("/desks/{name}/leave", status_code=204)
def leave(_: SignedIn, service: TheService, desk_name: Desk) -> None:
    desk.leave_desks(service.database, desk_name)
