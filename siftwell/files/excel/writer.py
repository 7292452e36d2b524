"""Tables as one sheet, in which text is always text and never a formula."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from typing import IO, Any

import pyarrow as pa
import xlsxwriter

from siftwell.errors import InputError

_SHEET_ROWS = 1_048_576
_CELL_UTF16_UNITS = 32_767


def write_xlsx(
    tables: Iterable[pa.Table],
    schema: pa.Schema,
    stream: IO[bytes],
    dress: Callable[[Any, Any], Sequence[Any]] | None = None,
) -> None:
    """`dress(workbook, sheet)` may lay the sheet out, and gives each column's cell format."""
    with tempfile.TemporaryDirectory() as scratch:
        settings = dict.fromkeys(("constant_memory", "nan_inf_to_errors", "use_zip64"), True)
        with xlsxwriter.Workbook(stream, {**settings, "tmpdir": scratch}) as workbook:
            sheet = workbook.add_worksheet("Results")
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, len(schema) - 1, 14)
            # The prefix keeps =1+1 and 007 as text even after someone edits the cell.
            text = workbook.add_format({"quote_prefix": True})
            formats = dress(workbook, sheet) if dress else [text] * len(schema)
            _write_row(sheet, 0, schema.names, [workbook.add_format({"bold": True})] * len(schema))
            written = 1
            for table in tables:
                if written + len(table) > _SHEET_ROWS:
                    raise InputError(
                        f"a sheet holds at most {_SHEET_ROWS - 1:,} rows; write CSV or Parquet"
                    )
                for values in zip(*(column.to_pylist() for column in table.columns), strict=True):
                    _write_row(sheet, written, values, formats)
                    written += 1


def _write_row(sheet: Any, row: int, values: Iterable[object], formats: Sequence[Any]) -> None:
    for column, (value, text_format) in enumerate(zip(values, formats, strict=True)):
        if isinstance(value, int | float):
            sheet.write(row, column, value)
        elif value is not None:
            text = _fitted(str(value))
            if text.startswith("<r>") and text.endswith("</r>"):
                # XlsxWriter would take this for its own rich-text markup, and not escape it.
                sheet.write_rich_string(row, column, text[0], text[1], text[2:], text_format)
            else:
                sheet.write_string(row, column, text, text_format)


def _fitted(text: str) -> str:
    units = text.encode("utf-16-le")
    if len(units) <= 2 * _CELL_UTF16_UNITS:
        return text
    return units[: 2 * (_CELL_UTF16_UNITS - 1)].decode("utf-16-le", "ignore") + "…"
