"""A schedule's first run, its later nights, and the speed of a plain submit.

    python -m benchmarks.service.incremental DATA [--rows N] [--drops N] [--sqlite] [--no-export]

Each command is a process of its own, timed from start to exit, and scores with the default model.
The first run scores every row, so at full size it takes minutes.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.rigs import throwaway_service
from siftwell.files import write_results

SCHEMA = pa.schema([("id", pa.string()), ("text", pa.string())])
PART_ROWS = 50_000


def distinct_reviews(data: Path, rows: int, first: int = 0) -> Iterator[pa.Table]:
    """Medium-length reviews, each made distinct by a closing sentence with its number."""
    texts = pq.read_table(data / "yelp_chain_train.parquet")["text"].cast(pa.string())
    for start in range(first, first + rows, PART_ROWS):
        numbers = np.arange(start, min(start + PART_ROWS, first + rows))
        ids = pa.array(numbers).cast(pa.string())
        distinct = pc.binary_join_element_wise(texts.take(numbers % len(texts)), ids, " Visit ")
        yield pa.table([ids, distinct], schema=SCHEMA)


def siftwell(*arguments: object) -> str:
    command = [sys.executable, "-m", "siftwell", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def timed(what: str, rows: int, *arguments: object) -> float:
    """The CPU time leaves out the database server's."""
    cpu, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    siftwell(*arguments)
    seconds = time.perf_counter() - start
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu
    print(f"{what:24}{seconds:8.1f} s{rows / seconds:10,.0f} rows/s{cpu:8.1f} s of CPU", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder with yelp_chain_train.parquet")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--drops", type=int, default=365, help="the files that they come in")
    parser.add_argument("--sqlite", action="store_true", help="instead of PostgreSQL")
    parser.add_argument("--no-export", action="store_true", help="write no Parquet file")
    options = parser.parse_args()

    with throwaway_service() as (rig, _, _):
        if options.sqlite:
            del os.environ["SIFTWELL_DATABASE_URL"]
        (drops := rig.folder / "drops").mkdir()
        each = options.rows // options.drops
        rows = each * options.drops

        def write_drop(day: int) -> None:
            reviews = distinct_reviews(options.data, each, day * each)
            write_results(reviews, SCHEMA, str(drops / f"{day:05}.csv"))

        for day in range(options.drops):
            write_drop(day)
        size = sum(path.stat().st_size for path in drops.iterdir())
        print(f"{rows:,} reviews in {options.drops} files, {size / 1e6:,.0f} MB of CSV")
        export = [] if options.no_export else ["--export-dir", rig.folder / "exports"]
        siftwell("schedule", "add", "shop", "--cron", "0 2 * * *", "--files", drops, *export)
        first = timed("first run", rows, "schedule", "run", "shop", "--local")

        def night(what: str) -> None:
            seconds = timed(what, rows, "schedule", "run", "shop", "--local")
            status = json.loads(siftwell("status", "--json"))[0]
            computed = status["scored"] - status["reused"]
            print(f"  {seconds / first:.1%} of the first run's time; {computed:,} scores computed")

        night("nothing new")
        for path in drops.iterdir():
            path.touch()
        night("every file saved again")
        write_drop(options.drops)
        night("one new drop")
        timed("submit", rows + each, "submit", drops)


if __name__ == "__main__":
    main()
