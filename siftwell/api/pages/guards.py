"""Who is at the browser, and whether the request came from one of our pages."""

from typing import Annotated

from fastapi import Depends, Request

from siftwell.api.access import TheService
from siftwell.api.errors import ApiError
from siftwell.store.access.sessions import caller_in_session
from siftwell.store.access.tokens import Caller

COOKIE = "siftwell_session"


async def refuse_other_sites(request: Request) -> None:
    """SameSite is not enough: to a cookie, every port of this host is the same site."""
    if request.method == "GET":
        return
    # Browsers send Sec-Fetch-Site only over HTTPS and on loopback, and Origin with every POST.
    if site := request.headers.get("sec-fetch-site"):
        is_ours = site == "same-origin"
    else:
        host = request.headers.get("host")
        is_ours = request.headers.get("origin") in (f"http://{host}", f"https://{host}")
    if not is_ours:
        raise ApiError(403, "This request came from another site. Use Siftwell's own pages.")


def is_encrypted(request: Request) -> bool:
    """Behind a proxy that ends TLS, only the browser may know."""
    return request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")


def _visitor(request: Request, service: TheService) -> Caller | None:
    secret = request.cookies.get(COOKIE)
    return service.database.fetch(caller_in_session, secret) if secret else None


Visitor = Annotated[Caller | None, Depends(_visitor)]


async def _signed_in(visitor: Visitor) -> Caller:
    if visitor is None:
        raise ApiError(401, "You are signed out. Sign in again.")
    return visitor


SignedIn = Annotated[Caller, Depends(_signed_in)]
