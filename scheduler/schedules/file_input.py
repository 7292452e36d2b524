"""A run's files as its job's rows. One that has not changed since the last run is not read."""

from collections.abc import Callable, Generator, Iterator
from importlib.metadata import version

import pyarrow as pa

from siftwell.errors import InputError
from siftwell.files import read_reviews
from siftwell.files.paths import expand, version_of
from siftwell.prefetching import map_ahead
from siftwell.scheduler.loading import Carried
from siftwell.scheduler.schedules.plans import Plan
from siftwell.scheduler.submit import JobRequest, carriable_job
from siftwell.service import Service
from siftwell.store import schedule_files
from siftwell.store.jobs.jobs import Job
from siftwell.store.schedule_files import ReadFile

_LOOKUPS_AT_ONCE = 8


class FileInput:
    def __init__(self, service: Service, schedule: str, plan: Plan, request: JobRequest) -> None:
        self._service, self._database = service, service.database
        self._schedule, self._plan, self._request = schedule, plan, request
        self._reader = version("siftwell")
        self._files: list[ReadFile] = []
        self._earlier: Job | None = None

    def parts(self, notify: Callable[[str], None]) -> Generator[pa.Table | Carried, None, None]:
        """For `submit_job`. The job has every row, in the order of the files."""
        paths = expand(self._plan.files, notify)
        # Before the reading, so that a file that changes meanwhile is read again next time.
        versions = list(map_ahead(_version, paths, _LOOKUPS_AT_ONCE))
        known = dict(self._carriable())
        held: Carried | None = None
        for path, now in zip(paths, versions, strict=True):
            carried = known.get((path, now))
            if held and not (carried and carried.first == held.last + 1):
                yield held
                held = None
            if carried:
                rows = carried.last - carried.first + 1
                held = Carried(carried.job, (held or carried).first, carried.last)
            else:
                rows = 0
                for table in self._tables(path, notify):
                    rows += len(table)
                    yield table
            self._files.append(ReadFile(path, now, rows))
        yield from filter(None, [held])
        if unchanged := sum((each.path, each.version) in known for each in self._files):
            notify(f"{unchanged:,} of {len(paths):,} file(s) have not changed, and were not read.")

    def remember(self, job: Job) -> None:
        """Call it with the job that took all of `parts`."""
        spare = self._earlier.id if self._earlier else None
        self._database.commit(
            schedule_files.save_reading, self._schedule, job.id, self._reader, self._files, spare
        )

    def _tables(self, path: str, notify: Callable[[str], None]) -> Iterator[pa.Table]:
        try:
            yield from read_reviews([path], self._plan.options, notify)
        except InputError as error:
            if path in str(error):
                raise
            raise error.reworded(lambda message: f"{path}: {message}") from None

    def _carriable(self) -> Iterator[tuple[tuple[str, str | None], Carried]]:
        """By path and version, the rows that the latest job that can be repeated has of a file."""
        stored = self._database.fetch(schedule_files.stored_readings, self._schedule, self._reader)
        for job_id, files in stored:
            if job := carriable_job(self._service, job_id, self._request):
                self._earlier = job
                # Read again, these get the error `erased`, and their scores leave the exports.
                erased = self._database.fetch(schedule_files.erased_since_scored, job)
                last = 0
                for file in files:
                    first, last = last + 1, last + file.rows
                    if file.version and erased.searchsorted(first) == erased.searchsorted(last + 1):
                        yield (file.path, file.version), Carried(job, first, last)
                return


def _version(path: str) -> str | None:
    try:
        return version_of(path)
    except (InputError, OSError):  # Reading it will say what is wrong.
        return None
