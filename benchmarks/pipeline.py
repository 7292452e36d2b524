"""What is left of the engine's speed after files, Redis and the database, on medium reviews.

python -m benchmarks.pipeline DATA_FOLDER

A bare engine is a warm `Scorer.score`, from text to result columns. Commands are timed whole, with
their start. Workers are warm.
"""

import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from threading import Barrier

import click
import pyarrow.csv

from benchmarks.rigs import (
    IDLE_ENGINE,
    medium_reviews,
    run_command,
    throwaway_service,
    write_reviews,
)
from siftwell.models.bundle import find_bundle
from siftwell.scheduler.batching import GPU_BATCH_BYTES
from siftwell.store.jobs.metrics import stage_seconds
from tests.support.servers import CHECKOUT, wait_until

WORKERS = 2
TEXTBOOK_MESSAGE_ROWS = 256


def bare_engine(data: Path, rows: int, threads: int | None, together: Barrier) -> float:
    from siftwell.models.scorer import Scorer

    texts = pyarrow.concat_tables(medium_reviews(data, rows))["text"]
    scorer = Scorer(find_bundle(), "cpu", threads)
    scorer.score(texts[:200])
    together.wait()
    start = time.perf_counter()
    scorer.score(texts)
    return rows / (time.perf_counter() - start)


def bare_engines(data: Path, rows: int, processes: int, threads: int | None) -> float:
    spawn = get_context("spawn")
    with spawn.Manager() as shared, ProcessPoolExecutor(processes, spawn) as pool:
        together = shared.Barrier(processes)
        runs = [pool.submit(bare_engine, data, rows, threads, together) for _ in range(processes)]
        return sum(run.result() for run in runs)


def score_command(data: Path, rows: int) -> float:
    """On SQLite, as a newcomer runs it."""
    with throwaway_service() as (rig, _, _):
        file = write_reviews(data, rows, rig.folder / "reviews.csv")
        options = ("-o", rig.folder / "scores.parquet", "--device", "cpu")
        start = time.perf_counter()
        run_command(rig, "score", file, *options, SIFTWELL_DATABASE_URL="")
        return rows / (time.perf_counter() - start)


def our_workers(
    data: Path, rows: int, variables: dict[str, str], **settings: int
) -> tuple[float, dict[str, float]]:
    """Reviews a second, and the seconds that each stage added to the whole."""
    with throwaway_service(**settings) as (rig, _, _):
        rig.start("worker", "--cpus", WORKERS, stand_in=False, variables=variables)
        file = write_reviews(data, rows, rig.folder / "reviews.csv")
        rig.wait_for_workers(WORKERS)
        start = time.perf_counter()
        job = rig.job(run_command(rig, "submit", file))
        submitting = time.perf_counter() - start
        wait_until(lambda: rig.job(job.id).has_ended, "the job", seconds=3600, pause=0.1)
        seconds = time.perf_counter() - start
        assert rig.status(job).scored == rows
        in_workers = rig.database.fetch(stage_seconds, seconds + 60)
    stages = {"submit": submitting} | {name: spent / WORKERS for name, spent in in_workers.items()}
    # Workers begin while `submit` is still exiting, so the stages can exceed the whole.
    return rows / seconds, stages | {"between batches": max(0, seconds - sum(stages.values()))}


def textbook_workers(data: Path, rows: int) -> float:
    with throwaway_service() as (rig, _, _):
        from benchmarks import textbook_worker  # It reads the servers' addresses on import.

        def predict(texts: list[str]) -> None:
            [(before,)] = rig.sql("SELECT count(*) FROM predictions")
            size = min(TEXTBOOK_MESSAGE_ROWS, len(texts) // (2 * WORKERS))
            for first in range(0, len(texts), size):
                textbook_worker.predict.delay(texts[first : first + size])
            done = f"SELECT 1 FROM predictions HAVING count(*) = {before + len(texts)}"
            wait_until(lambda: rig.sql(done), "the textbook workers", seconds=3600, pause=0.1)

        textbook_worker.Base.metadata.create_all(textbook_worker.database())
        file = write_reviews(data, rows, rig.folder / "reviews.csv")
        options = f"-A {textbook_worker.__name__} worker -c {WORKERS} --prefetch-multiplier 1"
        with (rig.folder / "log").open("ab") as log:
            command = [sys.executable, "-m", "celery", *options.split()]
            rig.processes.append(subprocess.Popen(command, cwd=CHECKOUT, stdout=log, stderr=log))
        predict(["Warm every process up."] * 4 * WORKERS)
        start = time.perf_counter()
        parsing = pyarrow.csv.ParseOptions(newlines_in_values=True)
        predict(pyarrow.csv.read_csv(file, parse_options=parsing)["text"].to_pylist())
        return rows / (time.perf_counter() - start)


def show(path: str, speed: float, remark: str = "") -> None:
    click.echo(f"{path:46}{speed:8,.0f} reviews/s  {remark}".rstrip())


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--rows", default=800_000, help="For `score`. The other paths take a share of it.")
@click.option("--only", type=click.Choice(["score", "workers", "idle"]))
def main(data: Path, rows: int, only: str | None) -> None:
    if only in (None, "score"):
        show("bare engine, every core", bare := bare_engines(data, rows // 10, 1, threads=None))
        speed = score_command(data, rows)
        show("siftwell score, CSV to Parquet", speed, f"{speed / bare:.0%} of that (target 85%)")
    if only in (None, "workers"):
        show("two bare engines", bare := bare_engines(data, rows // 20, WORKERS, threads=1))
        speed, _ = our_workers(data, rows // 4, {})
        show("file, Redis, two workers, PostgreSQL", speed, f"{speed / bare:.0%} (target 75%)")
        peer = textbook_workers(data, rows // 50)
        show("two textbook Celery workers", peer, f"ours is {speed / peer:.1f}x (target 8x)")
    if only in (None, "idle"):
        speed, stages = our_workers(data, 2 * rows, IDLE_ENGINE, batch_bytes=GPU_BATCH_BYTES)
        show(
            "the same, with an engine doing nothing",
            speed,
            "8 MB batches (target 60,000)",
        )
        stages["tokenize and pack"] = stages.pop("score")
        for stage, seconds in stages.items():
            slowest = "  the slowest stage" if seconds == max(stages.values()) else ""
            click.echo(f"  {stage:20}{seconds / (2 * rows) * 1e6:6.1f} µs a review{slowest}")


if __name__ == "__main__":
    main()
