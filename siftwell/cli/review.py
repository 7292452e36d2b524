"""`siftwell review` and `siftwell highlight`."""

import functools
import getpass
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

import click
import pyarrow as pa

from siftwell.cli.options import device_option
from siftwell.cli.progress import counted
from siftwell.cli.terminal import notify, printable
from siftwell.files import ReadOptions, check_output, write_results
from siftwell.files.paths import expand
from siftwell.review.agreement import Agreement, AuditRate
from siftwell.review.sheets.export import SHEET_FORMATS, export_queue
from siftwell.review.sheets.handout import DUE_DAYS
from siftwell.review.sheets.importing import ImportReport, import_verdicts
from siftwell.review.status import QueueStatus, dismiss_items, expire_items, queue_status
from siftwell.review.verdicts import LABELLED, labelled_reviews
from siftwell.service import Service
from siftwell.store.review.counts import count_items
from siftwell.store.review.selection import FILTERS, Selection, read_selection
from siftwell.worker.highlights import highlight_some
from siftwell.worker.scorers import scorer_cache

_MOST_PROBLEMS_LISTED = 100


def _filters(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options, and passes them and any --limit to the command as `selection`."""

    @functools.wraps(command)
    def with_selection(**values: Any) -> None:
        written = {each.name: values.pop(each.name) for each in FILTERS}
        command(selection=read_selection(written, limit=values.pop("limit", None)), **values)

    for each in reversed(FILTERS):
        shown: dict[str, Any] = (
            {"type": click.Choice(each.choices)} if each.choices else {"metavar": each.metavar}
        )
        flag = f"--{each.name.replace('_', '-')}"
        click.option(flag, multiple=True, help=each.help, **shown)(with_selection)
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
@click.option("--reviewer", metavar="NAME", help="Leave out the items that NAME has answered.")
@_filters
def export_sheet(output: str, selection: Selection, **how: Any) -> None:
    """Hand out the open items, those whose verdict is worth most first."""
    with Service() as service:
        expire_items(service)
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
    """Store the verdicts in returned sheets, Label Studio exports or `review verdicts` files.

    Rows that cannot be used are listed, and the others are kept.
    """
    options, is_useless = ReadOptions(sheet=sheet, encoding=encoding), False
    with Service() as service:
        for path in expand(paths, notify):
            report = import_verdicts(service, path, _user_name(), options, **how)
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
    """Count the items, and show what the audits found and how far people and stars agree."""
    with Service() as service:
        expire_items(service)
        found = queue_status(service.database, selection, with_stars=True)
    click.echo(json.dumps(asdict(found), indent=2) if as_json else _describe(found))


@review.command()
@click.option("--undo", is_flag=True, help="Put back what was dismissed or has expired.")
@_filters
def dismiss(undo: bool, selection: Selection) -> None:
    """Take waiting items out of the queue with no verdict. Their scores keep the flag."""
    with Service() as service:
        items = dismiss_items(service.database, selection, undo=undo)
    click.echo(f"{'Put back' if undo else 'Dismissed'} {items:,} item(s).")


@review.command()
@click.option(
    "-o", "--output", metavar="OUT", required=True, help="A .parquet, .jsonl, .csv or .xlsx file."
)
@_filters
def verdicts(output: str, selection: Selection) -> None:
    """Write the judged reviews as training data for `siftwell train --from`."""
    check_output(output)
    written = Counter[str]()

    def noted(page: pa.Table) -> pa.Table:
        items = page.group_by(["item_id", "asks_for"]).aggregate([])
        written.update(items["asks_for"].to_pylist())
        return page

    with Service() as service:
        pages = labelled_reviews(service.database, selection)
        write_results(counted(map(noted, pages), "Writing"), LABELLED, output)
    notify(f"Wrote {sum(written.values()):,} verdict(s).")
    if len(written) > 1:
        listed = ", ".join(f"{count:,} on {kind}" for kind, count in written.items())
        notify(f"They answer different questions: {listed}. --question picks one model's.")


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
    left = {"dismissed": found.dismissed, "expired": found.expired}
    lines = [
        f"{found.open:,} open, {found.exported:,} exported, {found.reviewed:,} reviewed"
        + "".join(f", {count:,} {state}" for state, count in left.items() if count)
    ]
    if found.second_opinions:
        lines.append(f"{found.second_opinions:,} of the reviewed wait for another reviewer.")
    if found.oldest_waiting:
        lines.append(f"The oldest has waited since {found.oldest_waiting[:10]}.")
    lines += map(_describe_audit, found.audits)
    if not found.audits:
        lines.append("No audit has a verdict yet, so the error rate of accepted rows is unknown.")
    lines += _describe_agreement(found.agreement)
    lines += (
        f"Source {each.source}: the label agrees with the stars in {each.agreement:.1%} of "
        f"{each.rated:,} reviews, and is their opposite in {each.opposite / each.rated:.1%}."
        for each in found.stars
    )
    return "\n".join(map(printable, lines))


def _describe_audit(audit: AuditRate) -> str:
    weighted = f", weighted by their {audit.rows:,} copies" if audit.is_weighted else ""
    return (
        f"Error rate of the rows that model {audit.name} accepted: {audit.error_rate:.1%} "
        f"(95% interval {audit.low:.1%} to {audit.high:.1%}), opposite labels "
        f"{audit.opposite_rate:.1%}. {audit.opposite:,} opposite and {audit.near_misses:,} near "
        f"miss(es) in {audit.judged:,} audit(s){weighted}."
    )


def _describe_agreement(agreement: Agreement) -> list[str]:
    lines = [
        f"Agreement on {each.question} (Krippendorff's alpha): {each.alpha:.2f}, over "
        f"{each.items:,} item(s) with several reviewers."
        for each in agreement.questions
    ]
    for each in agreement.reviewers:
        shared = (
            f", {each.agreement:.0%} agreement on {each.shared:,} shared" if each.shared else ""
        )
        lines.append(f"Reviewer {each.name}: {each.answers:,} answer(s){shared}")
    return lines


@click.command()
@device_option
def highlight(device: str | None) -> None:
    """Find the words that weighed most in the reviews at the front of the review queue.

    Workers do this by themselves when idle, and `score` does it for the first few.
    """
    with Service() as service:
        scorer_for = scorer_cache(service.database, device, threads=None)
        count = sum(iter(partial(highlight_some, service, scorer_for), 0))
    click.echo(f"Reviews highlighted: {count:,}")
