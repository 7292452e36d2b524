"""Arguments and options that several commands share."""

import functools
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

_OPTIONS = (
    click.option("--text-column", metavar="NAME", help="The column with the reviews."),
    click.option("--id-column", metavar="NAME", help="The column with their ids."),
    click.option(
        "--keep",
        metavar="COLUMNS",
        multiple=True,
        help="Other columns to carry into the results, separated by commas.",
    ),
    click.option("--sheet", metavar="NAME", help="The sheet to read from a workbook."),
    click.option("--header-row", type=int, metavar="N", help="The row with the column names."),
    click.option("--no-header", is_flag=True, help="There is none: columns are 1, 2, 3 and so on."),
    click.option("--encoding", metavar="NAME", help="Such as utf-8, cp1251 or shift_jis."),
    click.option("--delimiter", metavar="CHAR", help="What separates cells, such as ';' or tab."),
    click.option(
        "--quoting",
        metavar="standard|backslash|none",
        help='A quote in a cell is written as "", as \\", or as it is.',
    ),
    click.option("--pad-short-rows", is_flag=True, help="Accept rows that lack their last cells."),
    click.option(
        "--input-format", metavar="csv|json|lines", help="What a text file holds, if it is misread."
    ),
)


def read_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options, and passes them to the command as `options: ReadOptions`."""

    @functools.wraps(command)
    def with_options(*arguments: Any, **values: Any) -> Any:
        # Imported here so that --help does not wait for Arrow.
        from siftwell.files import ReadOptions

        given = {field.name: values.pop(field.name) for field in fields(ReadOptions)}
        names = (name.strip() for listed in given["keep"] for name in listed.split(","))
        given["keep"] = tuple(filter(None, names))
        return command(*arguments, options=ReadOptions(**given), **values)

    for option in reversed(_OPTIONS):
        option(with_options)
    return with_options


job_argument = click.argument("name", metavar="JOB")
model_option = click.option(
    "--model",
    help="A shipped or registered name, a hash, or a bundle's folder.  [default: the promoted one]",
)
source_option = click.option(
    "--source",
    metavar="NAME",
    help="Where the reviews come from. Those scored under this name before are not scored again.",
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
