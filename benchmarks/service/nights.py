"""A source on PostgreSQL, night after night: its disk, its time, and counting and erasing in it.

    python -m benchmarks.service.nights DATA_FOLDER [--rows 1000000] [--nights 30] [--shuffle]

Each night is `siftwell score --source --snapshot` on all of the reviews, of which 1% have been
edited, with an engine that does nothing. CPU time includes the server's, so it needs Linux.
"""

import os
import resource
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from benchmarks.rigs import IDLE_ENGINE, medium_reviews, run_command, throwaway_service
from benchmarks.timing import median_seconds, seconds_of
from siftwell.files import write_results
from tests.support.rig import Rig, review_table
from tests.support.servers import PostgresServer

COUNT = "SELECT final_label, count(*) FROM current_reviews WHERE source = 'shop' GROUP BY 1"
PART_ROWS = 50_000
ERASURES = 100_000


def night_of(
    texts: pa.Array, edits: NDArray[np.int64], order: NDArray[np.int64]
) -> Iterator[pa.Table]:
    """Each text is made distinct by its number, and by how often it has been edited."""
    for start in range(0, len(order), PART_ROWS):
        numbers = order[start : start + PART_ROWS]
        ids, versions = (pa.array(each).cast(pa.string()) for each in (numbers, edits[numbers]))
        edited = pc.binary_join_element_wise(texts.take(numbers % len(texts)), ids, versions, " ")
        yield pa.table({"id": ids, "text": edited})


def timed(rig: Rig, server: PostgresServer, call: Callable[[], object]) -> str:
    def cpu_seconds() -> float:
        rig.database.close()
        time.sleep(0.2)  # A backend's time counts once the server has seen it end.
        ticks = Path(f"/proc/{server.process.pid}/stat").read_text().split()[15:17]
        commands = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        return commands + sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    before, seconds = cpu_seconds(), seconds_of(call)
    return f"{seconds:.2f} s, {cpu_seconds() - before:.2f} s of CPU"


def disk_bytes(rig: Rig) -> int:
    return int(rig.sql("SELECT pg_database_size(current_database())")[0][0])


def one_row_submit(rig: Rig) -> float:
    submit = partial(rig.submit, [review_table(["Fine."], ["new"])], source="shop")
    return median_seconds({"submit": submit}, 21)["submit"]


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--rows", default=1_000_000)
@click.option("--nights", default=30)
@click.option("--characters", default=200, help="Texts are cut here. Longer ones flatter.")
@click.option("--shuffle", is_flag=True, help="Each night comes in another order.")
def main(data: Path, rows: int, nights: int, characters: int, shuffle: bool) -> None:
    texts = pa.concat_tables(medium_reviews(data, PART_ROWS))["text"].combine_chunks()
    texts = pc.utf8_slice_codeunits(texts, 0, characters)
    draw, edits = np.random.default_rng(0), np.zeros(rows, np.int64)
    with throwaway_service() as (rig, _, server):
        siftwell, file = partial(run_command, rig, **IDLE_ENGINE), rig.folder / "night.parquet"
        pq.write_table(review_table(["So that the model is stored."]), file)
        siftwell("score", file)
        sizes = [disk_bytes(rig)]
        for night in range(1, nights + 1):
            edits[draw.choice(rows, rows // 100, replace=False)] += 1
            order = draw.permutation(rows) if shuffle else np.arange(rows)
            write_results(night_of(texts, edits, order), review_table([]).schema, str(file))
            output = ("-o", rig.folder / "results.parquet")
            spent = timed(
                rig,
                server,
                partial(siftwell, "score", file, "--source", "shop", "--snapshot", *output),
            )
            sizes.append(disk_bytes(rig))
            first, added = sizes[1] - sizes[0], sizes[-1] - sizes[-2]
            click.echo(
                f"night {night}: {spent}; {added / 1e6:,.1f} MB, {added / first:.1%} of the first"
            )
            if night in (1, nights):
                assert sum(count for _, count in rig.sql(COUNT)) == rows
                click.echo(f"counting by label: {timed(rig, server, partial(rig.sql, COUNT))}")

        erased = min(ERASURES, rows // 2)
        (ids := rig.folder / "ids.txt").write_text("\n".join(map(str, range(1, erased + 1))))
        for name, command in {
            "export --source": ("export", "--source", "shop", *output),
            "prune": ("prune", "--older-than", 0),
            "erase one": ("erase", 0, "--source", "shop"),
        }.items():
            click.echo(f"{name}: {timed(rig, server, partial(siftwell, *command))}")
        before = one_row_submit(rig)
        erase = partial(siftwell, "erase", "--ids-from", ids, "--source", "shop")
        click.echo(f"erase {erased:,}: {timed(rig, server, erase)}")
        after = one_row_submit(rig)
        click.echo(f"a one-row submit: {before * 1e3:.1f} ms before that, {after * 1e3:.1f} after")


if __name__ == "__main__":
    main()
