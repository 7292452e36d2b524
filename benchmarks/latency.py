"""How long a job of 20 medium reviews takes on warm workers, idle and during a large backfill.

python -m benchmarks.latency DATA_FOLDER

The time runs from the call that submits until a client that polls sees the job ended.
"""

import random
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import numpy as np

from benchmarks.rigs import medium_reviews, throwaway_service, write_reviews
from siftwell.models.devices import core_count
from tests.support.rig import Rig
from tests.support.servers import wait_until

SMALL_JOB = 20
WARM_UP_JOBS = 10


def job_times(rig: Rig, texts: list[str]) -> Iterator[float]:
    chance = random.Random(0)
    while True:
        time.sleep(chance.uniform(0.05, 0.3))  # So that jobs arrive at any point of a batch.
        reviews, start = chance.sample(texts, SMALL_JOB), time.perf_counter()
        job = rig.add(reviews, model=None, local=False)
        wait_until(lambda job=job: rig.job(job.id).has_ended, "a small job", pause=0.005)
        yield time.perf_counter() - start
        assert rig.status(job).scored == SMALL_JOB


def report(phase: str, target: float, times: Iterator[float], go_on: Callable[[int], bool]) -> None:
    seconds = [next(times)]
    while go_on(len(seconds)):
        seconds.append(next(times))
    median, p95, worst = np.percentile(seconds, [50, 95, 100]) * 1000
    click.echo(
        f"{phase:26}{len(seconds):4} jobs  median {median:5.0f} ms  p95 {p95:5.0f} ms  "
        f"worst {worst:5.0f} ms  target {target:5.0f} ms: {'met' if p95 <= target else 'MISSED'}"
    )


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--rows", default=1_000_000, help="The size of the backfill, which is not finished.")
@click.option("--jobs", default=80, help="Small jobs to time in each phase.")
@click.option("--workers", default=core_count())
def main(data: Path, rows: int, jobs: int, workers: int) -> None:
    with throwaway_service() as (rig, _, _):
        rig.start("worker", "--cpus", workers, stand_in=False)
        file = write_reviews(data, rows, rig.folder / "backfill.csv")
        rig.wait_for_workers(workers)
        times = job_times(rig, next(medium_reviews(data, 20_000))["text"].to_pylist())
        for _ in range(WARM_UP_JOBS):
            next(times)
        report("idle", 100, times, lambda done: done < jobs)

        submit = rig.start("submit", file, stand_in=False, stdout=subprocess.PIPE, text=True)
        report("while a backfill loads", 2000, times, lambda _: submit.poll() is None)
        backfill = rig.job(submit.communicate()[0].strip())
        report(
            "while it is scored",
            2000,
            times,
            lambda done: done < jobs and not rig.job(backfill.id).has_ended,
        )
        scored = rig.status(backfill).scored
        click.echo(f"{workers} workers scored {scored:,} of its {rows:,} reviews meanwhile.")


if __name__ == "__main__":
    main()
