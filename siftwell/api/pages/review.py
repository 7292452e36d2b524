"""The review page, the list of judged reviews, and the calls that their scripts make."""

import secrets
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Body, Depends, Path, Request, Response

from siftwell.api.access import TheService
from siftwell.api.pages.guards import SignedIn, Visitor
from siftwell.api.pages.rendering import page, render
from siftwell.api.pages.signing_in import sitting_of, to_sign_in
from siftwell.api.routes.review import written_filters
from siftwell.review import desk as desks
from siftwell.review import verdicts
from siftwell.review.verdicts import Judged, JudgedPage, Reply
from siftwell.store.review.counts import count_open
from siftwell.store.review.selection import FILTERS, Selection, read_selection

router = APIRouter()

# One on the screen, and enough behind it that a quick reviewer never waits for the network.
_ITEMS_HELD = 4


@dataclass(frozen=True, kw_only=True)
class Action(Reply):
    kind: Literal["verdict", "skip", "undo", "unskip"]


async def _selection(request: Request, reviewer: SignedIn) -> Selection:
    return read_selection(written_filters(request), reach=reviewer.reach)


Selected = Annotated[Selection, Depends(_selection)]


async def _desk(
    request: Request,
    reviewer: SignedIn,
    selection: Selected,
    name: Annotated[str, Path(pattern="^[0-9a-f]{32}$")],
) -> desks.Desk:
    """Each load of the page is a desk of its own, so two tabs never show the same item either."""
    return desks.Desk(sitting_of(request) + name, reviewer.name, selection)


Desk = Annotated[desks.Desk, Depends(_desk)]


@router.get("/review")
def review_page(request: Request, visitor: Visitor) -> Response:
    return _filtered_page(request, visitor, "review.html", desk=secrets.token_hex(16))


@router.post("/desks/{name}/items")
def take_items(service: TheService, desk: Desk) -> list[desks.Item]:
    return desks.take_items(service.database, desk, _ITEMS_HELD)


@router.post("/desks/{name}/left")
def count_left(service: TheService, desk: Desk) -> int:
    return service.database.fetch(count_open, desk.selection, desk.reviewer)


@router.post("/desks/{name}/actions", status_code=204)
def act(service: TheService, desk: Desk, action: Action) -> None:
    match action.kind:
        case "verdict":
            verdicts.give_verdict(service, action, desk.reviewer, desk.selection.reach)
        case "skip":
            desks.skip_item(service.database, desk, action)
        case "undo" | "unskip":
            desks.undo(service, desk, action.item_id, of_verdict=action.kind == "undo")


@router.post("/desks/{name}/leave", status_code=204)
def leave(service: TheService, desk: Desk) -> None:
    desks.leave_desks(service.database, desk.name)


@router.get("/judged")
def judged_page(request: Request, visitor: Visitor, search: str = "") -> Response:
    return _filtered_page(request, visitor, "judged.html", search=search)


@router.post("/judged/items")
def find_judged(
    service: TheService,
    reviewer: SignedIn,
    selection: Selected,
    before: Annotated[int | None, Body(embed=True, ge=0, lt=2**63)] = None,
    search: str = "",
) -> JudgedPage:
    return verdicts.find_judged(service.database, reviewer.name, selection, search, before)


@router.post("/judged/verdicts")
def change_verdict(service: TheService, reviewer: SignedIn, reply: Reply) -> Judged:
    verdicts.give_verdict(service, reply, reviewer.name, reviewer.reach)
    return verdicts.judged_item(service.database, reply, reviewer.reach)


def _filtered_page(request: Request, visitor: Visitor, template: str, **values: str) -> Response:
    if visitor is None:
        return to_sign_in(request)
    given = written_filters(request)
    return page(render(template, reviewer=visitor.name, filters=FILTERS, given=given, **values))
