"""`siftwell erase` and `siftwell prune`."""

import re
from dataclasses import replace
from datetime import timedelta

import click

from siftwell.cli.terminal import notify, printable
from siftwell.files import Column, ReadOptions, id_column, read_columns
from siftwell.files.paths import suffix_of
from siftwell.retention.erasure import ErasureRequest, erase_reviews, wipe_free_space
from siftwell.retention.pruning import prune_jobs
from siftwell.service import Service

_IDS_SHOWN = 5
_OUT_OF_REACH = (
    "Out of reach: your input, files and sheets already exported, backups, and on PostgreSQL "
    "its log and old row versions until it overwrites them."
)


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1)
@click.option(
    "--ids-from",
    metavar="FILE",
    help="A table with a column of ids; or a .txt file, or - for stdin, with one on each line.",
)
@click.option("--id-column", "column", metavar="NAME", help="That table's column with the ids.")
@click.option("--source", metavar="NAME", help="The source that the ids belong to.")
@click.option("--job", metavar="JOB", help="The job that they belong to. Row numbers need this.")
@click.option(
    "--all-sources", is_flag=True, help="Erase them wherever they are, even if unrelated."
)
@click.option("--same-text", is_flag=True, help="Also erase other reviews with identical text.")
@click.option("--dry-run", is_flag=True, help="Only say what would be erased.")
def erase(
    ids: tuple[str, ...],
    ids_from: str | None,
    column: str | None,
    source: str | None,
    job: str | None,
    all_sources: bool,
    same_text: bool,
    dry_run: bool,
) -> None:
    """Remove the text and kept columns of the reviews with these ids, for good.

    They go from every job and from the review queue, with their verdicts and notes. Ids and scores
    stay. A later job stores no text for them, and gives them the error `erased`.
    """
    request = ErasureRequest(
        [*ids, *_listed(ids_from, column)], source, job, all_sources, same_text
    )
    with Service() as service:
        erased = erase_reviews(service, request, dry_run=dry_run)
        verb = "Would erase" if dry_run else "Erased"
        click.echo(f"{verb} {erased.rows:,} stored row(s) in {erased.jobs:,} job(s).")
        if erased.found_any and not dry_run:
            wipe_free_space(service)
            notify(_OUT_OF_REACH)
    if erased.same_text_left:
        notify(
            f"{erased.same_text_left:,} row(s) of other reviews have the identical text, and keep "
            "it. To erase those too, add --same-text."
        )
    if erased.unknown_ids:
        shown = ", ".join(repr(each[:40]) for each in erased.unknown_ids[:_IDS_SHOWN])
        unknown = f"{len(erased.unknown_ids):,} id(s) were not found, such as {shown}."
        if source is None:
            remedy = "Check them; a row number also needs --job."
            raise click.ClickException(printable(f"{unknown} {remedy}"))
        notify(unknown if dry_run else f"{unknown} They are marked, in case they arrive later.")


def _listed(path: str | None, column: str | None) -> list[str]:
    if path is None:
        return []
    options = ReadOptions(id_column=column)
    wanted = replace(id_column(options), required=True)
    if column is None and suffix_of(path) in ("", ".txt"):
        options, wanted = ReadOptions(input_format="lines"), Column("id", ("text",))
    tables = read_columns([path], [wanted], options, lambda _: None)
    return [given for table in tables for given in table["id"].to_pylist() if given]


_AGE = re.compile(r"([0-9]{1,5})([dh]?)")


def _parse_age(_context: click.Context, _option: object, text: str) -> timedelta:
    if not (age := _AGE.fullmatch(text)):
        raise click.BadParameter("Give days, such as 90 or 90d, or hours, such as 12h.")
    return timedelta(hours=int(age[1]) * (1 if age[2] == "h" else 24))


@click.command()
@click.option(
    "--older-than",
    "age",
    metavar="AGE",
    required=True,
    callback=_parse_age,
    help="Days since the job ended, such as 90; or hours, such as 12h.",
)
@click.option("--compact", is_flag=True, help="Then vacuum the database. SQLite's file shrinks.")
@click.option("--dry-run", is_flag=True, help="Only say what would be deleted.")
def prune(age: timedelta, compact: bool, dry_run: bool) -> None:
    """Delete old jobs, with their reviews and scores.

    Each source's latest job and scores stay, as do waiting and judged reviews, and erasure marks.
    """
    with Service() as service:
        pruned = prune_jobs(service, age, dry_run=dry_run)
        verb = "Would delete" if dry_run else "Deleted"
        click.echo(f"{verb} {pruned.jobs:,} job(s) with {pruned.rows:,} row(s).")
        if compact and not dry_run:
            wipe_free_space(service)
