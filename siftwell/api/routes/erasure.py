"""Erasing reviews."""

import logging
from dataclasses import dataclass

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from siftwell.api.access import Submitter, TheService
from siftwell.api.errors import ApiError
from siftwell.retention.erasure import describe_unknown, erase_reviews
from siftwell.retention.exports import Exported, exports_holding
from siftwell.retention.naming import ErasureRequest

_log = logging.getLogger(__name__)

MAX_IDS = 10_000

router = APIRouter(prefix="/v1/erasures", tags=["erasures"])


class WantedErasure(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    ids: list[str | int] = Field([], max_length=MAX_IDS, description="The reviews' ids.")
    where: dict[str, str | int] | None = Field(
        None, min_length=1, max_length=1, description="Instead of ids: a kept column and its value."
    )
    source: str | None = Field(None, description="The source that the reviews belong to.")
    job: str | None = Field(None, description="Or their job. Row numbers need this.")
    all_sources: bool = Field(False, description="Or wherever they are, within the token's reach.")
    same_text: bool = Field(False, description="Also other reviews with identical text.")
    dry_run: bool = Field(False, description="Only say what would be erased.")


@dataclass(frozen=True)
class Erased:
    rows: int
    jobs: int
    same_text_left: int
    # Schedules' files that still hold one of them. Null unless the token reaches every source.
    exports: Exported | None


@router.post("")
def erase(service: TheService, caller: Submitter, wanted: WantedErasure) -> Erased:
    """Erase reviews for good, as `siftwell erase` does.

    Only a 200 promises that all of them are gone. A 404 comes after the others are erased.
    """
    conditions = [(column, str(value)) for column, value in (wanted.where or {}).items()]
    request = ErasureRequest(
        list(map(str, wanted.ids)),
        wanted.source,
        wanted.job,
        wanted.all_sources,
        wanted.same_text,
        where=conditions[0] if conditions else None,
        reach=caller.reach,
    )
    erased = erase_reviews(service, request, dry_run=wanted.dry_run)
    if erased.tables_behind:
        _log.warning("%s", " ".join(erased.tables_behind))  # It names hosts.
        raise ApiError(503, "A schedule's table still has them. Send the same request again later.")
    if erased.unknown:
        message = describe_unknown(erased.unknown, request, dry_run=wanted.dry_run)
        raise ApiError(404, message, "where" if conditions else "ids")
    exports = None
    if caller.reach.is_everything:
        exports = exports_holding(service.database, request, erased.copies)
    return Erased(erased.rows, erased.jobs, erased.same_text_left, exports)
