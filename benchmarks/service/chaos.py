"""Random faults over a large load, with the promise checked in SQL after each.

python -m benchmarks.service.chaos [--real-scorer]

Launchers, Celery workers, Redis and PostgreSQL are real. To fit in minutes on one core, reviews are
short, leases last 1.5 s, and the scorer is the tests' stand-in, whose scores are known beforehand.
With --real-scorer, workers run the default model, and each stored probability must be the one that
this process got for the same review.
"""

import logging
import shutil
import time
from collections import Counter
from pathlib import Path

import click

import siftwell
from benchmarks.rigs import throwaway_service
from siftwell.scheduler.batching import ROW_BYTES
from tests.support.cluster import HASTY_SETTINGS, WORDS_IN_A_REVIEW, Cluster
from tests.support.faults import FAULTS

BATCHES_PER_FAULT = 10
REVIEW_BYTES = WORDS_IN_A_REVIEW * len("good ") + len("123456")


def report(cluster: Cluster, struck: Counter[str]) -> None:
    for name, count in sorted(struck.items()):
        click.echo(f"{count:5}  {name}")
    in_flight = sum(was_running for _, was_running in cluster.strikes)
    click.echo(f"{struck.total()} faults, {in_flight} of them while a batch was running.")
    outcomes = "SELECT COALESCE(error, 'scored'), count(*) FROM scores GROUP BY 1 ORDER BY 2 DESC"
    counts = ", ".join(f"{count:,} {outcome}" for outcome, count in cluster.query(outcomes))
    click.echo(f"{cluster.submitted:,} rows, each with the outcome that it should have: {counts}.")
    [(batches, repeated)] = cluster.query(
        "SELECT count(*), count(*) FILTER (WHERE attempt > 1) FROM batches"
    )
    click.echo(f"{batches:,} batches, {repeated:,} of them claimed more than once.")


@click.command()
@click.option("--faults", default=200)
@click.option("--rows", default=1_000_000)
@click.option("--seed", default=0, help="Picks the faults; timing decides where they land.")
@click.option("--log", type=click.Path(path_type=Path), help="Keep the workers' log here.")
@click.option("--real-scorer", is_flag=True, help="Score with the default model.")
def main(faults: int, rows: int, seed: int, log: Path | None, real_scorer: bool) -> None:
    logging.getLogger("siftwell").setLevel(logging.ERROR)  # Outages are the point, not news.
    rows_per_fault = max(rows // faults, 10 * BATCHES_PER_FAULT)
    batch_bytes = rows_per_fault * (REVIEW_BYTES + ROW_BYTES) // BATCHES_PER_FAULT
    start, struck = time.monotonic(), Counter[str]()
    with throwaway_service(**HASTY_SETTINGS, batch_bytes=batch_bytes) as service:
        scorer = siftwell.load("default", device="cpu") if real_scorer else None
        cluster = Cluster(*service, rows_per_fault=rows_per_fault, seed=seed, real_scorer=scorer)
        try:
            for fault in cluster.random.choices(list(FAULTS), list(FAULTS.values()), k=faults):
                struck[name := fault.__name__.replace("_", " ")] += 1
                click.echo(f"{time.monotonic() - start:5.0f} s {struck.total():4} {name}", err=True)
                fault(cluster)
                cluster.check()
            cluster.settle()
        finally:
            if log:
                shutil.copy(cluster.rig.folder / "log", log)
        report(cluster, struck)
    click.echo(f"No invariant was broken. It took {(time.monotonic() - start) / 60:.1f} minutes.")


if __name__ == "__main__":
    main()
