"""What a user can say about a file when looking at it is not enough."""

import io
from dataclasses import dataclass, field
from typing import Any

from siftwell.errors import InputError
from siftwell.files.columns.dates import DATE_ORDERS

INPUT_FORMATS = ("csv", "json", "lines")
QUOTINGS = ("standard", "backslash", "none")
_LONGEST_ENCODING = 50


def _option(
    meaning: str, value: str | None = None, default: object = None, *, of_jobs: bool = False
) -> Any:
    """`of_jobs` is an option that means nothing to a command that makes no job."""
    return field(default=default, metadata={"help": meaning, "metavar": value, "of_jobs": of_jobs})


def flag_of(name: str) -> str:
    """How the command line spells a field of `ReadOptions`."""
    return f"--{name.replace('_', '-')}"


@dataclass(frozen=True)
class ReadOptions:
    """The reader's options. The command line and the upload route make theirs from these fields.

    None means: find it in the file. `ReadOptions(**json)` restores `dataclasses.asdict`.
    """

    text_column: tuple[str, ...] = _option(
        "The column with the reviews, or several to join in this order.", "A,B", ()
    )
    no_join: bool = _option(
        "Go by the usual names alone: join no title, pros or cons to the text.", default=False
    )
    id_column: str | None = _option("The column with their ids.", "NAME")
    keep: tuple[str, ...] = _option("Other columns to carry into the results.", "A,B", ())
    date_column: str | None = _option(
        "The column with each review's own date.", "NAME", of_jobs=True
    )
    date_order: str | None = _option(
        "How to read 03/04/26, where no other date tells.", "|".join(DATE_ORDERS), of_jobs=True
    )
    stars_column: str | None = _option(
        "The column with each review's own rating, from 1 to 5.", "NAME", of_jobs=True
    )
    sheet: str | None = _option("The sheet to read from a workbook.", "NAME")
    records: str | None = _option(
        "The path to the reviews in nested JSON, such as data.reviews or '*.reviews'.", "PATH"
    )
    header_row: int | None = _option("The row with the column names.", "N")
    no_header: bool = _option("There is no header: columns are 1, 2, 3 and so on.", default=False)
    encoding: str | None = _option("Such as utf-8, cp1251 or shift_jis.", "NAME")
    delimiter: str | None = _option("What separates cells, such as ';' or tab.", "CHAR")
    quoting: str | None = _option(
        'A quote in a cell is written as "", as \\", or as it is.', "|".join(QUOTINGS)
    )
    pad_short_rows: bool = _option("Accept rows that lack their last cells.", default=False)
    input_format: str | None = _option(
        "What a text file holds, if it is misread.", "|".join(INPUT_FORMATS)
    )

    def __post_init__(self) -> None:
        texts = [self.text_column] if isinstance(self.text_column, str) else self.text_column
        object.__setattr__(self, "text_column", tuple(filter(None, texts or ())))
        object.__setattr__(self, "keep", tuple(dict.fromkeys(self.keep)))
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and not _can_delimit(self.delimiter):
            raise InputError(
                f"{self.delimiter!r} cannot separate cells; give --delimiter one ASCII "
                "character, such as ';', or the word tab"
            )
        _check_choice("--input-format", self.input_format, INPUT_FORMATS)
        _check_choice("--date-order", self.date_order, DATE_ORDERS)
        _check_choice("--quoting", self.quoting, QUOTINGS)
        if self.header_row is not None and (self.no_header or self.header_row < 1):
            raise InputError("--header-row counts from 1, and does not go with --no-header")
        if self.encoding is not None:
            _check_encoding(self.encoding)


def _can_delimit(delimiter: str) -> bool:
    return len(delimiter) == 1 and delimiter.isascii() and delimiter not in '"\\\r\n\0'


def _check_choice(option: str, value: str | None, choices: tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"{option} cannot be {value!r}; use one of {', '.join(choices)}")


def _check_encoding(encoding: str) -> None:
    try:
        # Python remembers each name that it has looked up, however long.
        if len(encoding) > _LONGEST_ENCODING:
            raise LookupError
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, ValueError):
        raise InputError(
            f"there is no encoding {encoding[:_LONGEST_ENCODING]!r}; "
            "give --encoding a name such as utf-8 or cp1252"
        ) from None
