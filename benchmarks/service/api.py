"""Rows a second through the HTTP API: a CSV upload until its 202, and a Parquet download.

    python -m benchmarks.service.api [--rows 1000000]

It runs a real `siftwell serve` on a throwaway PostgreSQL and Redis. No worker runs: between the
two steps, random scores are written straight into the database.
"""

import argparse
import re
import statistics
import time
from pathlib import Path

import httpx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sqlalchemy import update

from benchmarks.rigs import throwaway_service
from benchmarks.service.reading import generate
from siftwell import Client
from siftwell.service import Service
from siftwell.store.access.tokens import Role, create_token
from siftwell.store.jobs import jobs
from siftwell.store.jobs.batches import closed
from siftwell.store.jobs.input_rows import add_rows
from siftwell.store.jobs.tables import batches, scores
from tests.support.servers import wait_until

SMALL_SUBMITS = 50
CHUNK_ROWS = 100_000


def make_up_scores(service: Service, job_id: str) -> None:
    job = service.database.fetch(jobs.find_job, job_id)
    random = np.random.default_rng(0)
    for first in range(1, job.total + 1, CHUNK_ROWS):
        positions = np.arange(first, min(first + CHUNK_ROWS, job.total + 1))
        positive = random.random(len(positions)).round(6)
        confidence = np.maximum(positive, 1 - positive).round(6)
        rows = {
            "position": positions,
            "label": np.where(positive > 0.5, "positive", "negative"),
            "p_negative": (1 - positive).round(6),
            "p_positive": positive,
            "confidence": confidence,
            "needs_review": confidence < 0.55,
            "review_reason": np.where(confidence < 0.55, "low_confidence", None),
            "tokens": random.integers(5, 200, len(positions)),
        }
        service.database.commit(add_rows, scores, job.number, pa.table(rows))
    with service.database.write() as connection:
        size = batches.c.last_position - batches.c.first_position + 1
        closing = update(batches).where(batches.c.job_number == job.number)
        connection.execute(closing.values(scored=size, **closed()))
        jobs.end_if_complete(connection, job.number)


def download(url: str, token: str, path: Path) -> None:
    bearer = {"Authorization": f"Bearer {token}"}
    with httpx.Client(headers=bearer, timeout=60) as http, http.stream("GET", url) as answer:
        answer.raise_for_status()
        with path.open("wb") as file:
            file.writelines(answer.iter_bytes())


def report(step: str, rows: int, began: float, path: Path) -> None:
    seconds, megabytes = time.perf_counter() - began, path.stat().st_size / 1e6
    print(f"{step}: {rows / seconds:,.0f} rows/s ({seconds:.1f} s, {megabytes:,.0f} MB)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    with throwaway_service() as (rig, _, _):
        service, folder = rig.service, rig.folder
        token = service.database.commit(create_token, "benchmark", Role.SERVICE)
        rig.start("serve", "--port", 0, stand_in=False)
        url = wait_until(lambda: re.search(r"Serving on (\S+)\n", rig.log), "the server")[1]
        client = Client(url, token)
        generate(reviews := folder / "reviews.csv", arguments.rows)

        seconds = []
        for _ in range(SMALL_SUBMITS):
            began = time.perf_counter()
            client.submit(["It arrived late, but it works well."] * 20)
            seconds.append(time.perf_counter() - began)
        print(f"submit of 20 reviews: {1000 * statistics.median(seconds):.1f} ms (median)")

        began = time.perf_counter()
        job = client.submit_file(reviews)
        report("upload", arguments.rows, began, reviews)

        make_up_scores(service, job)
        began = time.perf_counter()
        download(
            f"{url}/v1/jobs/{job}/results?format=parquet", token, out := folder / "out.parquet"
        )
        report("Parquet export", arguments.rows, began, out)
        assert pq.read_metadata(out).num_rows == arguments.rows


if __name__ == "__main__":
    main()
