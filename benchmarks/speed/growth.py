"""Whether a review costs more as the database fills: from a file to stored scores, on PostgreSQL.

python -m benchmarks.speed.growth DATA_FOLDER

The reviews are new ones of one named source, so every table and index grows. The engine does
nothing, so the time is all storage's and the tokenizer's. Ids count up, but see --ids.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import click
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.rigs import IDLE_ENGINE, medium_reviews, throwaway_service
from benchmarks.timing import seconds_of
from siftwell.models.devices import core_count
from tests.support.rig import Rig
from tests.support.servers import wait_until

FILLER_ROWS = 500_000
# An id that ends in a letter is hashed whole, as a random one would be.
ID_ENDINGS = {"numbered": "", "scattered": "x"}


def stored_rows(rig: Rig) -> int:
    return int(rig.sql("SELECT COALESCE(sum(total), 0) FROM jobs")[0][0])


def run_job(rig: Rig, texts: pa.ChunkedArray, id_ending: str) -> None:
    first = stored_rows(rig)
    ids = pa.array(range(first, first + len(texts))).cast(pa.string())
    named, distinct = (
        pc.binary_join_element_wise(*parts) for parts in ((ids, id_ending, ""), (texts, ids, " "))
    )
    table = pa.table({"id": named, "text": distinct})
    parts = (table.slice(start, 10_000) for start in range(0, len(table), 10_000))
    job = rig.submit(parts, model=None, local=False, source="benchmark")
    wait_until(lambda: rig.job(job.id).has_ended, "the job", seconds=3600, pause=0.05)
    assert rig.status(job).scored == len(texts)


def seconds_at_rest(rig: Rig, job: Callable[[], None]) -> float:
    """After what autovacuum and the checkpointer would have done, had the rows come over months."""
    with rig.database.outside_transaction() as connection:
        connection.exec_driver_sql("VACUUM ANALYZE")
        connection.exec_driver_sql("CHECKPOINT")
    return seconds_of(job)


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--stored", "sizes", multiple=True, default=[100_000, 1_000_000, 10_000_000])
@click.option("--rows", default=100_000, help="The size of each timed job.")
@click.option("--rounds", default=3, help="Jobs to time at each size, for their median.")
@click.option("--ids", type=click.Choice(list(ID_ENDINGS)), default="numbered")
def main(data: Path, sizes: tuple[int, ...], rows: int, rounds: int, ids: str) -> None:
    texts = pa.concat_tables(medium_reviews(data, rows))["text"]
    # Short, to fill quickly: an index costs the same whatever the length of the text.
    filler = pa.chunked_array(pc.utf8_slice_codeunits(texts, 0, 60).chunks * (FILLER_ROWS // rows))
    with throwaway_service() as (rig, _, _):
        rig.start("worker", stand_in=False, variables=IDLE_ENGINE)
        rig.wait_for_workers(core_count())
        for size in sizes:
            while (missing := size - stored_rows(rig)) > 0:
                run_job(rig, filler[:missing], ID_ENDINGS[ids])
            timed = partial(run_job, rig, texts, ID_ENDINGS[ids])
            seconds = median(seconds_at_rest(rig, timed) for _ in range(rounds))
            click.echo(f"{size:12,} rows stored: {seconds / rows * 1e6:.0f} µs a review")


if __name__ == "__main__":
    main()
