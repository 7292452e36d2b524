"""Time and peak memory of reading a clean CSV file, beside bare pyarrow.csv.

    python -m benchmarks.service.reading [--rows 1000000 10000000] [--formats]

Each reader runs in a process of its own, on a generated file in the temporary folder.
"""

import argparse
import os
import platform
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from siftwell.files import ReadOptions, read_reviews, write_results

COLUMNS = ["review_id", "date", "stars", "review_text"]
SCHEMA = pa.schema([(name, pa.string()) for name in COLUMNS])
EXAMPLES = Path(__file__).parents[2] / "examples" / "reviews.csv"
DISTINCT_TEXTS = 50_000
RUNS = 3


def made_up_reviews(rows: int) -> Iterator[pa.Table]:
    """One to four example reviews each, with their commas, quotes, line breaks and emoji."""
    examples = next(read_reviews([str(EXAMPLES)], ReadOptions(), lambda _: None))
    sentences = examples["text"].drop_null().to_pylist()
    random = np.random.default_rng(0)
    texts = pa.array(
        " ".join(sentences[at] for at in random.integers(len(sentences), size=count))
        for count in random.integers(1, 5, DISTINCT_TEXTS)
    )
    for start in range(0, rows, DISTINCT_TEXTS):
        ids = np.arange(start, min(start + DISTINCT_TEXTS, rows))
        days = np.datetime64("2026-01-01") + ids % 365
        yield pa.table([ids, days, 1 + ids % 5, texts[: len(ids)]], names=COLUMNS).cast(SCHEMA)


def generate(path: Path, rows: int) -> None:
    write_results(made_up_reviews(rows), SCHEMA, str(path))


def bare_pyarrow(path: Path) -> int:
    """Streaming, with the settings that it needs to read this file right, and its threads."""
    reader = pyarrow.csv.open_csv(
        path,
        pyarrow.csv.ReadOptions(block_size=4_000_000),
        pyarrow.csv.ParseOptions(newlines_in_values=True),
        pyarrow.csv.ConvertOptions(column_types=SCHEMA),
    )
    return sum(map(len, reader))


def siftwell(path: Path) -> int:
    return sum(map(len, read_reviews([str(path)], ReadOptions(), lambda _: None)))


def measure(reader: Callable[[Path], int], path: Path, rows: int) -> tuple[float, float, float]:
    """Median seconds on the clock and on the CPU, and peak megabytes."""
    times = []
    for _ in range(RUNS):
        clock, cpu = time.perf_counter(), time.process_time()
        if (read := reader(path)) != rows:
            raise SystemExit(f"{reader.__name__} read {read:,} of {rows:,} rows")
        times.append((time.perf_counter() - clock, time.process_time() - cpu))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    clock, cpu = np.median(times, axis=0)
    return clock, cpu, peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def in_own_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--formats", action="store_true", help="also Parquet and JSON Lines")
    arguments = parser.parse_args()
    print(f"{platform.machine()}, {os.cpu_count()} cores, pyarrow {pa.__version__}\n")
    print("| rows | file | reader | seconds | CPU seconds | peak MB | time against bare |")
    print("|---|---|---|---|---|---|---|")
    for rows in arguments.rows:
        bare = 0.0
        for suffix in ["csv", "parquet", "jsonl"] if arguments.formats else ["csv"]:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, f"reviews.{suffix}")
                in_own_process(generate, path, rows)
                for reader in [bare_pyarrow, siftwell] if suffix == "csv" else [siftwell]:
                    clock, cpu, peak = in_own_process(measure, reader, path, rows)
                    bare = bare or clock
                    print(
                        f"| {rows:,} | {suffix}, {path.stat().st_size / 1e6:,.0f} MB "
                        f"| {reader.__name__} | {clock:.2f} | {cpu:.2f} | {peak:.0f} "
                        f"| {clock / bare:.1f}x |",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
