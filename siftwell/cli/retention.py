"""`siftwell erase` and `siftwell prune`."""

import re
from dataclasses import replace
from datetime import timedelta

import click

from siftwell.cli.terminal import notify, printable
from siftwell.errors import InputError
from siftwell.files import Column, ReadOptions, id_column, read_columns
from siftwell.files.paths import suffix_of
from siftwell.retention.erasure import describe_unknown, erase_reviews, wipe_free_space
from siftwell.retention.exports import Exported, exports_holding
from siftwell.retention.naming import ErasureRequest
from siftwell.retention.pruning import prune_jobs, prune_text
from siftwell.service import Service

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
@click.option(
    "--where", metavar="COLUMN=VALUE", help="Instead of ids: the reviews with this kept value."
)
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
    where: str | None,
    source: str | None,
    job: str | None,
    all_sources: bool,
    same_text: bool,
    dry_run: bool,
) -> None:
    """Remove the text and kept columns of the reviews with these ids, for good.

    They go from every job, from their source and from the review queue, with their notes. Ids and
    scores stay. A later job stores no text for them, and gives them the error `erased`.

    An ID may also be an `item_id` from a review sheet, or with --job the number of a row.
    """
    name, _, value = (where or "").partition("=")
    request = ErasureRequest(
        [*ids, *_listed(ids_from, column)],
        source,
        job,
        all_sources,
        same_text,
        where=None if where is None else (name.strip(), value),
    )
    with Service() as service:
        erased = erase_reviews(service, request, dry_run=dry_run)
        verb = "Would erase" if dry_run else "Erased"
        click.echo(f"{verb} {erased.rows:,} stored row(s) in {erased.jobs:,} job(s).")
        _show_exports(exports_holding(service.database, request, erased.copies))
    if len(erased.copies) and not dry_run:
        notify(_OUT_OF_REACH)
    if erased.same_text_left:
        notify(
            f"{erased.same_text_left:,} row(s) of other reviews have the identical text, and keep "
            "it. To erase those too, add --same-text."
        )
    problems = [f"{each} Then run the same command again." for each in erased.tables_behind]
    if erased.unknown:
        problems.append(describe_unknown(erased.unknown, request, dry_run=dry_run))
    if problems:
        raise click.ClickException(printable(" ".join(problems)))


def _show_exports(exported: Exported) -> None:
    if exported.holding:
        click.echo("These exports of schedules still hold one of them. Delete or edit them:")
        click.echo("\n".join(f"  {printable(path)}" for path in exported.holding))
    for reason in exported.unchecked:
        notify(f"Not checked: {reason}")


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


def _parse_age(_context: click.Context, _option: object, text: str | None) -> timedelta | None:
    if text is None:
        return None
    if not (age := _AGE.fullmatch(text)):
        raise click.BadParameter("Give days, such as 90 or 90d, or hours, such as 12h.")
    return timedelta(hours=int(age[1]) * (1 if age[2] == "h" else 24))


@click.command()
@click.option(
    "--older-than",
    "age",
    metavar="AGE",
    callback=_parse_age,
    help="Delete the jobs that ended this many days ago, such as 90; or hours, such as 12h.",
)
@click.option(
    "--text-older-than",
    "text_age",
    metavar="AGE",
    callback=_parse_age,
    help="Remove the text of reviews this old, queued ones included, and keep their scores.",
)
@click.option("--compact", is_flag=True, help="Then vacuum the database. SQLite's file shrinks.")
@click.option("--dry-run", is_flag=True, help="Only say what would be deleted.")
def prune(age: timedelta | None, text_age: timedelta | None, compact: bool, dry_run: bool) -> None:
    """Delete old jobs, or old text.

    Each source's current reviews and latest job stay, as do verdicts and erasure marks.
    """
    if age is None and text_age is None:
        raise InputError("There is nothing to prune. Give --older-than or --text-older-than.")
    with Service() as service:
        if age is not None:
            pruned = prune_jobs(service, age, dry_run=dry_run)
            verb = "Would delete" if dry_run else "Deleted"
            click.echo(f"{verb} {pruned.jobs:,} job(s) with {pruned.rows:,} row(s).")
        if text_age is not None:
            rows = prune_text(service, text_age, dry_run=dry_run)
            verb = "Would remove" if dry_run else "Removed"
            click.echo(f"{verb} the text of {rows:,} stored row(s).")
        if compact and not dry_run:
            wipe_free_space(service)
