"""A source's trends, its complaints, and the reviews behind them."""

from datetime import date
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from siftwell.api.access import AnyCaller, TheService
from siftwell.api.downloads import MEDIA_TYPES, stream_tables
from siftwell.insight.trends.table import read_trends
from siftwell.store.access.reach import Reach
from siftwell.store.database import Database
from siftwell.store.insight.counts import Per
from siftwell.store.insight.reading import stream_slice
from siftwell.store.insight.slices import Slice

router = APIRouter(prefix="/v1/trends", tags=["trends"])


class SliceQuery(BaseModel):
    source: str
    since: date | None = Field(None, description="The first day, by the reviews' own dates.")
    until: date | None = Field(None, description="The last day.")
    by: str | None = Field(None, description="A kept column, `language`, `stars` or `aspect`.")
    group: str | None = Field(None, description="Only this value of `by`. Empty is no value.")
    search: str | None = Field(None, description="Only reviews whose text has this anywhere.")
    phrase: str | None = Field(None, description="Only reviews that have these whole words.")

    def within(self, reach: Reach) -> Slice:
        reach.require_source(self.source)
        return Slice(**self.model_dump(include=set(Slice.__dataclass_fields__)))


class TrendsQuery(SliceQuery):
    per: Per = Per.WEEK


class ReviewsQuery(SliceQuery):
    label: str | None = Field(None, description="Only this final label.")
    waiting: bool = Field(False, description="Only flagged reviews that wait for a person.")
    scored: date | None = Field(None, description="Only those scored by that day's jobs, in UTC.")
    format: Literal["csv", "jsonl", "parquet", "xlsx"] = "jsonl"


@router.get("", response_model=list[dict[str, Any]])
def trends(
    service: TheService, caller: AnyCaller, query: Annotated[TrendsQuery, Query()]
) -> Response:
    """A source's current reviews by final label: an object for each period and group.

    Each has `period`, the column of `by`, `reviews`, a count for each label, `waiting`, and in
    `shares` each label's `share` with its 95% interval from `low` to `high`.
    """
    found = read_trends(service.database, query.within(caller.reach), query.per)
    return JSONResponse(found.as_json())


@router.get("/phrases")
def phrases(
    service: TheService, caller: AnyCaller, query: Annotated[SliceQuery, Query()]
) -> dict[str, Any]:
    """The phrases that set these negative reviews apart, each with a count and examples.

    `new` compares them with those of the eight weeks before `since`, and `typical` with the
    other reviews of the same days.
    """
    # NLTK and the tokenizer take seconds to load, which most requests do without.
    from siftwell.insight.trends.complaints import find_complaints

    return find_complaints(service.database, query.within(caller.reach)).as_json()


@router.get(
    "/reviews",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
)
def reviews(
    service: TheService, caller: AnyCaller, query: Annotated[ReviewsQuery, Query()]
) -> Response:
    """The reviews behind a figure, as a file with the columns of `siftwell export --source`."""
    return download(service.database, query, caller.reach)


def download(database: Database, query: ReviewsQuery, reach: Reach) -> Response:
    schema, pages = stream_slice(database, query.within(reach))
    return stream_tables(pages, schema, query.format, "reviews")
