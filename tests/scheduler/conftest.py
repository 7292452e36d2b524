import pytest

from siftwell.files import read_reviews
from siftwell.scheduler.control import get_job
from siftwell.scheduler.schedules import file_input
from siftwell.store import schedules


class Shop:
    """A schedule over the folder `in`, which notes the files that each run reads."""

    def __init__(self, rig, siftwell, monkeypatch):
        self.rig, self.siftwell, self.read = rig, siftwell, []

        def noting(paths, *arguments):
            self.read += [path.rpartition("/")[2] for path in paths]
            return read_reviews(paths, *arguments)

        monkeypatch.setattr(file_input, "read_reviews", noting)

    def add(self, *options, files="in", name="shop"):
        self.siftwell("schedule", "add", name, "--cron", "0 0 1 1 *", "--files", files, *options)

    def run(self, name="shop", status=0):
        self.read = []
        self.siftwell("schedule", "run", name, status=status)
        return self.read

    def results(self, name="shop"):
        [run] = self.rig.database.fetch(schedules.recent_runs, name, 1)
        return self.rig.results(get_job(self.rig.service, run.job_id))

    def current(self, source="shop"):
        query = f"SELECT id, text, p_positive FROM current_reviews WHERE source = '{source}'"
        return sorted(self.rig.sql(query))

    def still_exported(self, *erasing, status=0):
        lines = self.siftwell("erase", *erasing, status=status).stdout.splitlines()
        return [line.strip() for line in lines if line.startswith("  ")]


@pytest.fixture
def make_shop(make_rig, siftwell, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return lambda: Shop(make_rig(), siftwell, monkeypatch)


def drop(name, ids=(1, 2)):
    return [(f"{name}{number}", f"the review {number} of day {name}") for number in ids]
