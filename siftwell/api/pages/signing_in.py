"""A reviewer's token, or the link that `serve` prints, is exchanged for a session cookie."""

import getpass
import re
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from siftwell.api.access import TheService
from siftwell.api.pages.guards import Visitor, cookie_name, is_encrypted, session_secret
from siftwell.api.pages.rendering import HEADERS, page, render
from siftwell.review.desk import leave_desks
from siftwell.service import Service
from siftwell.store.access import sessions
from siftwell.store.access.tokens import Caller, Role, caller_with_token, hash_secret, list_tokens

router = APIRouter()

_FIRST_PAGE = "review"
# One of our pages with its filters, so that no link can send a reviewer on to another site.
_OWN_PAGE = re.compile(r"[a-z]+(\?[!-~]*)?")


def first_sign_in_path(service: Service) -> str | None:
    """A link for the local user, unless reviewers have tokens and are using the pages."""
    with service.database.write() as connection:
        live = [token for token in list_tokens(connection) if not token.revoked_at]
        has_reviewers = any(token.role == Role.REVIEWER for token in live)
        if has_reviewers and sessions.anyone_is_signed_in(connection):
            return None
        return f"/sign-in?code={sessions.create_link(connection, _local_user())}"


def redirect(page_name: str) -> RedirectResponse:
    # Relative, as every address in the pages is, so that a proxy may serve them under a prefix.
    return RedirectResponse(page_name, 303, HEADERS)


def to_sign_in(request: Request) -> RedirectResponse:
    """Send a stranger to sign in, and from there to the page that they asked for."""
    asked = f"{request.url.path.rpartition('/')[2]}?{request.url.query}".removesuffix("?")
    return redirect("sign-in" if asked == _FIRST_PAGE else f"sign-in?{urlencode({'next': asked})}")


def sitting_of(request: Request) -> str:
    """What the names of a session's desks start with."""
    return f"{hash_secret(session_secret(request))[:16]}:"


@router.get("/sign-in")
def sign_in_page(
    request: Request,
    service: TheService,
    visitor: Visitor,
    code: str = "",
    asked: Annotated[str, Query(alias="next")] = "",
) -> Response:
    if code and (caller := service.database.commit(sessions.use_link, code)):
        return _admit(request, service, caller, asked)
    if visitor:
        return _onward(asked)
    return _form("That link has been used, or has expired." if code else None, asked)


@router.post("/sign-in")
def sign_in(
    request: Request,
    service: TheService,
    token: Annotated[str, Form()] = "",
    asked: Annotated[str, Form(alias="next")] = "",
) -> Response:
    caller = service.database.fetch(caller_with_token, token.strip())
    if caller is None:
        return _form("That token is unknown, or has been revoked.", asked)
    if caller.role != Role.REVIEWER:
        return _form("That is a service's token. The pages need a reviewer's.", asked)
    return _admit(request, service, caller, asked)


@router.post("/sign-out")
def sign_out(request: Request, service: TheService) -> Response:
    _end_session(request, service)
    response = redirect("sign-in")
    response.set_cookie(cookie_name(request), max_age=0, path=None)
    return response


def _form(problem: str | None, asked: str) -> Response:
    return page(render("sign_in.html", problem=problem, asked=asked), 401 if problem else 200)


def _onward(asked: str) -> RedirectResponse:
    return redirect(asked if _OWN_PAGE.fullmatch(asked) else _FIRST_PAGE)


def _admit(request: Request, service: Service, caller: Caller, asked: str) -> Response:
    _end_session(request, service)
    response = _onward(asked)
    response.set_cookie(
        cookie_name(request),
        service.database.commit(sessions.open_session, caller),
        max_age=sessions.SESSION_SECONDS,
        path=None,  # The browser then takes the proxy's prefix, which we do not know.
        httponly=True,
        samesite="lax",
        secure=is_encrypted(request),
    )
    return response


def _end_session(request: Request, service: Service) -> None:
    service.database.commit(sessions.close_session, session_secret(request))
    leave_desks(service.database, sitting_of(request))


def _local_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "local"
