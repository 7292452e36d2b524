"""From the paths that a user typed to open streams: globs, folders, gzip and standard input."""

import glob
import gzip
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from io import BufferedReader, RawIOBase
from pathlib import Path, PurePath
from typing import IO, Any
from urllib.parse import unquote

from siftwell.errors import InputError
from siftwell.files.limits import BLOCK_BYTES, MAX_PACKING_RATIO, MB, UNPACKED_ALLOWANCE_BYTES
from siftwell.records import storable

STANDARD_STREAM = "-"
_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".parquet", ".json", ".jsonl", ".ndjson")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_GZIP_MAGIC = b"\x1f\x8b"


def expand(paths: Sequence[str], notify: Callable[[str], None]) -> list[str]:
    """Every file that the paths name, so that a mistyped one fails before any is read."""
    files: list[str] = []
    for path in paths:
        if path == STANDARD_STREAM:
            files.append(path)
            continue
        named: list[str] = []
        for match in map(Path, _matches(path)):
            named += _files_in(match, notify) if match.is_dir() else [str(match)]
        # `**` matches a folder and also what is in it.
        files += dict.fromkeys(named)
    return files


def suffix_of(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix


def partitions_of(path: str) -> dict[str, str | None]:
    """The columns that a file's folders hold, as Hive and Spark name them: `market=de`."""
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {
        unquote(name): None if value in ("", _NULL_PARTITION) else storable(unquote(value))
        for name, equals, value in pairs
        if name and equals
    }


def review_files(names: Sequence[str], notify: Callable[[str], None]) -> list[str]:
    if others := [name for name in names if suffix_of(name) not in _SUFFIXES]:
        notify(f"left out {len(others):,} file(s) of other kinds, such as {others[0]}")
    return [name for name in names if suffix_of(name) in _SUFFIXES]


def is_clutter(path: PurePath) -> bool:
    """Hidden files, Excel's lock files, and folders such as __MACOSX and _temporary."""
    in_scratch_folder = any(part.startswith("_") for part in path.parent.parts)
    return in_scratch_folder or any(part.startswith((".", "~$")) for part in path.parts)


@contextmanager
def opened(path: str) -> Iterator[BufferedReader]:
    """The file's bytes, unpacked if they are gzip."""
    with ExitStack() as stack:
        raw: Any = (
            sys.stdin.buffer
            if path == STANDARD_STREAM
            else stack.enter_context(Path(path).open("rb"))
        )
        stream = raw if isinstance(raw, BufferedReader) else BufferedReader(_Counted(raw))
        if stream.peek(2).startswith(_GZIP_MAGIC):
            packed = _Counted(stream)
            unpacking = stack.enter_context(gzip.GzipFile(fileobj=BufferedReader(packed)))
            stream = unpacked(unpacking, lambda: packed.count)
        yield stream


def unpacked(stream: Any, packed_size: Callable[[], int]) -> BufferedReader:
    """Reads a decompressing stream, and refuses it once it proves to be a bomb."""
    return BufferedReader(_Counted(stream, lambda count: check_unpacked(count, packed_size())))


def check_unpacked(size: int, packed_size: int) -> None:
    if size > max(UNPACKED_ALLOWANCE_BYTES, MAX_PACKING_RATIO * packed_size):
        raise InputError(
            f"unpacks to over {UNPACKED_ALLOWANCE_BYTES // MB:,} MB and over {MAX_PACKING_RATIO} "
            "times its size; if that is intended, pass it uncompressed"
        )


@contextmanager
def seekable(stream: BufferedReader) -> Iterator[IO[bytes]]:
    """Parquet and zip files keep their index at the end, so a pipe has to be saved first."""
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy, BLOCK_BYTES)
        copy.seek(0)
        yield copy


def _matches(path: str) -> list[str]:
    # A file's own name may hold brackets.
    if os.path.lexists(path):
        return [path]
    # Path.glob takes no absolute pattern, and Path.expanduser raises on Excel's `~$` files.
    if matches := sorted(glob.glob(os.path.expanduser(path), recursive=True)):  # noqa: PTH111, PTH207
        return matches
    raise InputError(f"{path}: no such file; check the path")


def _files_in(folder: Path, notify: Callable[[str], None]) -> list[str]:
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not is_clutter(path.relative_to(folder))
    ]
    if found := review_files(list(map(str, files)), lambda note: notify(f"{folder}: {note}")):
        return found
    raise InputError(f"{folder}: holds no {', '.join(_SUFFIXES)} file; name the files themselves")


class _Counted(RawIOBase):
    def __init__(self, stream: Any, check: Callable[[int], None] = lambda _: None) -> None:
        self._stream = stream
        self._check = check
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._stream.readinto(buffer)
        self.count += size
        self._check(self.count)
        return size
