"""From the paths that a user typed to open streams: patterns, folders, addresses, gzip, stdin."""

import glob
import gzip
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from io import BufferedReader, RawIOBase
from itertools import takewhile
from pathlib import Path, PurePath
from typing import IO, Any, Self
from urllib.parse import unquote

from siftwell.errors import InputError
from siftwell.files.limits import BLOCK_BYTES, MAX_PACKING_RATIO, MB, UNPACKED_ALLOWANCE_BYTES
from siftwell.files.object_stores import (
    is_address,
    is_object,
    object_version,
    objects_below,
    opened_object,
)
from siftwell.records import storable

STANDARD_STREAM = "-"
_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".parquet", ".json", ".jsonl", ".ndjson")
_DELTA_LOG = "_delta_log"
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_GZIP_MAGIC = b"\x1f\x8b"


class NamelessFile(str):
    """The path of an open file that no folder lists, so that no crash can leave it behind."""

    suffix: str

    def __new__(cls, file: IO[bytes], suffix: str) -> Self:
        path = super().__new__(cls, f"/dev/fd/{file.fileno()}")
        path.suffix = suffix
        return path


def expand(paths: Sequence[str], notify: Callable[[str], None]) -> list[str]:
    """Every file that the paths name, so that a mistyped one fails before any is read."""
    files: list[str] = []
    for path in paths:
        if path == STANDARD_STREAM or isinstance(path, NamelessFile):
            files.append(path)
            continue
        if is_address(path):
            files += _objects(path, notify)
            continue
        named: list[str] = []
        for match in map(Path, _matches(path)):
            named += _files_in(match, notify) if match.is_dir() else [str(match)]
        # `**` matches a folder and also what is in it.
        files += dict.fromkeys(named)
    return files


def is_file(path: str) -> bool:
    """Not a folder, a pipe or standard input, and not missing."""
    if is_address(path):
        return is_object(path)
    return path != STANDARD_STREAM and Path(path).is_file()


def version_of(path: str) -> str | None:
    """Differs whenever the file's content may differ. None for a pipe."""
    if is_address(path):
        return object_version(path)
    if not is_file(path):
        return None
    # Copying tools put the time of the last change back, but cannot put that of the status back.
    status = Path(path).stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def below_match(pattern: Sequence[str], path: Sequence[str]) -> Sequence[str] | None:
    """The parts of a path that follow its longest match of a pattern; None if none matches."""
    if not pattern or not path:
        return None if pattern else path
    is_hidden = path[0].startswith(".") and not pattern[0].startswith(".")
    if pattern[0] == "**":
        deeper = None if is_hidden else below_match(pattern, path[1:])
        return below_match(pattern[1:], path) if deeper is None else deeper
    if pattern[0] == path[0] or (not is_hidden and fnmatchcase(path[0], pattern[0])):
        return below_match(pattern[1:], path[1:])
    return None


def suffix_of(name: str) -> str:
    if isinstance(name, NamelessFile):
        return name.suffix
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
        raw: Any
        if path == STANDARD_STREAM:
            raw = sys.stdin.buffer
        elif is_address(path):
            raw = stack.enter_context(opened_object(path))
        else:
            raw = stack.enter_context(Path(path).open("rb"))
        stream = raw if isinstance(raw, BufferedReader) else BufferedReader(_Counted(raw))
        if stream.peek(2).startswith(_GZIP_MAGIC):
            packed = _Counted(stream)
            unpacking = stack.enter_context(gzip.GzipFile(fileobj=BufferedReader(packed)))
            stream = unpacked(unpacking, lambda: packed.count)
        yield stream


@contextmanager
def local_copy(path: str) -> Iterator[Path]:
    """For code that reads only from a disk. A file that is on one is not copied."""
    if not is_address(path):
        if Path(path).is_dir() or not Path(path).exists():
            raise InputError(f"{path}: no such file; check the path")
        yield Path(path)
        return
    with tempfile.TemporaryDirectory(prefix="siftwell-") as folder:
        copy = Path(folder, PurePath(path).name)
        with opened_object(path) as stream, copy.open("wb") as file:
            shutil.copyfileobj(stream, file, BLOCK_BYTES)
        yield copy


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
    below = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    return _review_files_in(str(folder), {str(folder / path): path for path in below}, notify)


def _objects(address: str, notify: Callable[[str], None]) -> list[str]:
    """As on a disk: an object, all that match a pattern, or the review files below those."""
    if is_object(address):
        return [address]
    pattern = address.rstrip("/").split("/")
    fixed = "/".join(takewhile(lambda part: not glob.has_magic(part), pattern))
    named, in_folders = [], {}
    for found in objects_below(fixed):
        if below := below_match(pattern, found.split("/")):
            in_folders[found] = PurePath(*below)
        elif below is not None:
            named.append(found)
    if not (named or in_folders):
        raise InputError(f"{address}: no such file; check the address")
    named += _review_files_in(address, in_folders, notify) if in_folders else []
    return sorted(named, key=lambda found: found.split("/"))


def _review_files_in(
    folder: str, files: Mapping[str, PurePath], notify: Callable[[str], None]
) -> list[str]:
    """`files` gives each one's path from the folder."""
    if any(_DELTA_LOG in path.parts for path in files.values()):
        notify(f"{folder}: is a Delta table, whose files may include rows that it has replaced")
    shown = [name for name, path in files.items() if not is_clutter(path)]
    if found := review_files(shown, lambda note: notify(f"{folder}: {note}")):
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
