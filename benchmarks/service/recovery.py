"""How long a lone worker with default settings takes to end its jobs after each kind of fault.

python -m benchmarks.service.recovery

The scorer is the tests' stand-in, so loading a real model adds its few seconds to each restart.
"""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import click

from benchmarks.rigs import throwaway_service
from tests.support import faults
from tests.support.cluster import Cluster

TARGET_SECONDS = 90
# Enough for several batches of the default size, so that the fault leaves work to do.
ROWS = 40_000
FAULTS = (
    faults.worker_killed,
    faults.child_killed,
    faults.host_killed,
    faults.host_terminated,
    faults.worker_frozen_past_its_lease,
    faults.redis_killed,
    faults.redis_emptied,
    faults.redis_frozen,
    faults.redis_down_at_submit,
    faults.postgres_restarted,
)


def seconds_to_recover(fault: Callable[[Cluster], None]) -> float:
    logging.getLogger("siftwell").setLevel(logging.ERROR)
    with throwaway_service() as service:
        cluster = Cluster(*service, rows_per_fault=ROWS, seed=1, hosts=1)
        fault(cluster)
        cluster.wait_for_jobs()
        [(struck_at, _)] = cluster.strikes
        seconds = time.monotonic() - struck_at
        cluster.settle()
        return seconds


@click.command()
@click.option("--at-once", default=3, help="Faults to try side by side, each on its own servers.")
def main(at_once: int) -> None:
    slowest = 0.0
    with ProcessPoolExecutor(at_once) as pool:
        for fault, seconds in zip(FAULTS, pool.map(seconds_to_recover, FAULTS), strict=True):
            click.echo(f"{fault.__name__.replace('_', ' '):32}{seconds:5.0f} s")
            slowest = max(slowest, seconds)
    if slowest > TARGET_SECONDS:
        raise SystemExit(f"The slowest took longer than {TARGET_SECONDS} s.")
    click.echo(f"Every job had ended within {TARGET_SECONDS} s of its fault.")


if __name__ == "__main__":
    main()
