"""How long jobs wait on warm workers: idle, and during a backfill.

python -m benchmarks.service.latency DATA_FOLDER [--against CHECKOUT]

A small job is 20 medium reviews. By `queue`, its time runs from the call that submits until a
caller that polls sees it ended. By `http`, it runs until the Python client has the results.
With --against, idle jobs go by turns to this checkout and another, each with its default model.
"""

import json
import random
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click
import numpy as np

from benchmarks.rigs import medium_reviews, throwaway_service, write_reviews
from siftwell.models.devices import core_count
from tests.support.rig import Rig
from tests.support.servers import CHECKOUT, wait_until

SMALL_JOB = 20
MEDIUM_JOB = 5_000
WARM_UP_JOBS = 10
MEDIUM_JOBS = 5

TimeJob = Callable[[str, int], float]  # A way to call and a number of reviews, to seconds.


@contextmanager
def running(checkout: Path, workers: int, texts: list[str]) -> Iterator[tuple[Rig, TimeJob]]:
    """That checkout's workers, server and caller, on servers of their own."""
    there = {"stand_in": False, "variables": {"PYTHONPATH": str(checkout)}, "cwd": checkout}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    chance = random.Random(0)
    with throwaway_service() as (rig, _, _):
        making = rig.start("token", "create", "benchmark", "--role", "service", **there, **pipes)
        token = making.communicate()[0].strip()
        rig.start("worker", "--cpus", workers, **there)
        rig.start("serve", "--port", 0, **there)
        url = wait_until(lambda: re.search(r"Serving on (\S+)", rig.log), "the server")[1]
        wait_until(lambda: rig.log.count("Ready.") == workers, "the workers", 600)
        script = (CHECKOUT / "benchmarks/service/small_caller.py").read_text()
        command = [sys.executable, "-c", script, url, token]
        with subprocess.Popen(command, cwd=checkout, **pipes) as caller:

            def time_job(way: str, size: int) -> float:
                time.sleep(chance.uniform(0.02, 0.2))  # So that jobs come at any point of a batch.
                print(json.dumps([way, chance.sample(texts, size)]), file=caller.stdin, flush=True)
                return float(caller.stdout.readline())

            for way in ("queue", "http") * WARM_UP_JOBS:
                time_job(way, SMALL_JOB)
            yield rig, time_job


def report(phase: str, seconds: list[float]) -> float:
    median, p95, worst = np.percentile(seconds, [50, 95, 100]) * 1000
    click.echo(
        f"{phase:40}{len(seconds):4} jobs  median {median:6.1f} ms  p95 {p95:6.1f} ms  "
        f"worst {worst:5.0f} ms"
    )
    return p95


def time_idle(sides: dict[str, TimeJob], jobs: int) -> None:
    for way in ("queue", "http"):
        rounds = [[time_job(way, SMALL_JOB) for time_job in sides.values()] for _ in range(jobs)]
        by_side = zip(sides, zip(*rounds, strict=True), strict=True)
        ours, *others = (report(f"idle, {way}, {side}", seconds) for side, seconds in by_side)
        for theirs in others:
            click.echo(f"  Our p95 is {ours / theirs:.2f} of the other's.")


def time_backfill(rig: Rig, time_job: TimeJob, file: Path, jobs: int) -> None:
    alone = [time_job("queue", MEDIUM_JOB) for _ in range(MEDIUM_JOBS)]
    report(f"{MEDIUM_JOB:,} reviews, alone", alone)

    submit = rig.start("submit", file, stand_in=False, stdout=subprocess.PIPE, text=True)
    loading = [time_job("queue", SMALL_JOB)]
    while submit.poll() is None:
        loading.append(time_job("queue", SMALL_JOB))
    report("small, while a backfill loads", loading)
    backfill = rig.job(submit.communicate()[0].strip())

    def during(size: int, most: int) -> list[float]:
        """Only jobs that ended before the backfill did are counted."""
        times = []
        while len(times) < most:
            seconds = time_job("queue", size)
            if rig.job(backfill.id).has_ended:
                break
            times.append(seconds)
        if not times:
            raise click.ClickException("The backfill ended too soon. Give more --rows.")
        return times

    beside = during(MEDIUM_JOB, MEDIUM_JOBS)
    report(f"{MEDIUM_JOB:,} reviews, while it is scored", beside)
    [(batch,)] = rig.sql(
        "SELECT avg(fetch_seconds + score_seconds + write_seconds) FROM batch_timings "
        f"JOIN batches ON id = batch_id WHERE job_number = {backfill.number}"
    )
    times_alone = (max(beside) - batch) / np.median(alone)
    click.echo(
        f"  The worst took one batch ({1000 * batch:.0f} ms) and {times_alone:.2f}x its time alone."
    )
    report("small, while it is scored", during(SMALL_JOB, jobs))


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--against", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--rows", default=1_000_000, help="The size of the backfill; 0 for none.")
@click.option("--jobs", default=100, help="Small jobs to time in each phase.")
@click.option("--workers", default=core_count())
def main(data: Path, against: Path | None, rows: int, jobs: int, workers: int) -> None:
    texts = next(medium_reviews(data, 20_000))["text"].to_pylist()
    with running(CHECKOUT, workers, texts) as (rig, time_job):
        with ExitStack() as other:
            sides = {"this checkout": time_job}
            if against:
                sides["the other"] = other.enter_context(running(against, workers, texts))[1]
            time_idle(sides, jobs)
        if rows:
            time_backfill(
                rig, time_job, write_reviews(data, rows, rig.folder / "backfill.csv"), jobs
            )


if __name__ == "__main__":
    main()
