"""The `siftwell` command. A command's module is imported only when it runs."""

import logging
import signal
from functools import partial
from importlib import import_module
from typing import Any

import click

from siftwell.cli.terminal import StderrHandler, printable
from siftwell.collector import collect_rarely
from siftwell.errors import SiftwellError

# Command `name` is the function `name` in `siftwell.cli.<name>`.
COMMANDS = {
    "score": "Score files in this process, with no server.",
    "submit": "Queue files as a job for the workers.",
    "status": "Show a job's progress, or the recent jobs.",
    "export": "Write a job's results to a file.",
    "cancel": "Stop a job, keeping what is scored.",
    "retry": "Redo a job's failed and cancelled rows.",
    "worker": "Run one worker per GPU or core.",
    "serve": "Serve the HTTP API and the review pages.",
    "token": "Create, list and revoke access tokens.",
    "webhook": "Add, list and remove webhook addresses.",
    "scheduler": "Run the schedules and other timed duties.",
    "schedule": "Add, list, run and remove nightly schedules.",
    "review": "Export the review queue, and import verdicts.",
    "highlight": "Find the words that weighed most in queued reviews.",
    "report": "Show drift by source and day.",
    "model": "Register, promote and roll back models.",
    "erase": "Remove reviews' text everywhere.",
    "prune": "Delete old jobs.",
    "train": "Train a model on labelled reviews.",
    "evaluate": "Measure a model on labelled reviews.",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        collect_rarely()
        command: click.Command = getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SiftwellError as error:
            raise click.ClickException(printable(str(error))) from None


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
