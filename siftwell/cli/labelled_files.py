"""Reads the labelled files and the suite cases of `train`, `evaluate` and `model`."""

import re
from collections.abc import Sequence

import click
import pyarrow as pa

from siftwell.cli.terminal import notify
from siftwell.files import Column, ReadOptions, read_columns, text_column
from siftwell.files.columns.choice import ROW_COLUMN
from siftwell.files.paths import expand
from siftwell.models.evaluation.suite import Case, read_cases
from siftwell.models.examples import LabelledFile
from siftwell.models.labels import are_one_and_two

label_option = click.option(
    "--label-column", metavar="NAME", help="The column with the labels, or the stars."
)

_LABELS = ("label", "labels", "sentiment", "class", "target", "polarity")
_STARS = ("stars", "star rating", "rating", "review rating", "overall", "score")
_BY_OWN_NAME = ("group", "judged_at", "asks_for", "reason", "source")
_RATING_NAME = re.compile("star|rating|overall|score", re.IGNORECASE)


def read_labelled(
    paths: Sequence[str], options: ReadOptions, label_column: str | None
) -> list[LabelledFile]:
    columns = [
        text_column(options),
        Column(
            "label",
            _LABELS[:1],
            label_column,
            required=False,
            option="--label-column",
            preferred=("final label",),
            last_resort=_LABELS[1:],
        ),
        Column("aspect", ("aspect", "aspect category"), required=False, is_rare=True),
        *(
            Column(name, (name.replace("_", " "),), required=False, is_rare=True)
            for name in _BY_OWN_NAME
        ),
    ]
    if not label_column:
        columns += [
            Column("polarity", ("polarity",), required=False, is_rare=True),
            Column(
                "stars", _STARS[:2], required=False, option="--label-column", last_resort=_STARS[2:]
            ),
        ]
    is_rating = bool(label_column and _RATING_NAME.search(label_column))
    files = []
    for path in expand(paths, notify):
        if tables := list(read_columns([path], columns, options, notify)):
            files.append(file := _labelled_file(path, tables, is_rating))
            if not (is_rating or file.holds_verdicts) and are_one_and_two(file.column("label")):
                notify(f"{path} has the labels 1 and 2. As sentiments, 1 is negative, 2 positive.")
    return files


cases_option = click.option(
    "--cases",
    multiple=True,
    metavar="FILE",
    help="More cases for the behavioural suite, with the columns text, label and capability.",
)


def read_case_files(paths: Sequence[str]) -> list[Case]:
    # The command's reading options describe its reviews, not these files.
    options = ReadOptions()
    columns = [
        text_column(options),
        Column("label", ("label", "expected")),
        Column("capability", ("capability",), required=False),
    ]
    cases = []
    for path in paths:
        if tables := list(read_columns([path], columns, options, notify)):
            cases += read_cases(_labelled_file(path, tables))
    return cases


def _labelled_file(path: str, tables: list[pa.Table], is_rating: bool = False) -> LabelledFile:
    rows = pa.concat_tables(tables)
    return LabelledFile(path, rows, is_rating, rows[ROW_COLUMN].to_pylist())
