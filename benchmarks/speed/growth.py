"""Whether a review costs more as the database fills: from a file to stored scores, on PostgreSQL.

python -m benchmarks.speed.growth DATA_FOLDER

The reviews are new ones of one named source, so every table and index grows. With the engine that
does nothing, the time is all storage's; with the real one, it is what a user waits.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import click
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.rigs import IDLE_ENGINE, medium_reviews, throwaway_service
from benchmarks.timing import seconds_of
from siftwell.models.devices import core_count
from tests.support.rig import Rig
from tests.support.servers import wait_until

JOB_ROWS = 100_000
FILLER_ROWS = 1_000_000


@contextmanager
def workers(rig: Rig, variables: dict[str, str]) -> Iterator[None]:
    launcher = rig.start("worker", stand_in=False, variables=variables)
    rig.wait_for_workers(core_count())
    yield
    launcher.terminate()
    launcher.wait()


def stored_rows(rig: Rig) -> int:
    return int(rig.sql("SELECT COALESCE(sum(total), 0) FROM jobs")[0][0])


def run_job(rig: Rig, texts: pa.ChunkedArray) -> None:
    first = stored_rows(rig)
    ids = pa.array(range(first, first + len(texts))).cast(pa.string())
    table = pa.table({"id": ids, "text": pc.binary_join_element_wise(texts, ids, " ")})
    parts = (table.slice(start, 10_000) for start in range(0, len(table), 10_000))
    job = rig.submit(parts, model=None, local=False, source="benchmark")
    wait_until(lambda: rig.job(job.id).has_ended, "the job", seconds=3600, pause=0.05)
    assert rig.status(job).scored == len(texts)


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--stored", "sizes", multiple=True, default=[100_000, 10_000_000])
def main(data: Path, sizes: tuple[int, ...]) -> None:
    texts = pa.concat_tables(medium_reviews(data, JOB_ROWS))["text"]
    # Short, to fill quickly: an index costs the same whatever the length of the text.
    filler = pc.utf8_slice_codeunits(
        pa.chunked_array(texts.chunks * (FILLER_ROWS // JOB_ROWS)), 0, 60
    )
    with throwaway_service() as (rig, _, _):
        for size in sizes:
            with workers(rig, IDLE_ENGINE):
                while (missing := size - stored_rows(rig)) > 0:
                    run_job(rig, filler[:missing])
                # As autovacuum and the checkpointer would have, had the rows come over months.
                with rig.database.outside_transaction() as connection:
                    connection.exec_driver_sql("VACUUM ANALYZE")
                    connection.exec_driver_sql("CHECKPOINT")
                storage = seconds_of(partial(run_job, rig, texts)) / len(texts)
            with workers(rig, {}):
                whole = seconds_of(partial(run_job, rig, some := texts[::3])) / len(some)
            click.echo(
                f"{size:12,} rows stored: {whole * 1e6:.0f} µs a review, "
                f"or {storage * 1e6:.0f} µs with an engine doing nothing"
            )


if __name__ == "__main__":
    main()
