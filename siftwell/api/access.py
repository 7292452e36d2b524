"""The dependencies that give a route the service and its caller."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from siftwell.api.errors import ApiError
from siftwell.service import Service
from siftwell.store.access.tokens import Caller, Role, caller_with_token

_bearer = HTTPBearer(auto_error=False, description="From `siftwell token create`.")


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_service)]


def _caller(
    service: TheService,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)],
) -> Caller:
    caller = service.database.fetch(caller_with_token, bearer.credentials) if bearer else None
    if caller is None:
        cause = "The token is unknown or revoked." if bearer else "A token is needed."
        raise ApiError(
            401,
            f"{cause} Make one with `siftwell token create`, and send it as "
            "`Authorization: Bearer TOKEN`.",
            "Authorization",
            {"WWW-Authenticate": "Bearer"},
        )
    return caller


AnyCaller = Annotated[Caller, Depends(_caller)]


def require(role: Role) -> Callable[[Caller], Awaitable[Caller]]:
    async def caller_in_role(caller: AnyCaller) -> Caller:
        if caller.role != role:
            message = f"This needs a {role} token, not a {caller.role} token."
            raise ApiError(403, message, "Authorization")
        return caller

    return caller_in_role


Submitter = Annotated[Caller, Depends(require(Role.SERVICE))]
Reviewer = Annotated[Caller, Depends(require(Role.REVIEWER))]
