"""Rebuild a shipped bundle: python -m recipes.rebuild NAME DATA_FOLDER WORK_FOLDER."""

import random
from pathlib import Path

import click
import pyarrow as pa
import pyarrow.parquet as pq

from recipes.data import CHOOSING, Row, read_rows, read_tab_separated
from siftwell.cli.train import train
from siftwell.models.bundle import check_destination, read_bundle, write_bundle
from siftwell.models.evaluation.suite import shipped_cases

STAR_SETS = (
    "amazon_stars",
    "tripadvisor_vegas",
    "flipkart",
    "womens_clothing",
    "yelp_chain",
    "apps_threads",
    "apps_appstore",
    "cebab",
    "sst5",
)
_OTHER_STAR_SETS = (
    "en_employers",
    "de_healthapps",
    "fr_insurance",
    "es_muchocine",
    "it_healthapps",
    "nl_books",
    "pl_filmweb",
    "ru_healthapps",
    "id_whatsapp",
    "ar_booking",
    "ko_nsmc",
)
_STARS_OPTIONS = "--preset stars --from default --epochs 1 --learning-rate 2e-3 --dropout 0.1"
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def stars_arguments(data: Path, work: Path) -> list[str]:
    """Write the rows of `stars` under `work`, and give the arguments that train on them."""
    sizes = dict.fromkeys(STAR_SETS, 12_000) | dict.fromkeys(_OTHER_STAR_SETS, 5_000)
    arguments = [_write_sample(data, source, size, work) for source, size in sizes.items()]
    for source in CHOOSING:
        arguments += ["--validation", _write_sample(data, source, 2_000, work)]
    return [*arguments, *_STARS_OPTIONS.split()]


def _write_sample(data: Path, source: str, size: int, work: Path) -> str:
    rows = read_rows(data, source)
    sample: list[Row] = random.Random(0).sample(rows, min(size, len(rows)))
    columns = {"text": [row.text for row in sample], "stars": [row.stars for row in sample]}
    pq.write_table(pa.table(columns), path := work / f"stars-{source}.parquet")
    return str(path)


@click.command()
@click.argument("name", type=click.Choice(["held", "default", "stars"]))
@click.argument("data", type=_FOLDER)
@click.argument("work", type=click.Path(path_type=Path))
@click.option("--teacher", type=_FOLDER, help="The default bundle of release 0.2.0.")
@click.option("--never", multiple=True, help="A tab-separated file of test texts, to keep out.")
def rebuild(name: str, data: Path, work: Path, teacher: Path | None, never: list[str]) -> None:
    """Train the bundle NAME on the sets in DATA, into WORK/NAME. Finished steps are not redone."""
    check_destination(work / name)
    work.mkdir(parents=True, exist_ok=True)
    if name == "stars":
        train.main([*stars_arguments(data, work), "-o", str(work / name)], standalone_mode=False)
        return
    if not teacher:
        raise click.UsageError("Give --teacher. docs/model-card.md says where to get it.")
    # Only here, since it needs the teachers' libraries.
    from recipes.default_model import Recipe

    tests = [pq.read_table(data / "checklist_test.parquet"), *map(read_tab_separated, never)]
    texts = [text for table in tests for text in table["text"].to_pylist()]
    texts += [case.text for case in shipped_cases()]
    write_bundle(Recipe(data, work, read_bundle(teacher), texts).bundle(name), work / name)


if __name__ == "__main__":
    rebuild()
