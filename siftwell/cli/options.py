"""Arguments and options that several commands share."""

import functools
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click


def read_options(command: Callable[..., Any], *, for_job: bool = False) -> Callable[..., Any]:
    """Adds the reader's options, and passes them to the command as `options: ReadOptions`."""
    # Imported here so that commands that read no file do not wait for Arrow.
    from siftwell.files.options import ReadOptions, flag_of

    wanted = [field for field in fields(ReadOptions) if for_job or not field.metadata["of_jobs"]]

    @functools.wraps(command)
    def with_options(*arguments: Any, **values: Any) -> Any:
        given = {field.name: values.pop(field.name) for field in wanted}
        names = (name.strip() for listed in given["keep"] for name in listed.split(","))
        given["keep"] = tuple(filter(None, names))
        return command(*arguments, options=ReadOptions(**given), **values)

    for field in reversed(wanted):
        kind: dict[str, Any] = {"multiple": field.default == (), "is_flag": field.type is bool}
        if field.type == int | None:
            kind["type"] = int
        shown = {name: field.metadata[name] for name in ("help", "metavar")}
        click.option(flag_of(field.name), **kind, **shown)(with_options)
    return with_options


job_read_options = functools.partial(read_options, for_job=True)

job_argument = click.argument("name", metavar="JOB")
model_option = click.option(
    "--model",
    help="A shipped or registered name, a hash, or a bundle's folder.  [default: the promoted one]",
)
source_option = click.option(
    "--source",
    metavar="NAME",
    help="Where the reviews come from. The job adds to that source, and updates it.",
)
snapshot_option = click.option(
    "--snapshot",
    is_flag=True,
    help="These are all of the source's reviews, so any that is missing has been deleted.",
)
threshold_option = click.option(
    "--threshold",
    type=float,
    help="Flag a review whose confidence is below this.  [default: the model's]",
)
device_option = click.option("--device", help="cpu, cuda or cuda:N.")
wait_option = click.option(
    "--wait", is_flag=True, help="Stay until the job ends, and exit with 1 unless it is done."
)
