import json
import os
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

import click

from siftwell.cli.options import (
    device_option,
    job_read_options,
    model_option,
    snapshot_option,
    threshold_option,
)
from siftwell.cli.progress import summary
from siftwell.cli.terminal import notify, printable
from siftwell.files import OUTPUT_FORMATS, ReadOptions
from siftwell.scheduler.schedules.catalog import (
    Overview,
    RunReport,
    add_schedule,
    remove_schedule,
    report_run,
    run_now,
    schedule_overviews,
    try_input,
)
from siftwell.scheduler.schedules.plans import Plan
from siftwell.scheduler.schedules.runs import Runner
from siftwell.service import Service
from siftwell.store.schedules import RunState, Schedule, live_schedulers
from siftwell.worker.local import score_locally

_URL_VARIABLE = "SIFTWELL_SOURCE_URL"
_EXPORT_URL_VARIABLE = "SIFTWELL_EXPORT_URL"


@click.group()
def schedule() -> None:
    """Score a source again and again, by the clock. `siftwell scheduler` starts the runs."""


@schedule.command()
@click.argument("name")
@click.option("--cron", required=True, help="When, such as '30 2 * * *' for 02:30 every night.")
@click.option("--timezone", default="UTC", show_default=True, help="Such as Europe/Berlin.")
@click.option(
    "--files",
    metavar="GLOB",
    multiple=True,
    help="What to read. Quote it, or the shell expands it.",
)
@click.option("--query", metavar="SQL", help="Or read this SELECT from --database.")
@click.option(
    "--database",
    "url",
    metavar="URL",
    help=f"PostgreSQL or SQLite. {_URL_VARIABLE} keeps a password off the command line.",
)
@click.option("--source", metavar="NAME", help="The source to add to and update.  [default: NAME]")
@click.option(
    "--export-dir", "export_folder", metavar="DIR", help="Write dated results and a manifest here."
)
@click.option(
    "--export-format", type=click.Choice(OUTPUT_FORMATS), default="parquet", show_default=True
)
@click.option(
    "--export-table", metavar="NAME", help="Keep the source's current reviews in this table."
)
@click.option(
    "--export-database",
    "export_url",
    metavar="URL",
    help=f"The PostgreSQL with that table. Or set {_EXPORT_URL_VARIABLE}.",
)
@click.option(
    "--review-dir", "review_folder", metavar="DIR", help="Write a sheet of waiting reviews here."
)
@click.option(
    "--review-format",
    type=click.Choice([*OUTPUT_FORMATS, "json"]),
    default="xlsx",
    show_default=True,
    help="json is for Label Studio.",
)
@click.option(
    "--review-limit", metavar="N", type=click.IntRange(1, 10**9), help="At most N on a sheet."
)
@model_option
@threshold_option
@snapshot_option
@job_read_options
def add(
    name: str,
    cron: str,
    timezone: str,
    url: str | None,
    export_url: str | None,
    source: str | None,
    options: ReadOptions,
    **planned: Any,
) -> None:
    """Add a schedule. Each run scores what is new or edited, and exports every row."""
    plan = Plan(source=name if source is None else source, options=options, **planned)
    if plan.query is not None:
        url = url or os.environ.get(_URL_VARIABLE) or None
    if plan.export_table is not None:
        export_url = export_url or os.environ.get(_EXPORT_URL_VARIABLE) or None
    with Service() as service:
        added = add_schedule(service, name, cron, timezone, plan, url, export_url)
        try_input(service, added, notify)
        click.echo(f"Added {name}. Its first slot is {_local(added, added.next_slot)}.")
        _warn_of_no_scheduler(service)


@schedule.command("list")
@click.option("--runs", metavar="N", type=click.IntRange(1, 10_000), default=3, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print a list of objects.")
def list_schedules(runs: int, as_json: bool) -> None:
    """Show each schedule, its next slot and its latest N runs."""
    with Service() as service:
        overviews = schedule_overviews(service, runs)
        if overviews:
            _warn_of_no_scheduler(service)
    if as_json:
        click.echo(json.dumps([each.as_json() for each in overviews], indent=2))
    else:
        lines = [printable(line) for each in overviews for line in _lines(each)]
        click.echo("\n".join(lines) or "There are no schedules yet.")


@schedule.command()
@click.argument("name")
@click.option(
    "--local", is_flag=True, help="Score in this process.  [default: when no broker is set]"
)
@device_option
def run(name: str, local: bool, device: str | None) -> None:
    """Run a schedule now and wait for it, or finish its interrupted run. Its slots stay."""
    with Service() as service:
        here = local or not service.settings.broker_url
        score_here = partial(score_locally, service, device=device) if here else None
        try:
            ended = run_now(Runner(service, score_here, device), name)
        except KeyboardInterrupt:
            raise click.ClickException(
                f"Interrupted. To go on where it stopped: siftwell schedule run {name}"
            ) from None
        outcome = printable(f"{name}: {_outcome(service.database.fetch(report_run, ended))}")
    if ended.state == RunState.FAILED:
        raise click.ClickException(outcome)
    click.echo(outcome)
    if ended.manifest:
        click.echo(printable(f"Manifest: {ended.manifest}"))


@schedule.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove a schedule, and cancel its run if one is going. Its jobs and exports stay."""
    with Service() as service:
        remove_schedule(service, name)
    click.echo(f"Removed {name}.")


def _lines(overview: Overview) -> Iterator[str]:
    shown, plan = overview.schedule, overview.plan
    yield f"{shown.name}  '{shown.cron}' {shown.timezone}  next {_local(shown, shown.next_slot)}"
    yield f"  reads    {f'a query on {plan.database}' if plan.query else ', '.join(plan.files)}"
    if plan.folders:
        yield f"  writes   {', '.join(plan.folders)}"
    if plan.export_table:
        yield f"  writes   the table {plan.export_table} on {plan.export_database}"
    for report in overview.runs:
        by_hand = "" if report.run.slot else " (by hand)"
        moment = _local(shown, report.run.slot or report.run.started_at)
        yield f"  {moment}{by_hand}  {_outcome(report)}"
    if not overview.runs:
        yield "  has not run yet"


def _outcome(report: RunReport) -> str:
    if report.run.state == RunState.EMPTY:
        return "empty. The input had no reviews, so nothing was exported."
    detail = report.run.failure or (summary(report.status) if report.status else "")
    return f"{report.run.state}. {detail}".rstrip()


def _local(of: Schedule, moment: datetime) -> str:
    return f"{moment.astimezone(ZoneInfo(of.timezone)):%Y-%m-%d %H:%M %Z}"


def _warn_of_no_scheduler(service: Service) -> None:
    if not service.database.fetch(live_schedulers):
        notify("No scheduler is alive, so no slot will run. Start one with `siftwell scheduler`.")
