"""`siftwell review` and `siftwell highlight`."""

import functools
import getpass
import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

import click

from siftwell.cli.options import device_option
from siftwell.cli.progress import counted
from siftwell.cli.terminal import notify, printable
from siftwell.files import ReadOptions, check_output, write_results
from siftwell.files.paths import expand
from siftwell.review.sheets.export import SHEET_FORMATS, export_queue
from siftwell.review.sheets.handout import DUE_DAYS
from siftwell.review.sheets.importing import ImportReport, import_verdicts
from siftwell.review.status import AuditRate, QueueStatus, queue_status
from siftwell.review.verdicts import LABELLED, labelled_reviews
from siftwell.service import Service
from siftwell.store.review.counts import count_items
from siftwell.store.review.selection import REASONS, Selection
from siftwell.worker.highlights import highlight_some
from siftwell.worker.scorers import scorer_cache

_MOST_PROBLEMS_LISTED = 100

_DATE = click.DateTime(["%Y-%m-%d"])
_FILTERS = (
    click.option("--source", metavar="NAME", help="Only reviews from this source."),
    click.option("--job", metavar="JOB", help="Only reviews of this job, by id or key."),
    click.option("--reason", type=click.Choice(REASONS), help="Only those queued for this reason."),
    click.option("--since", type=_DATE, metavar="DATE", help="Queued on or after this day (UTC)."),
    click.option("--until", type=_DATE, metavar="DATE", help="Queued on or before this day."),
)


def _filters(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options, and passes them and any --limit to the command as `selection`."""

    @functools.wraps(command)
    def with_selection(**values: Any) -> None:
        named = {name: values.pop(name, None) for name in ("source", "job", "reason", "limit")}
        days = {name: (day := values.pop(name)) and day.date() for name in ("since", "until")}
        command(selection=Selection(**named, **days), **values)

    for option in reversed(_FILTERS):
        option(with_selection)
    return with_selection


@click.group()
def review() -> None:
    """Hand doubtful reviews to people, and take their verdicts back."""


@review.command("export")
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    required=True,
    help="A .csv, .xlsx, .jsonl or .parquet file, .json for Label Studio, or - for stdout.",
)
@click.option(
    "--format", "sheet_format", type=click.Choice(SHEET_FORMATS), help="Overrules the suffix."
)
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Hand out at most N items.")
@click.option("--again", is_flag=True, help="Include items that an earlier export handed out.")
@click.option(
    "--due-days",
    type=float,
    default=DUE_DAYS,
    metavar="DAYS",
    show_default=True,
    help="Items that are not returned by then are open again.",
)
@_filters
def export_sheet(output: str, selection: Selection, **how: Any) -> None:
    """Hand out the open items, most doubtful first."""
    with Service() as service:
        rows = export_queue(service.database, output, selection, notify=notify, **how)
        left = service.database.fetch(count_items, selection)
    earlier = left.exported - rows
    out = f", and {earlier:,} out in earlier exports (--again includes them)" if earlier > 0 else ""
    notify(f"Handed out {rows:,} item(s). {left.open:,} still open{out}.")


@review.command("import")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@click.option("--reviewer", metavar="NAME", help="Whose the unsigned rows are. Default: you.")
@click.option("--sheet", metavar="NAME", help="The sheet to read from a workbook.")
@click.option("--encoding", metavar="NAME", help="Such as cp1251, if notes are misread.")
@click.option("--dry-run", is_flag=True, help="Report what would happen, and store nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print an object for each file, one a line.")
def import_sheets(
    paths: tuple[str, ...], sheet: str | None, encoding: str | None, as_json: bool, **how: Any
) -> None:
    """Store the verdicts in returned sheets or Label Studio exports.

    Rows that cannot be used are listed, and the others are kept.
    """
    options, is_useless = ReadOptions(sheet=sheet, encoding=encoding), False
    with Service() as service:
        for path in expand(paths, notify):
            report = import_verdicts(service.database, path, _user_name(), options, **how)
            if as_json:
                click.echo(json.dumps({"file": path, **asdict(report)}))
            else:
                _show_import(path, report, how["dry_run"])
            usable = report.recorded + report.unchanged + report.superseded
            is_useless |= bool(report.problems) and not usable
    if is_useless:
        raise click.ClickException("A file had no verdict that could be used. Mend its rows.")


@review.command()
@click.option("--json", "as_json", is_flag=True, help="Print an object.")
@_filters
def status(as_json: bool, selection: Selection) -> None:
    """Count the open, exported and reviewed items, and show what the audits found."""
    with Service() as service:
        found = queue_status(service.database, selection)
    click.echo(json.dumps(asdict(found), indent=2) if as_json else _describe(found))


@review.command()
@click.option(
    "-o", "--output", metavar="OUT", required=True, help="A .parquet, .jsonl, .csv or .xlsx file."
)
@_filters
def verdicts(output: str, selection: Selection) -> None:
    """Write the judged reviews as training data for `siftwell train --from`."""
    check_output(output)
    with Service() as service:
        pages = labelled_reviews(service.database, selection)
        write_results(counted(pages, "Writing"), LABELLED, output)
        notify(f"Wrote {service.database.fetch(count_items, selection).reviewed:,} verdict(s).")


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run under a number that has no name.
        return "unknown"


def _show_import(path: str, report: ImportReport, dry_run: bool) -> None:
    for problem in report.problems[:_MOST_PROBLEMS_LISTED]:
        notify(f"{path}, row {problem.row}: {problem.message}")
    if len(report.problems) > _MOST_PROBLEMS_LISTED:
        notify(f"{path}: more rows were refused; --json lists them all")
    later = f", {report.superseded:,} superseded by later verdicts" if report.superseded else ""
    click.echo(
        f"{printable(path)}: {report.recorded:,} {'to record' if dry_run else 'recorded'}, "
        f"{report.unchanged:,} unchanged{later}, {report.blank:,} blank, "
        f"{len(report.problems):,} refused"
    )


def _describe(found: QueueStatus) -> str:
    lines = [f"{found.open:,} open, {found.exported:,} exported, {found.reviewed:,} reviewed"]
    if found.oldest_waiting:
        lines.append(f"The oldest has waited since {found.oldest_waiting[:10]}.")
    lines += map(_describe_audit, found.audits)
    if not found.audits:
        lines.append("No audit has a verdict yet, so the error rate of accepted rows is unknown.")
    return "\n".join(lines)


def _describe_audit(audit: AuditRate) -> str:
    return (
        f"Error rate of the rows that model {audit.model[:12]} accepted: {audit.error_rate:.1%} "
        f"(95% interval {audit.low:.1%} to {audit.high:.1%}; "
        f"{audit.wrong:,} wrong in {audit.judged:,} audits)"
    )


@click.command()
@device_option
def highlight(device: str | None) -> None:
    """Find the words that weighed most in the reviews at the front of the review queue.

    Workers do this by themselves when idle, and `score` does it for the most doubtful few.
    """
    with Service() as service:
        scorer_for = scorer_cache(service.database, device, threads=None)
        count = sum(iter(partial(highlight_some, service, scorer_for), 0))
    click.echo(f"Reviews highlighted: {count:,}")
