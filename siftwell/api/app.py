"""The application that `siftwell serve` runs."""

import logging
import time
from urllib.parse import quote

from fastapi import FastAPI
from fastapi.responses import JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from siftwell.api.access import AnyCaller
from siftwell.api.errors import Failure, install_error_handlers
from siftwell.api.limits import BodyLimit
from siftwell.api.pages import install_pages
from siftwell.api.pages.rendering import failure_page
from siftwell.api.routes import erasure, jobs, monitoring, review, trends
from siftwell.api.waiting import Endings
from siftwell.service import Service

_log = logging.getLogger(__name__)

_POLLED_PATHS = ("/healthz", "/readyz", "/metrics")


def create_app(service: Service) -> FastAPI:
    app = FastAPI(
        title="Siftwell",
        summary="Scores reviews in bulk and sifts out the doubtful ones for people.",
        version="1",
        # FastAPI's own route asks for no token, and its pages load their scripts from a CDN.
        openapi_url=None,
        generate_unique_id_function=lambda route: "_".join(map(str, [*route.tags, route.name])),
        responses={"default": {"model": Failure, "description": "Any failure."}},
    )
    app.state.service = service
    app.state.endings = Endings(service.database)
    install_error_handlers(app, failure_page)
    app.add_middleware(BodyLimit)
    app.add_middleware(_EveryResponse)
    for routes in (jobs, erasure, review, trends, monitoring):
        app.include_router(routes.router)

    @app.get("/openapi.json", include_in_schema=False)
    def openapi(_caller: AnyCaller) -> JSONResponse:
        return JSONResponse(app.openapi())

    install_pages(app)
    return app


class _EveryResponse:
    """Adds the headers that all answers share, and logs the request."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.monotonic()

        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.setdefault("X-Content-Type-Options", "nosniff")
                headers.setdefault("Cache-Control", "no-store")
                if message["status"] != 200 or scope["path"] not in _POLLED_PATHS:
                    # Without the query, which may hold a sign-in code.
                    request = f"{scope['method']} {quote(scope['path'][:200])}"
                    milliseconds = 1000 * (time.monotonic() - began)
                    _log.info("%s %d in %.0f ms", request, message["status"], milliseconds)
            await send(message)

        await self._app(scope, receive, send_marked if scope["type"] == "http" else send)
