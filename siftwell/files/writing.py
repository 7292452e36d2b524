"""Tables out to a file that appears whole or not at all, or to a stream."""

import csv
import io
import json
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from xlsxwriter.exceptions import FileCreateError

from siftwell.errors import InputError
from siftwell.files.cells import cell_text
from siftwell.files.excel.writer import write_xlsx
from siftwell.files.object_stores import check_bucket, is_address, upload
from siftwell.files.paths import STANDARD_STREAM
from siftwell.records import gathered

_JSON = json.JSONEncoder(ensure_ascii=False, default=cell_text)
_ROW_GROUP_BYTES = 8_000_000
_FORMULA_START = r"^(?:[\t\r]|\s*[=+\-@＝＋－＠])"
# A plain number, and an id such as -Qx7_b, can call nothing.
_HARMLESS = r"^(?:[+-]?\d+(?:[.,]\d+)?|[A-Za-z0-9_-]+)$"


def check_output(path: str) -> None:
    """Raises now what would otherwise surface only when the work is done."""
    is_address(path)
    _format_of(path)
    check_folder(path)


def check_folder(path: str) -> None:
    if path == STANDARD_STREAM:
        return
    if is_address(path):
        check_bucket(path)
        return
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{path} is a folder; name a file to write")
    if not target.parent.is_dir():
        raise InputError(f"there is no folder {target.parent}; create it, or write elsewhere")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"the folder {target.parent} is not writable; write elsewhere")


def write_results(tables: Iterable[pa.Table], schema: pa.Schema, path: str) -> None:
    """The suffix picks the format; `-` is CSV on standard output."""
    output_format = _format_of(path)
    with whole_file(path) as stream:
        write_stream(tables, schema, stream, output_format)


def write_slowly(tables: Iterable[pa.Table], schema: pa.Schema, path: str) -> None:
    """As `write_results` to a file, for tables that take long to come.

    Until then they go to a file with no name, so that even a killed process leaves nothing.
    """
    check_folder(path)
    folder = None if is_address(path) else Path(path).resolve().parent
    with _naming_failures(path), tempfile.TemporaryFile(dir=folder) as spool:
        write_stream(tables, schema, spool, _format_of(path))
        spool.seek(0)
        with whole_file(path) as stream:
            shutil.copyfileobj(spool, stream)


@contextmanager
def whole_file(path: str) -> Iterator[IO[bytes]]:
    """A stream whose file appears only if the block ends well; `-` is standard output."""
    if path == STANDARD_STREAM:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    check_folder(path)
    with _naming_failures(path), (_uploaded if is_address(path) else _renamed)(path) as stream:
        yield stream


@contextmanager
def _naming_failures(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, FileCreateError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot write {path} ({cause}); mend that, or write elsewhere") from None


@contextmanager
def _renamed(path: str) -> Iterator[IO[bytes]]:
    target = Path(path).resolve()
    draft = target.with_name(f".siftwell-{secrets.token_hex(6)}.part")
    try:
        with draft.open("x+b") as stream:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _uploaded(address: str) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as stream:
        yield stream
        upload(stream, address)


def write_stream(
    tables: Iterable[pa.Table], schema: pa.Schema, stream: IO[bytes], output_format: str
) -> None:
    """Writes the schema's columns in one of `OUTPUT_FORMATS`, and leaves the stream open."""
    if output_format not in _WRITERS:
        raise InputError(f"cannot write {output_format!r}; use {', '.join(OUTPUT_FORMATS)}")
    conformed = (table.select(schema.names).cast(schema) for table in tables)
    _WRITERS[output_format](conformed, schema, stream)


def as_json(value: object) -> str:
    """Dates and times are spelled as ISO 8601 has it, and a decimal keeps every digit, as text."""
    return _JSON.encode(value)


def _format_of(path: str) -> str:
    if path == STANDARD_STREAM:
        return "csv"
    suffix = Path(path).suffix.lower().removeprefix(".").replace("ndjson", "jsonl")
    if suffix not in _WRITERS:
        suffixes = ", ".join(f".{name}" for name in OUTPUT_FORMATS)
        raise InputError(f"cannot tell which format {path} should have; end it in {suffixes}")
    return suffix


def _write_parquet(tables: Iterable[pa.Table], schema: pa.Schema, stream: IO[bytes]) -> None:
    # Ids and probabilities seldom repeat, so a dictionary of them would be built in vain.
    repeating = [each.name for each in schema if each.name != "id" and each.type != pa.float64()]
    # A row group for each small batch would slow every later reader.
    with pq.ParquetWriter(stream, schema, compression="zstd", use_dictionary=repeating) as writer:
        for table in gathered(tables, _ROW_GROUP_BYTES):
            writer.write_table(table)


def _write_jsonl(tables: Iterable[pa.Table], schema: pa.Schema, stream: IO[bytes]) -> None:
    for table in tables:
        stream.write("".join(f"{as_json(row)}\n" for row in table.to_pylist()).encode())


def _write_csv(tables: Iterable[pa.Table], schema: pa.Schema, stream: IO[bytes]) -> None:
    names = _defused(pa.array(schema.names, pa.string())).to_pylist()
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(names)
    stream.write(header.getvalue().encode())
    for table in tables:
        safe = pa.table([_defused(column) for column in table.columns], names=schema.names)
        pyarrow.csv.write_csv(safe, stream, pyarrow.csv.WriteOptions(include_header=False))


def _defused(cells: pa.Array) -> pa.Array:
    """An apostrophe before whatever a spreadsheet would run."""
    if pa.types.is_nested(cells.type):
        return pa.array(map(cell_text, cells.to_pylist()), pa.string())
    if not (pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)):
        return cells
    formulas = pc.match_substring_regex(cells, _FORMULA_START)
    if not pc.any(formulas).as_py():
        return cells
    formulas = pc.and_not(formulas, pc.match_substring_regex(cells, _HARMLESS))
    return pc.if_else(formulas, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


_WRITERS: dict[str, Callable[[Iterable[pa.Table], pa.Schema, IO[bytes]], None]] = {
    "parquet": _write_parquet,
    "csv": _write_csv,
    "jsonl": _write_jsonl,
    "xlsx": write_xlsx,
}
OUTPUT_FORMATS = tuple(_WRITERS)
