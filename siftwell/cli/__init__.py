"""The `siftwell` command. A command's module is imported only when it runs."""

import logging
import signal
from functools import partial
from importlib import import_module
from typing import Any

import click

from siftwell.cli.terminal import StderrHandler, printable
from siftwell.errors import SiftwellError
from siftwell.garbage_collection import collect_rarely, share_one_heap

# Each command's module, in which it is the function of the same name, and its summary.
COMMANDS = {
    "score": ("jobs", "Score files in this process, with no server."),
    "submit": ("jobs", "Queue files as a job for the workers."),
    "status": ("jobs", "Show a job's progress, or the recent jobs."),
    "export": ("jobs", "Write a job's results to a file."),
    "cancel": ("jobs", "Stop a job, keeping what is scored."),
    "retry": ("jobs", "Redo a job's failed and cancelled rows."),
    "worker": ("processes", "Run one worker per GPU or core."),
    "serve": ("serve", "Serve the HTTP API and the review pages."),
    "token": ("callers", "Create, list and revoke access tokens."),
    "webhook": ("callers", "Add, list and remove webhook addresses."),
    "scheduler": ("processes", "Run the schedules and other timed duties."),
    "schedule": ("schedule", "Add, list, run and remove nightly schedules."),
    "review": ("review", "Export the review queue, and import verdicts."),
    "highlight": ("review", "Find the words that weighed most in queued reviews."),
    "trends": ("trends", "Show what a source's reviews say over time."),
    "report": ("insight", "Show drift by source and day."),
    "model": ("model", "Register, promote and roll back models."),
    "erase": ("retention", "Remove reviews' text everywhere."),
    "prune": ("retention", "Delete old jobs."),
    "train": ("train", "Train a model on labelled reviews."),
    "evaluate": ("evaluate", "Measure a model on labelled reviews."),
}
_USING_OPENMP = ("train", "evaluate", "model")


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        collect_rarely()
        share_one_heap()
        module, _ = COMMANDS[cmd_name]
        if module in _USING_OPENMP:
            import_module("siftwell.models.devices").keep_threads_within_quota()
        command: click.Command = getattr(import_module(f"{__name__}.{module}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SiftwellError as error:
            raise click.ClickException(printable(error.in_full)) from None


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="siftwell")
@click.pass_context
def main(context: click.Context) -> None:
    """Score reviews in bulk, and sift out the doubtful ones for people."""
    log, handler = logging.getLogger("siftwell"), StderrHandler()
    log.addHandler(handler)
    context.call_on_close(partial(log.removeHandler, handler))
    # SIGTERM cleans up as Ctrl-C does: no half-written file, no batch left claimed.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    context.call_on_close(partial(signal.signal, signal.SIGTERM, previous))
