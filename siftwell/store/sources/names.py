"""Whether a source that someone names exists, and what they may have meant."""

from sqlalchemy import Connection, exists, select, union

from siftwell.errors import unknown_name
from siftwell.store.access.reach import Reach
from siftwell.store.jobs.tables import jobs
from siftwell.store.review.tables import review_entries
from siftwell.store.sources.tables import sources

_NAMES = (sources.c.name, jobs.c.source)


def check_source(connection: Connection, source: str, reach: Reach | None = None) -> None:
    """Only names within the caller's reach are suggested, and so none where that is not given."""
    # A released database may hold queued reviews of a source whose jobs are all gone.
    asking = (select(exists().where(name == source)) for name in (*_NAMES, review_entries.c.source))
    if source.isprintable() and any(map(connection.scalar, asking)):
        return
    if reach is None:
        raise unknown_name("source", source, None)
    listing = union(*(select(name).where(reach.over_sources(name)) for name in _NAMES))
    raise unknown_name("source", source, connection.scalars(listing))
