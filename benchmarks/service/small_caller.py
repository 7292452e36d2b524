"""Times small jobs for benchmarks/service/latency.py, in whichever checkout of Siftwell it is run.

Each line in is a way to call and some reviews, as JSON. Each line out is the seconds they took.
"""

import json
import sys
import time

import pyarrow as pa

import siftwell
from siftwell.scheduler.control import get_job, job_status
from siftwell.scheduler.submit import JobRequest, Service, submit_job

POLL_SECONDS = 0.005


def main(url: str, token: str) -> None:
    service, client = Service(), siftwell.Client(url, token)

    def queue(texts: list[str]) -> object:
        table = pa.table({"id": pa.nulls(len(texts), pa.string()), "text": texts})
        job = submit_job(service, [table], JobRequest())
        while not get_job(service, job.id).has_ended:
            time.sleep(POLL_SECONDS)
        return job

    def http(texts: list[str]) -> list[dict[str, object]]:
        if hasattr(client, "score"):
            return client.score(texts)
        job = client.submit(texts)
        while not client.status(job)["ended_at"]:
            time.sleep(POLL_SECONDS)
        return list(client.results(job))

    for way, texts in map(json.loads, sys.stdin):
        start = time.perf_counter()
        outcome = queue(texts) if way == "queue" else http(texts)
        seconds = time.perf_counter() - start
        assert len(texts) == (
            job_status(service, outcome).scored if way == "queue" else len(outcome)
        )
        print(seconds, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
