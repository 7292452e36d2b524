"""Upgrading a database of 0.2.0, after a first attempt is killed; and storing beside that release.

    python -m benchmarks.service.upgrade DATA_FOLDER [--rows 1000000] [--nights 2] [--sqlite]

Both releases score with the tests' stand-in, so that only storage differs.
"""

import os
import subprocess
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.rigs import medium_reviews, throwaway_service
from benchmarks.service.nights import COUNT, PART_ROWS, night_of, timed
from benchmarks.speed.releases import THIS, Release, release_at
from siftwell.files import write_results
from tests.store.released.record import RELEASES
from tests.support.rig import Rig, review_table

STAND_INS = ("tests/support/stand_ins", "tests/service/stand_ins")
# The stand-in's confidence is even between 0.5 and 1, so this flags one review in ten.
THRESHOLD = 0.55


def start(release: Release, *arguments: object, **variables: str) -> subprocess.Popen[str]:
    paths = os.pathsep.join(str(release.folder / each) for each in STAND_INS)
    variables = {**os.environ, "PYTHONPATH": paths, **variables}
    return release.python(
        "-m",
        "siftwell",
        *arguments,
        variables=variables,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def run(release: Release, *arguments: object, **variables: str) -> None:
    assert start(release, *arguments, **variables).wait() == 0


def score(rig: Rig, release: Release, file: Path, *options: str, **variables: str) -> None:
    model = release_at(RELEASES["0.2.0"]).folder / "models/shipped/default"
    run(release, "score", file, "--model", model, "--threshold", THRESHOLD, *options, **variables)
    (rig.folder / "calls").unlink(missing_ok=True)  # The stand-in notes every text.


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--rows", default=1_000_000)
@click.option("--nights", default=2, help="How many the old release has stored.")
@click.option("--sqlite", is_flag=True, help="Instead of PostgreSQL.")
def main(data: Path, rows: int, nights: int, sqlite: bool) -> None:
    old = release_at(RELEASES["0.2.0"])
    texts = pa.concat_tables(medium_reviews(data, PART_ROWS))["text"].combine_chunks()
    texts, edits = pc.utf8_slice_codeunits(texts, 0, 200), np.zeros(rows, np.int64)
    with throwaway_service() as (rig, _, server):
        if sqlite:
            del os.environ["SIFTWELL_DATABASE_URL"]
        file, schema = rig.folder / "night.parquet", review_table([]).schema
        for night in range(nights):
            edits[night::100] += 1
            write_results(night_of(texts, edits, np.arange(rows)), schema, str(file))
            score(rig, old, file, "--source", "shop")
        killed = start(THIS, "status")
        time.sleep(rows / 200_000)
        was_running = killed.poll() is None
        killed.kill()
        killed.wait()
        spent = timed(rig, server, partial(run, THIS, "status"))
        with closing(Rig(rig.folder)) as upgraded:
            assert sum(count for _, count in upgraded.sql(COUNT)) == rows
        first_try = "was killed" if was_running else "ended too soon to be killed"
        click.echo(f"upgrading {nights} night(s) of {rows:,}: {spent}; the first try {first_try}")

        write_results(night_of(texts, edits, np.arange(rows // 5)), schema, str(file))
        for turn, release in enumerate([old, THIS] * 3):
            url = f"sqlite:///{rig.folder}/{turn}.db" if sqlite else server.create_database()
            run(release, "status", SIFTWELL_DATABASE_URL=url)
            spent = timed(
                rig,
                server,
                partial(
                    score,
                    rig,
                    release,
                    file,
                    "-o",
                    str(rig.folder / "out.parquet"),
                    SIFTWELL_DATABASE_URL=url,
                ),
            )
            click.echo(f"{rows // 5:,} reviews with no source, {release.name}: {spent}")


if __name__ == "__main__":
    main()
