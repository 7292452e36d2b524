"""Measures an XLSX file before it is parsed.

The parser lays a whole sheet out in memory, and aborts the process if it cannot.
"""

import re
from collections.abc import Iterator
from zipfile import ZipFile, ZipInfo

from siftwell.errors import InputError
from siftwell.files.limits import BLOCK_BYTES, MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, MB

_FILLED_CELL = re.compile(rb"""r=["']([A-Z]{1,9})(\d{1,12})["'][^>/]{0,200}>""")
_SHARED_CELL = re.compile(rb"""t=["']s["'][^>]{0,200}>\s*<[\w:]*v>(\d{1,12})""")
_SHARED_STRING_END = re.compile(rb"</(?:\w+:)?si>")


def check_workbook_size(archive: ZipFile) -> None:
    size = sum(member.file_size for member in archive.infolist())
    _check_bytes(size)
    shared = _shared_string_sizes(archive)
    for member in archive.infolist():
        rows = columns = 0
        for chunk in _chunks(archive, member) if "sheet" in member.filename.lower() else ():
            if cells := _FILLED_CELL.findall(chunk):
                letters, numbers = map(set, zip(*cells, strict=True))
                rows = max(rows, *map(int, numbers))
                columns = max(columns, *map(_column_number, letters))
            # Each cell gets its own copy of a shared string.
            size += sum(
                shared[at] for at in map(int, _SHARED_CELL.findall(chunk)) if at < len(shared)
            )
            _check_bytes(size)
            _check_cells(rows, columns)


def _check_bytes(size: int) -> None:
    if size > MAX_WORKBOOK_BYTES:
        raise InputError(f"unpacks to over {MAX_WORKBOOK_BYTES // MB:,} MB; save it as CSV")


def _check_cells(rows: int, columns: int) -> None:
    if rows * columns > MAX_SHEET_CELLS:
        raise InputError(
            f"has a sheet of {rows:,} rows by {columns:,} columns, over {MAX_SHEET_CELLS:,} "
            "cells; delete any stray cell far from the table, or save it as CSV"
        )


def _shared_string_sizes(archive: ZipFile) -> list[int]:
    sizes = [0]
    for member in archive.infolist():
        if member.filename.lower().endswith("sharedstrings.xml"):
            for chunk in _chunks(archive, member):
                first, *others = map(len, _SHARED_STRING_END.split(chunk))
                sizes[-1] += first
                sizes += others
    return sizes


def _chunks(archive: ZipFile, member: ZipInfo) -> Iterator[bytes]:
    """Each ends before a closing tag, so that no match is cut in two."""
    with archive.open(member) as part:
        carried = b""
        while chunk := part.read(BLOCK_BYTES):
            end = chunk.rfind(b"</") if b"</" in chunk else len(chunk)
            yield carried + chunk[:end]
            carried = chunk[end:]
        yield carried


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**at for at, letter in enumerate(letters[::-1]))
