"""Picks the reader for a file by what it holds, since exports are often misnamed."""

import csv
import zipfile
import zlib
from collections.abc import Iterator
from io import BufferedReader
from itertools import chain, islice
from pathlib import PurePosixPath

import pyarrow as pa
from python_calamine import CalamineError, PasswordError

from siftwell.errors import InputError
from siftwell.files.columns.choice import ColumnChoice
from siftwell.files.delimited.dialect import excel_hint, find_layout
from siftwell.files.delimited.parsing import read_delimited
from siftwell.files.delimited.plain_text import is_prose, read_plain_text
from siftwell.files.excel.size import check_workbook_size
from siftwell.files.excel.workbook import XLS_MAGIC, read_workbook
from siftwell.files.json.records import looks_like_json, read_json
from siftwell.files.parquet import PARQUET_MAGIC, read_parquet
from siftwell.files.paths import is_clutter, opened, review_files, seekable, suffix_of, unpacked
from siftwell.files.text import line_blocks, utf8_chunks

_ZIP_MAGIC = b"PK\x03\x04"
_MARKUP_STARTS = (b"<!doctype", b"<html", b"<?xml", b"<table", b"{\\rtf", b"%pdf")
# zipfile reports a garbled header as an unsupported feature, and Arrow a garbled name as bad text.
_DAMAGE = (
    CalamineError,
    EOFError,
    NotImplementedError,
    UnicodeDecodeError,
    csv.Error,
    pa.ArrowException,
    zipfile.BadZipFile,
    zlib.error,
)


def read_file(path: str, choice: ColumnChoice) -> Iterator[pa.Table]:
    try:
        with opened(path) as stream:
            yield from _read_stream(stream, suffix_of(path), choice)
    except PasswordError:
        raise InputError("has a password; save a copy without one") from None
    except (OSError, *_DAMAGE) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"cannot be read ({error.strerror}); check the path") from None
        cause = "".join(filter(str.isprintable, str(error).partition("\n")[0][:200]))
        raise InputError(
            "is damaged or cut short; export it again",
            quoting=f"is damaged or cut short ({cause}); export it again",
        ) from None


def _read_stream(stream: BufferedReader, suffix: str, choice: ColumnChoice) -> Iterator[pa.Table]:
    magic = stream.peek(8)
    if not magic.startswith((PARQUET_MAGIC, XLS_MAGIC, _ZIP_MAGIC)):
        yield from _read_text(utf8_chunks(stream, choice), suffix, choice)
        return
    with seekable(stream) as file:
        if magic.startswith(PARQUET_MAGIC):
            yield from read_parquet(file, choice)
        elif magic.startswith(XLS_MAGIC):
            yield from read_workbook(file, choice)
        elif "[Content_Types].xml" in (archive := zipfile.ZipFile(file)).namelist():
            check_workbook_size(archive)
            yield from read_workbook(file, choice)
        elif suffix == ".zip":
            yield from _read_zipped(archive, choice)
        else:
            raise InputError("is not an Excel workbook; save it as XLSX or CSV")


def _read_zipped(archive: zipfile.ZipFile, choice: ColumnChoice) -> Iterator[pa.Table]:
    """A download that holds one review file, as Kaggle's do."""
    listed = [name for name in archive.namelist() if not is_clutter(PurePosixPath(name))]
    names = review_files([name for name in listed if not name.endswith("/")], choice.notify)
    if len(names) != 1:
        raise InputError(f"holds {len(names)} review files, not one; unzip it and name them")
    member = archive.getinfo(names[0])
    try:
        packed = archive.open(member)
    except RuntimeError:
        raise InputError("has a password or a rare compression; unzip it first") from None
    with packed:
        stream = unpacked(packed, lambda: member.compress_size)
        yield from _read_stream(stream, suffix_of(member.filename), choice)


def _read_text(chunks: Iterator[bytes], suffix: str, choice: ColumnChoice) -> Iterator[pa.Table]:
    options = choice.options
    start = next(chunks, b"")
    if not start.strip():
        raise InputError("is empty; export it again")
    chunks = chain([start], chunks)
    if options.input_format == "lines":
        return read_plain_text(line_blocks(chunks), choice)
    said_to_be_json = suffix in (".json", ".jsonl", ".ndjson")
    if options.input_format == "json" or (
        options.input_format is None and looks_like_json(start, said_to_be_json)
    ):
        return read_json(chunks, choice)
    if options.input_format is None and start.lstrip()[:20].lower().startswith(_MARKUP_STARTS):
        raise InputError("is a web page or a document, not a table; save it as CSV or XLSX")

    blocks = line_blocks(chunks)
    # The first block stops short of a last line that has no line end.
    head = b"".join(islice(blocks, 2))
    hinted, hint_size = excel_hint(head)
    head = head[hint_size:]
    layout = find_layout(head, options.delimiter or hinted, choice)
    if not _is_said_to_be_a_table(suffix, choice) and not hinted and is_prose(layout):
        return read_plain_text(chain([head], blocks), choice)
    return read_delimited(head, blocks, layout, int(hint_size > 0), choice)


def _is_said_to_be_a_table(suffix: str, choice: ColumnChoice) -> bool:
    options = choice.options
    return bool(
        suffix not in ("", ".txt", ".text")
        or options.input_format
        or options.delimiter
        or options.header_row
        or any(column.given for column in choice.columns)
    )
