"""The pages for reviewers: plain templates, one style sheet and a script each."""

from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Response
from fastapi.staticfiles import StaticFiles

from siftwell.api.pages import browsing, jobs, overview, reference, review, signing_in, trends
from siftwell.api.pages.guards import refuse_other_sites
from siftwell.api.pages.signing_in import first_sign_in_path, redirect

__all__ = ["first_sign_in_path", "install_pages"]


class _RevalidatedFiles(StaticFiles):
    """After an upgrade, no browser runs the old script against the new routes."""

    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers["Cache-Control"] = "no-cache"
        return response


def install_pages(app: FastAPI) -> None:
    pages = APIRouter(include_in_schema=False, dependencies=[Depends(refuse_other_sites)])
    pages.add_api_route("/", lambda: redirect("review"))
    for part in (signing_in, review, trends, browsing, overview, jobs, reference):
        pages.include_router(part.router)
    app.include_router(pages)
    app.mount("/static", _RevalidatedFiles(directory=Path(__file__).parent / "static"))
