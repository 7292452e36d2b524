"""Bytes in any encoding as UTF-8, in chunks, blocks of whole lines, or lines."""

import codecs
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import IO

import chardet
import pyarrow as pa

from siftwell.errors import InputError
from siftwell.files.columns.choice import ColumnChoice
from siftwell.files.limits import BLOCK_BYTES, MAX_ROW_BYTES, MB

# Unicode, and the code pages in which Windows saves the languages that the default model reads.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1250", "cp1251", "cp1252", "cp1254", "cp1256", "cp932", "cp949", "gb18030", "big5hkscs"),
)
# More than one character that was cut short: a word in some other encoding.
_FOREIGN_WORD = "\ufffd" * 4
_REST_OF_A_LINE = 1000
_LINE_END = re.compile(rb"\r\n?|\n")
_REMEDY = "if it is text, name its encoding with --encoding, such as cp1252"


def utf8_chunks(stream: IO[bytes], choice: ColumnChoice) -> Iterator[bytes]:
    rest = iter(partial(stream.read, BLOCK_BYTES), b"")
    head, given = next(rest, b""), choice.options.encoding
    # Plain ASCII says nothing about the encoding, and the first accent may come very late.
    while head and not given and head.isascii() and b"\0" not in head:
        yield head
        head = next(rest, b"")
    if not head:
        return
    head += stream.readline(_REST_OF_A_LINE)
    encoding = codecs.lookup(given or _detected(head)).name
    if encoding in ("ascii", "utf-8", "utf-8-sig"):
        yield from _mended(chain([head.removeprefix(codecs.BOM_UTF8)], rest), choice)
        return
    choice.notify(f"read as {encoding}")
    try:
        texts = codecs.iterdecode(chain([head], rest), encoding)
        yield next(texts, "").removeprefix("\ufeff").encode()
        yield from (text.encode() for text in texts)
    except UnicodeError:
        raise InputError(f"is not all {encoding}; {_REMEDY}") from None


def _detected(text: bytes) -> str:
    # chardet rules UTF-8 out at the first bad byte, so it is not shown those that are strays.
    sound = text.decode(errors="ignore").encode()
    strays = len(text) - len(sound)
    if strays and 2 * strays <= len(sound.translate(None, bytes(range(128)))):
        text = sound
    guess = chardet.detect(
        text, max_bytes=len(text), include_encodings=_ENCODINGS, compat_names=False
    )
    return guess["encoding"] or "utf-8"


def _mended(chunks: Iterable[bytes], choice: ColumnChoice) -> Iterator[bytes]:
    """A broken character becomes U+FFFD. Worse passes, for the parser to name its line."""
    carried, broken = b"", 0
    for chunk in chain(chunks, [b""]):
        is_last, chunk = not chunk, carried + chunk
        end = chunk[-3:]
        size = len(chunk) - len(end) + codecs.utf_8_decode(end, "ignore", is_last)[1]
        chunk, carried = chunk[:size], chunk[size:]
        if not _is_utf8(chunk):
            text = chunk.decode(errors="replace")
            if _FOREIGN_WORD not in text and "\0" not in text:
                broken += text.count("\ufffd") - chunk.count("\ufffd".encode())
                chunk = text.encode()
        yield from filter(None, [chunk])
    if broken:
        choice.notify(f"read {broken:,} broken UTF-8 character(s) as U+FFFD")


def _is_utf8(chunk: bytes) -> bool:
    """Arrow checks it several times quicker than Python decodes it."""
    try:
        pa.array([chunk], pa.binary()).cast(pa.string())
    except pa.ArrowInvalid:
        return False
    return True


def line_blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    carried = b""
    for chunk in chunks:
        # A carriage return at the very end may be the first half of a line end.
        end = after_last_line_end(chunk, len(chunk) - chunk.endswith(b"\r"))
        if len(carried) + len(chunk) > MAX_ROW_BYTES:
            _check_length(carried, chunk)
        if end:
            yield b"".join((carried, memoryview(chunk)[:end]))
            carried = b""
        carried += chunk[end:]
    if carried:
        yield carried


def _check_length(line_start: bytes, chunk: bytes) -> None:
    if len(line_start) + len(chunk.splitlines()[0]) > MAX_ROW_BYTES:
        raise InputError(
            f"has a line of over {MAX_ROW_BYTES // MB} MB; check that it is a review file"
        )


def after_last_line_end(block: bytes, before: int) -> int:
    """Zero if there is none."""
    feed = block.rfind(b"\n", 0, before)
    return max(feed, block.rfind(b"\r", feed + 1, before)) + 1


def size_of_lines(block: bytes, lines: int) -> int:
    ends = [match.end() for match in islice(_LINE_END.finditer(block), lines)]
    return [0, *ends, len(block)][min(lines, len(ends) + 1)]


def lines_of(blocks: Iterable[bytes], first_line: int = 1) -> Iterator[str]:
    """With their line ends."""
    raw_lines = chain.from_iterable(block.splitlines(keepends=True) for block in blocks)
    for number, line in enumerate(raw_lines, first_line):
        try:
            yield line.decode()
        except UnicodeDecodeError:
            raise not_utf8(number) from None


def not_utf8(line: int) -> InputError:
    return InputError(f"line {line:,} is not UTF-8; {_REMEDY}")
