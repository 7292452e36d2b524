"""Who is at the browser, and whether the request came from one of our pages."""

from hashlib import sha256
from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Request

from siftwell.api.access import TheService
from siftwell.api.errors import ApiError
from siftwell.store.access.sessions import caller_in_session
from siftwell.store.access.tokens import Caller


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


def cookie_name(request: Request) -> str:
    """A name for each host and port, since a browser keeps one jar for all ports of a host."""
    host = request.headers.get("host", "")
    return f"siftwell_session_{sha256(host.encode()).hexdigest()[:8]}"


def session_secret(request: Request) -> str:
    """The first cookie of our name. A later one is of a server under a shorter prefix."""
    name = cookie_name(request)
    pairs = (each.strip().partition("=") for each in request.headers.get("cookie", "").split(";"))
    return next((value for key, _, value in pairs if key == name), "")


def _visitor(request: Request, service: TheService) -> Caller | None:
    secret = session_secret(request)
    return service.database.fetch(caller_in_session, secret) if secret else None


Visitor = Annotated[Caller | None, Depends(_visitor)]


async def _signed_in(request: Request, visitor: Visitor) -> Caller:
    """The person whose page this is. Its script names them, as the cookie may be someone else's."""
    if visitor is None:
        raise ApiError(401, "You are signed out. Sign in again.")
    if unquote(request.headers.get("siftwell-reviewer", "")) != visitor.name:
        raise ApiError(401, "Someone else has signed in since this page was opened.")
    return visitor


SignedIn = Annotated[Caller, Depends(_signed_in)]
