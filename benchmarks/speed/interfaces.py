"""Each interface that users call, from its start to the results, at 1, 1,000 and 1,000,000 reviews.

python -m benchmarks.speed.interfaces DATA_FOLDER

The reviews are short ones about apps, from a source that no model was trained on.
"""

import re
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median

import click
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import siftwell
from benchmarks.rigs import run_command, throwaway_service
from benchmarks.timing import seconds_of
from siftwell.models.devices import core_count
from siftwell.store.access.tokens import Role, create_token
from tests.support.rig import Rig
from tests.support.servers import wait_until

# Small inputs are timed this many times, for the median.
REPEATS = 5
Call = Callable[[list[str], Path], object]


def short_reviews(data: Path, rows: int, folder: Path) -> tuple[list[str], Path]:
    """Each ends in its row's number, because identical texts are scored only once."""
    known = pq.read_table(data / "apps_mixed_train.parquet")["text"].to_pylist()
    texts = [f"{text} {row}" for row, text in zip(range(rows), cycle(known))]
    pyarrow.csv.write_csv(pa.table({"text": texts}), file := folder / f"{rows}.csv")
    return texts, file


def score(rig: Rig, file: Path) -> None:
    run_command(rig, "score", file, "-o", rig.folder / "out.parquet", SIFTWELL_DATABASE_URL="")


def interfaces(rig: Rig) -> dict[str, Call]:
    token = rig.database.commit(create_token, "benchmark", Role.SERVICE)
    rig.start("worker", stand_in=False)
    rig.start("serve", "--port", 0, stand_in=False)
    url = wait_until(lambda: re.search(r"Serving on (\S+)\n", rig.log), "the server")[1]
    rig.wait_for_workers(core_count())
    client, scorer = siftwell.Client(url, token), siftwell.load()

    def submit(_texts: list[str], file: Path) -> None:
        job = run_command(rig, "submit", file, "--wait")
        run_command(rig, "export", job, "-o", rig.folder / "out.parquet")

    def call_api(texts: list[str], file: Path) -> None:
        client.wait(job := client.submit_file(file))
        assert sum(1 for _ in client.results(job)) == len(texts)

    return {
        "load().score, warm": lambda texts, _: scorer.score(texts),
        "siftwell score": lambda _, file: score(rig, file),
        "submit --wait, then export": submit,
        "Client: upload, wait, results": call_api,
    }


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--rows", "sizes", multiple=True, default=[1, 1_000, 1_000_000])
def main(data: Path, sizes: tuple[int, ...]) -> None:
    with throwaway_service() as (rig, _, _):
        inputs = [short_reviews(data, rows, rig.folder) for rows in sizes]
        calls = interfaces(rig)
        click.echo(f"{'seconds for':32}" + "".join(f"{rows:12,}" for rows in sizes))
        for name, call in calls.items():
            times = [
                median(
                    seconds_of(partial(call, texts, file))
                    for _ in range(REPEATS if len(texts) <= 1_000 else 1)
                )
                for texts, file in inputs
            ]
            click.echo(f"{name:32}" + "".join(f"{seconds:12.4g}" for seconds in times))
            # Idle workers would find highlights for what was flagged while the next one is timed.
            rig.sql("DELETE FROM review_items")


if __name__ == "__main__":
    main()
