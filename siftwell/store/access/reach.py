"""What a caller may see and change: some sources and its own jobs, or everything."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, select, true

from siftwell.errors import ForbiddenError
from siftwell.store.jobs.tables import jobs


@dataclass(frozen=True)
class Reach:
    """The default is everything: the command line, and a token for all sources."""

    sources: Collection[str] | None = None
    # Whose jobs it also reaches, and in whose name it makes new ones.
    owner: str | None = None

    @property
    def is_everything(self) -> bool:
        return self.sources is None

    def has_source(self, source: str | None) -> bool:
        return self.sources is None or source in self.sources

    def require_source(self, source: str | None) -> None:
        """Refuse a source out of reach, or None for all of them, whether it exists or not."""
        if not self.has_source(source):
            what = "every source" if source is None else f"the source {source!r}"
            raise ForbiddenError(
                f"This token does not reach {what}. Use one that was made with that --source, "
                "or with --all-sources."
            )

    def over_sources(self, source: ColumnElement[Any]) -> ColumnElement[bool]:
        """The condition on a table whose rows belong to a source."""
        return true() if self.sources is None else source.in_(sorted(self.sources))

    def over_jobs(self) -> ColumnElement[bool]:
        """The condition on the table `jobs`."""
        if self.sources is None or self.owner is None:
            return self.over_sources(jobs.c.source)
        return self.over_sources(jobs.c.source) | (jobs.c.owner == self.owner)

    def over_rows(
        self, source: ColumnElement[Any], job_number: ColumnElement[Any]
    ) -> ColumnElement[bool]:
        """The condition on a table whose rows belong to a job, and to its source if it has one."""
        if self.sources is None or self.owner is None:
            return self.over_sources(source)
        own_jobs = select(jobs.c.number).where(jobs.c.owner == self.owner).correlate(None)
        return self.over_sources(source) | job_number.in_(own_jobs)


EVERYWHERE = Reach()
