import json
from dataclasses import asdict

import click

from siftwell.cli.labelled_files import cases_option, label_option, read_case_files, read_labelled
from siftwell.cli.options import device_option, read_options
from siftwell.cli.terminal import notify, printable
from siftwell.errors import InputError
from siftwell.files import ReadOptions
from siftwell.models.bundle import Bundle
from siftwell.registry.comparison import DEFAULT_TOLERANCE, Check, compare
from siftwell.registry.promotion import add_model, list_models, promote_model
from siftwell.service import Service
from siftwell.store.registry import roll_back


@click.group()
def model() -> None:
    """Name models, and choose the one that jobs get when they name none."""


@model.command()
@click.argument("name")
@click.argument("folder", metavar="FOLDER")
def add(name: str, folder: str) -> None:
    """Store the bundle in FOLDER, or a known hash, as NAME. Then --model NAME works on any host."""
    with Service() as service:
        bundle = add_model(service.database, name, folder)
    click.echo(f"Added {name} ({bundle.hash}). To make it current: siftwell model promote {name}")


@model.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a list of objects.")
def list_entries(as_json: bool) -> None:
    """Show the shipped and registered models. A star marks the current one."""
    with Service() as service:
        entries = list_models(service.database)
    if as_json:
        click.echo(json.dumps([asdict(entry) for entry in entries], indent=2))
        return
    width = max(len(entry.name or "") for entry in entries)
    for entry in entries:
        origin = "shipped" if entry.shipped else entry.added_at or "not registered"
        click.echo(
            f"{'*' if entry.current else ' '} {entry.name or '':{width}}  {entry.hash}  {origin}"
        )


@model.command()
@click.argument("name")
@click.argument("files", metavar="[FILE...]", nargs=-1)
@click.option("--force", is_flag=True, help="Promote it even if it is worse.")
@click.option(
    "--tolerance",
    type=float,
    default=DEFAULT_TOLERANCE,
    show_default=True,
    help="The fall, as a fraction, that is not yet a regression.",
)
@cases_option
@label_option
@device_option
@read_options
def promote(
    name: str,
    files: tuple[str, ...],
    force: bool,
    tolerance: float,
    cases: tuple[str, ...],
    label_column: str | None,
    device: str | None,
    options: ReadOptions,
) -> None:
    """Make NAME the current model, unless it does worse than that one.

    The two are compared on the behavioural suite, and on the labelled reviews in FILE...
    """
    if not 0 <= tolerance <= 1:
        raise InputError(f"The tolerance is {tolerance}. Give a fraction from 0 to 1.")
    extra_cases = read_case_files(cases)
    labelled = read_labelled(files, options, label_column)
    if files and not labelled:
        raise InputError("The files have no rows. Give labelled reviews, or leave the files out.")

    def compare_aloud(current: Bundle, candidate: Bundle) -> list[Check]:
        # Imported here so that the other commands do not wait for torch.
        from siftwell.models.scorer import Scorer

        scorers = Scorer(current, device), Scorer(candidate, device)
        checks = compare(*scorers, labelled, extra_cases, tolerance)
        _show(checks)
        if checks and not files:
            notify(
                "Compared on the suite only. Give labelled files to compare on your own reviews."
            )
        return checks

    with Service() as service:
        changed = promote_model(service.database, name, compare_aloud, force=force)
        _show_current(service, "now" if changed else "already")


@model.command()
def rollback() -> None:
    """Undo the last promotion. Again, the one before it, and so on to the shipped default."""
    with Service() as service:
        service.database.commit(roll_back)
        _show_current(service, "now")


def _show(checks: list[Check]) -> None:
    if not checks:
        return
    width = max(len(check.name) for check in checks)
    click.echo(f"{'':{width}}  current  candidate")
    for check in checks:
        line = f"{check.name:{width}}  {check.current:7.1%}  {check.candidate:9.1%}"
        click.echo(printable(f"{line}  worse" if check.regressed else line))


def _show_current(service: Service, when: str) -> None:
    *_, current = (entry for entry in list_models(service.database) if entry.current)
    shown = f"{current.name} ({current.hash})" if current.name else current.hash
    click.echo(f"New jobs {when} get {shown}.")
