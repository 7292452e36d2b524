"""Whole commands on medium reviews: `score`, and a file through Redis and workers to PostgreSQL.

python -m benchmarks.speed.pipeline DATA_FOLDER [--against COMMIT]

Commands are timed with their start. Workers are warm. It needs Linux, for the peak memory.
"""

import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import click
import psycopg
import pyarrow.parquet as pq

from benchmarks.rigs import IDLE_ENGINE, IDLE_SCORER, write_reviews
from benchmarks.speed.releases import THIS, Release, against_option, release_at
from siftwell.scheduler.batching import GPU_BATCH_BYTES
from tests.support.rig import descendants
from tests.support.servers import PostgresServer, RedisServer, wait_until

WORKERS = 2
FEW_ROWS = 10

# Seconds, and the peak memory in MB of the process that scores.
Figures = tuple[float, float]


def run(release: Release, variables: dict[str, str], *arguments: object) -> Figures:
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = release.python(
            "-m", "siftwell", *arguments, variables=variables, stdout=log, stderr=log
        )
        # Not from getrusage, which would count this process's own peak into its child's.
        memory = 0.0
        while process.poll() is None:
            memory = max(memory, _peak_memory(process.pid))
            time.sleep(0.01)
        log.seek(0)
        assert not process.returncode, log.read()
    return time.perf_counter() - start, memory


def score(file: Path, rows: int, rounds: int, release: Release, folder: Path) -> Figures:
    """On SQLite, as a newcomer runs it."""
    output, home = folder / "scores.parquet", {"SIFTWELL_HOME": str(folder)}
    run(release, home, "score", release.folder / "examples/reviews.csv", "--device", "cpu")
    command = "score", file, "-o", output, "--device", "cpu"
    seconds, memory = zip(*(run(release, home, *command) for _ in range(rounds)), strict=True)
    assert pq.read_table(output)["confidence"].drop_null().length() == rows
    return median(seconds), median(memory)


def queue(file: Path, rows: int, given: dict[str, str], release: Release, folder: Path) -> Figures:
    with RedisServer() as redis, PostgresServer(durable=True) as postgres:
        url = postgres.create_database()
        places = {"HOME": str(folder), "BROKER_URL": redis.url, "DATABASE_URL": url}
        variables = given | {f"SIFTWELL_{name}": place for name, place in places.items()}
        command = "-m", "siftwell", "worker", "--cpus", WORKERS
        with (
            release.python(*command, variables=variables, stderr=subprocess.DEVNULL) as launcher,
            psycopg.connect(url, autocommit=True) as database,
        ):

            def count(what: str) -> int:
                return database.execute(f"SELECT count(*) FROM {what}").fetchone()[0]

            try:
                run(release, variables, "submit", release.folder / "examples/reviews.csv", "--wait")
                wait_until(lambda: count("workers") == WORKERS, "the workers", 180)
                start, before = time.perf_counter(), count("scores WHERE error IS NULL")
                run(release, variables, "submit", file)
                wait_until(lambda: not count("jobs WHERE ended_at IS NULL"), "the job", 3600, 0.05)
                seconds = time.perf_counter() - start
                assert count("scores WHERE error IS NULL") == before + rows
                return seconds, max(map(_peak_memory, descendants([launcher.pid])))
            finally:
                launcher.terminate()


def _peak_memory(pid: int) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0


def compare(
    title: str, rows: int, releases: list[Release], timed: Callable[[Release, Path], Figures]
) -> None:
    click.echo(f"{title}, {rows:,} reviews")
    ours = None
    for release in releases:
        with tempfile.TemporaryDirectory() as folder:
            seconds, memory = timed(release, Path(folder))
        ours = ours or seconds
        click.echo(
            f"  {release.name:22}{seconds:8.2f} s{rows / seconds:9,.0f} reviews/s"
            f"{seconds / ours:7.2f}x{memory:7,.0f} MB"
        )


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--rows", default=300_000, help="An engine that does nothing gets twice as many.")
@click.option(
    "--only", multiple=True, type=click.Choice(["start", "score", "workers", "idle", "bare"])
)
@against_option
def main(data: Path, rows: int, only: tuple[str, ...], against: str | None) -> None:
    releases = [THIS, *([release_at(against)] if against else [])]
    idle, bare = (
        each | {"SIFTWELL_BATCH_BYTES": str(GPU_BATCH_BYTES)} for each in (IDLE_ENGINE, IDLE_SCORER)
    )
    paths = {
        "start": ("siftwell score, to Parquet", FEW_ROWS, score, 7),
        "score": ("siftwell score, to Parquet", rows, score, 1),
        "workers": ("Redis, two workers, PostgreSQL", rows, queue, {}),
        "idle": (
            "The same with a GPU's batches and an engine that does nothing",
            2 * rows,
            queue,
            idle,
        ),
        "bare": ("The same with no tokenizer or language head either", 2 * rows, queue, bare),
    }
    with tempfile.TemporaryDirectory() as folder:
        for title, count, path, setting in map(paths.get, only or paths):
            file = write_reviews(data, count, Path(folder, "reviews.csv"))
            compare(title, count, releases, partial(path, file, count, setting))


if __name__ == "__main__":
    main()
