"""A reviewer's token, or the link that `serve` prints, is exchanged for a session cookie."""

import getpass
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from siftwell.api.access import TheService
from siftwell.api.pages.guards import COOKIE, Visitor, is_encrypted
from siftwell.api.pages.rendering import HEADERS, page, render
from siftwell.service import Service
from siftwell.store.access import sessions
from siftwell.store.access.tokens import Caller, Role, caller_with_token, list_tokens

router = APIRouter()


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


@router.get("/sign-in")
def sign_in_page(
    request: Request, service: TheService, visitor: Visitor, code: str = ""
) -> Response:
    if code and (caller := service.database.commit(sessions.use_link, code)):
        return _admit(request, service, caller)
    if visitor:
        return redirect("review")
    return _form("That link has been used, or has expired." if code else None)


@router.post("/sign-in")
def sign_in(request: Request, service: TheService, token: Annotated[str, Form()] = "") -> Response:
    caller = service.database.fetch(caller_with_token, token.strip())
    if caller is None:
        return _form("That token is unknown, or has been revoked.")
    if caller.role != Role.REVIEWER:
        return _form("That is a service's token. The pages need a reviewer's.")
    return _admit(request, service, caller)


@router.post("/sign-out")
def sign_out(request: Request, service: TheService) -> Response:
    service.database.commit(sessions.close_session, request.cookies.get(COOKIE, ""))
    response = redirect("sign-in")
    response.delete_cookie(COOKIE)
    return response


def _form(problem: str | None) -> Response:
    return page(render("sign_in.html", problem=problem), 401 if problem else 200)


def _admit(request: Request, service: Service, caller: Caller) -> Response:
    response = redirect("review")
    response.set_cookie(
        COOKIE,
        service.database.commit(sessions.open_session, caller),
        max_age=sessions.SESSION_SECONDS,
        httponly=True,
        samesite="lax",
        secure=is_encrypted(request),
    )
    return response


def _local_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "local"
