"""A sample of the stored reviews, to stand for ordinary traffic."""

from collections.abc import Collection

from sqlalchemy import Connection, func, select

from siftwell.store.jobs.tables import origins, reviews

# Bounds the sample's size in memory.
_LONGEST_TEXT = 10_000


def sample_texts(connection: Connection, sources: Collection[str | None], most: int) -> list[str]:
    """Distinct texts with the lowest hashes, so the same ones each time.

    They are of the sources' jobs, or of all jobs if None is among the sources.
    """
    wanted = func.length(reviews.c.text) <= _LONGEST_TEXT
    if None not in sources:
        own = select(origins.c.number).where(origins.c.source.in_(list(sources)))
        wanted &= reviews.c.job_number.in_(own)
    # In two steps, so that only hashes are sorted.
    hashes = select(reviews.c.text_hash).where(wanted).distinct()
    lowest = hashes.order_by(reviews.c.text_hash).limit(most).subquery()
    last = select(func.max(lowest.c.text_hash)).scalar_subquery()
    texts = select(func.min(reviews.c.text)).where(wanted, reviews.c.text_hash <= last)
    return list(connection.scalars(texts.group_by(reviews.c.text_hash)))
