"""The reviews behind a figure: their page, their phrases, their export, and correcting one."""

import re
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import BaseModel, Field

from siftwell.api.access import TheService
from siftwell.api.pages.guards import SignedIn, Visitor
from siftwell.api.pages.rendering import FormFields, page, render
from siftwell.api.pages.signing_in import to_sign_in
from siftwell.api.routes.trends import ReviewsQuery, download
from siftwell.review.questions import BY_ASPECTS, read_questions
from siftwell.review.verdicts import correct_review
from siftwell.store.insight.reading import count_up_to, first_page_and_count, page_of_reviews
from siftwell.store.insight.slices import patterns, read_shape

router = APIRouter()

_REVIEWS_A_PAGE = 30
# Counting the matches of a search means reading every text.
_MATCHES_COUNTED = 10_000
_KEYS = {"ge": -(2**63), "lt": 2**63}


class Filters(FormFields, ReviewsQuery):
    # The last review of the page before.
    after_date: date | None = None
    after_key: Annotated[int, Field(**_KEYS)] = 0

    def chosen(self) -> dict[str, object]:
        return self.model_dump(exclude_defaults=True, exclude={"after_date", "after_key", "format"})


class Correction(BaseModel):
    verdict: str = BY_ASPECTS
    aspects: dict[str, str] | None = None


Chosen = Annotated[Filters, Query()]


@router.get("/reviews")
def reviews_page(
    request: Request, service: TheService, visitor: Visitor, filters: Chosen
) -> Response:
    if visitor is None:
        return to_sign_in(request)
    part = filters.within(visitor.reach)
    after = (filters.after_date, filters.after_key) if filters.after_date else None
    sought = patterns(part)
    most = _MATCHES_COUNTED if sought else None
    with service.database.read() as connection:
        shape = read_shape(connection, part.source)
        if most and after is None:
            found, total = first_page_and_count(connection, shape, part, _REVIEWS_A_PAGE + 1, most)
        else:
            found = page_of_reviews(connection, shape, part, after, _REVIEWS_A_PAGE + 1)
            total = count_up_to(connection, shape, part, most)
        questions = read_questions(connection)
    html = render(
        "trends/reviews.html",
        reviewer=visitor.name,
        part=part,
        chosen=filters.chosen(),
        labels=shape.labels_for(part),
        reviews=found[:_REVIEWS_A_PAGE],
        has_older=len(found) > _REVIEWS_A_PAGE,
        is_first_page=after is None,
        total=total,
        has_more=total == most,
        questions=questions,
        aspect=part.group if shape.is_by_aspect(part.by) else None,
        marked=lambda text: _pieces(text, sought),
    )
    return page(html)


@router.get("/phrases")
def phrases_part(
    request: Request, service: TheService, visitor: Visitor, filters: Chosen
) -> Response:
    """A page of its own, which the others fetch once they are on the screen."""
    # NLTK and the tokenizer take seconds to load, which most requests do without.
    from siftwell.insight.trends.complaints import find_complaints

    if visitor is None:
        return to_sign_in(request)
    part = filters.within(visitor.reach)
    found = find_complaints(service.database, part)
    chosen = filters.chosen()
    return page(render("trends/phrases.html", reviewer=visitor.name, found=found, chosen=chosen))


@router.get("/export")
def export_reviews(
    request: Request, service: TheService, visitor: Visitor, filters: Chosen
) -> Response:
    return download(service.database, filters, visitor.reach) if visitor else to_sign_in(request)


@router.post("/reviews/{key}/verdict")
def correct(
    reviewer: SignedIn, service: TheService, key: Annotated[int, Path(**_KEYS)], given: Correction
) -> dict[str, str]:
    """The label that counts now, which is the majority's where several people have answered."""
    return {
        "final_label": correct_review(
            service, key, given.verdict, reviewer.name, reviewer.reach, given.aspects
        )
    }


def _pieces(text: str, sought: list[str]) -> list[tuple[str, bool]]:
    """The text in order, cut where what was sought begins and ends."""
    pieces, cursor = [], 0
    for start, end in sorted(found.span(1) for each in sought for found in re.finditer(each, text)):
        if start >= cursor:
            pieces += [(text[cursor:start], False), (text[start:end], True)]
            cursor = end
    return [*pieces, (text[cursor:], False)]
