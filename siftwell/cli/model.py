"""`siftwell model`."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import click

from siftwell.cli.labelled_files import cases_option, label_option, read_case_files, read_labelled
from siftwell.cli.options import device_option, read_options
from siftwell.cli.terminal import notify, printable
from siftwell.errors import InputError, unknown_name
from siftwell.files import ReadOptions
from siftwell.models.bundle import Bundle
from siftwell.models.evaluation import comparison
from siftwell.models.evaluation.comparison import Check
from siftwell.models.evaluation.lines import table_lines
from siftwell.models.evaluation.tables import comparison_table
from siftwell.registry.differences import Differences, difference_lines, find_differences
from siftwell.registry.lookup import existing_database, open_bundle
from siftwell.registry.promotion import add_model, list_models, promote_model
from siftwell.service import Service
from siftwell.store.registry import roll_back
from siftwell.store.sources.reading import stream_current

_tolerance_option = click.option(
    "--tolerance",
    type=float,
    default=comparison.DEFAULT_TOLERANCE,
    show_default=True,
    help="The fall, as a fraction, that is not yet a regression.",
)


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
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@click.argument("files", metavar="[FILE...]", nargs=-1)
@click.option("--source", metavar="NAME", help="Show where they differ on its current reviews.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, of fractions.")
@_tolerance_option
@cases_option
@label_option
@device_option
@read_options
def compare(
    first: str,
    second: str,
    files: tuple[str, ...],
    source: str | None,
    as_json: bool,
    device: str | None,
    **comparing: Any,
) -> None:
    """Show the table that `promote` would decide by if A were current. Nothing is changed.

    The two are compared on the labelled reviews in FILE..., and on the behavioural suite.
    --source needs no labels.
    """
    check = _comparer(files, device, **comparing)
    current, candidate = open_bundle(first), open_bundle(second)
    differences = None if source is None else _on_source(current, candidate, source, device)
    checks = check(current, candidate)
    if not (checks or differences):
        raise InputError(
            "There is nothing to compare these two on. Give --source, or labelled files and "
            "models that answer the same question."
        )
    if as_json:
        found = {
            "current": current.hash,
            "candidate": candidate.hash,
            "checks": [asdict(each) | {"finding": each.finding} for each in checks],
            "source": differences and asdict(differences),
        }
        click.echo(json.dumps(found, indent=2))
        return
    lines = table_lines(comparison_table(checks, ("A", "B")))
    _print([*lines, *(difference_lines(differences) if differences else ())])


@model.command()
@click.argument("name")
@click.argument("files", metavar="[FILE...]", nargs=-1)
@click.option("--force", is_flag=True, help="Promote it even if it is worse.")
@_tolerance_option
@cases_option
@label_option
@device_option
@read_options
def promote(
    name: str, files: tuple[str, ...], force: bool, device: str | None, **comparing: Any
) -> None:
    """Make NAME the current model, unless it does worse than that one.

    The labelled reviews in FILE... decide. The behavioural suite refuses only a collapse.
    """
    check = _comparer(files, device, **comparing)

    def compare_aloud(current: Bundle, candidate: Bundle) -> list[Check]:
        checks = check(current, candidate)
        _print(table_lines(comparison_table(checks, ("Current", "Candidate"))))
        for each in checks:
            if each.finding in ("worse", "maybe worse"):
                change = f"from {each.current:.1%} to {each.candidate:.1%}"
                notify(f"Warning, {each.finding}: {each.name}, {change}.")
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


def _comparer(
    files: Sequence[str],
    device: str | None,
    *,
    tolerance: float,
    cases: Sequence[str],
    label_column: str | None,
    options: ReadOptions,
) -> Callable[[Bundle, Bundle], list[Check]]:
    """Reads the files now, so that bad input is refused before any model loads."""
    if not 0 <= tolerance <= 1:
        raise InputError(f"The tolerance is {tolerance}. Give a fraction from 0 to 1.")
    extra_cases = read_case_files(cases)
    labelled = read_labelled(files, options, label_column)
    if files and not labelled:
        raise InputError("The files have no rows. Give labelled reviews, or leave the files out.")
    if any(file.holds_verdicts for file in labelled):
        notify(
            "Verdicts are the rows that a model doubted, so they favour any other, above all one "
            "that was trained on them. Compare on ordinary reviews too."
        )

    def check(current: Bundle, candidate: Bundle) -> list[Check]:
        # Imported here so that the other commands do not wait for the engine.
        from siftwell.models.scorer import Scorer

        scorers = Scorer(current, device), Scorer(candidate, device)
        checks = comparison.compare(*scorers, labelled, extra_cases, tolerance)
        if checks and current.manifest.task != candidate.manifest.task:
            notify("Their labels differ, so they are compared on what both can answer.")
        if checks and not files:
            notify("Give labelled files to compare accuracy on your own reviews.")
        return checks

    return check


def _on_source(current: Bundle, candidate: Bundle, source: str, device: str | None) -> Differences:
    from siftwell.models.scorer import Scorer

    with existing_database() as database:
        if not database:
            raise unknown_name("source", source, [])
        _, pages = stream_current(database, source)
        return find_differences(Scorer(current, device), Scorer(candidate, device), pages)


def _print(lines: Sequence[str]) -> None:
    """Without the empty line that a table opens with."""
    for line in lines[1:]:
        click.echo(printable(line))


def _show_current(service: Service, when: str) -> None:
    *_, current = (entry for entry in list_models(service.database) if entry.current)
    shown = f"{current.name} ({current.hash})" if current.name else current.hash
    click.echo(f"New jobs {when} get {shown}.")
