"""Cuts a delimited file between rows without parsing it, for as long as its quotes allow."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from siftwell.files.delimited.dialect import Dialect
from siftwell.files.text import after_last_line_end

_QUOTE, _FEED, _RETURN = b'"\n\r'


@dataclass(frozen=True)
class Piece:
    """Whole rows, in which each quote opens a cell, closes one, or is doubled."""

    data: memoryview
    lines: int


class RowCutter:
    def __init__(self, blocks: Iterator[bytes], dialect: Dialect) -> None:
        self._blocks = blocks
        self._dialect = dialect
        self._carried = b""

    def pieces(self) -> Iterator[Piece]:
        if self._dialect.spaced or self._dialect.quoting == "backslash":
            return
        for block in filter(None, self._blocks):
            block = self._carried + block
            size = self._size_of_whole_rows(block)
            self._carried = block[size:]
            if size == 0:
                return
            yield Piece(memoryview(block)[:size], _count_lines(block, size))

    def uncut(self) -> Iterator[bytes]:
        """Whatever follows the last piece, starting at a row."""
        return chain([self._carried], self._blocks)

    def _size_of_whole_rows(self, block: bytes) -> int:
        """Zero if any quote is out of place."""
        size = len(block)
        if self._dialect.quoting == "none":
            return size
        data = np.frombuffer(block, np.uint8)
        quotes = np.flatnonzero(data == _QUOTE)
        # At either end of the block, clipping makes a quote its own neighbour.
        before_opening = data.take(quotes[0::2] - 1, mode="clip")
        after_closing = data.take(quotes[1::2] + 1, mode="clip")
        neighbours = before_opening.tobytes() + after_closing.tobytes()
        if neighbours.translate(None, delete=b'"\r\n' + self._dialect.delimiter.encode()):
            return 0
        while (before := np.searchsorted(quotes, size)) % 2:
            size = after_last_line_end(block, int(quotes[before - 1]))
        return size


def _count_lines(block: bytes, size: int) -> int:
    data = np.frombuffer(block, np.uint8, size)
    feeds = data == _FEED
    lines = np.count_nonzero(feeds)
    if block.find(b"\r", 0, size) >= 0:
        lines += np.count_nonzero((data[:-1] == _RETURN) > feeds[1:]) + (data[-1] == _RETURN)
    return int(lines)
