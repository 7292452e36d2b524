"""Templates as responses, under a policy that lets only our own files run."""

from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel, model_validator

from siftwell.api.errors import ApiError
from siftwell.records import storable

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    # Not no-referrer, under which a browser hides a form's origin from us too.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

_UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60))


class FormFields(BaseModel):
    """The fields of a form of filters, in which a blank one is not set.

    A blank `group` is the reviews that have no value, and no form leaves it blank.
    """

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in given.items() if value != "" or name == "group"}


def address(page_name: str, **query: object) -> str:
    """A link to one of the pages, with the values that are not None."""
    given = {name: value for name, value in query.items() if value is not None}
    return f"{page_name}?{urlencode(given)}" if given else page_name


def age(moment: str | datetime) -> str:
    """How far a time is from now, in its largest whole unit."""
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    seconds = abs((datetime.now(UTC) - moment).total_seconds())
    for unit, length in _UNITS:
        if (count := int(seconds // length)) > 0:
            return f"{count} {unit}{'s' * (count > 1)}"
    return "under a minute"


_templates = Environment(
    loader=PackageLoader("siftwell.api.pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(age=age, grouped="{:,}".format, percent="{:.1%}".format)
_templates.globals.update(address=address)


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)


def page(html: str, status: int = 200) -> HTMLResponse:
    return HTMLResponse(html, status, HEADERS)


def failure_page(error: ApiError) -> HTMLResponse:
    html = render("failure.html", status=error.status_code, error=error)
    return page(storable(html), error.status_code)
