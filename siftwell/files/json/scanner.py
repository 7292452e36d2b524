"""Hands `json` one value at a time, so that an array of any length streams."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator

from siftwell.errors import InputError
from siftwell.files.limits import MAX_JSON_VALUE_CHARACTERS, MAX_JSON_VALUE_ITEMS, MAX_NESTING, MB
from siftwell.files.text import not_utf8

TOO_DEEP = f"nests more than {MAX_NESTING} levels deep; flatten it first"

# Files that were joined keep their byte-order marks.
_NOT_SPACE = re.compile(r"[^ \t\r\n\ufeff]")
_LONGEST_TOKEN = len(r"\ud83d\ude00")


class JsonScanner:
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._texts = codecs.iterdecode(chunks, "utf-8")
        # Numbers keep their digits as written, so that 1.10 and long ids survive.
        self._decoder = json.JSONDecoder(
            parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
        )
        self._buffer = ""
        self._at = self._dropped = self._lines_dropped = 0

    @property
    def consumed(self) -> int:
        return self._dropped + self._at

    def line(self, at: int | None = None) -> int:
        return self._lines_dropped + self._buffer.count("\n", 0, self._at if at is None else at) + 1

    def values(self) -> Iterator[object]:
        """Each value at the top, or in an array at the top."""
        while mark := self._peek():
            if mark != "[":
                yield self._value()
                continue
            self._at += 1
            while self._peek() != "]":
                yield self._value()
                if (mark := self._peek()) not in (",", "]"):
                    raise self._invalid("Expecting ',' or ']'", self._at)
                self._at += mark == ","
            self._at += 1

    def _peek(self) -> str:
        while not (found := _NOT_SPACE.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def _value(self) -> object:
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._at)
            except RecursionError:
                raise InputError(TOO_DEEP) from None
            except json.JSONDecodeError as error:
                near_the_end = len(self._buffer) - error.pos <= _LONGEST_TOKEN
                cut_short = near_the_end or error.msg.startswith("Unterminated")
                if not (cut_short and self._read_more()):
                    raise self._invalid(error.msg.removesuffix(" at"), error.pos) from None
            else:
                # A bare number may go on in the next chunk.
                if len(self._buffer) - end > _LONGEST_TOKEN or not self._read_more():
                    self._at = end
                    return value

    def _read_more(self) -> bool:
        """Doubles what is pending, so that parsing a long value again stays linear."""
        pending = self._buffer[self._at :]
        if len(pending) > MAX_JSON_VALUE_CHARACTERS or pending.count(",") > MAX_JSON_VALUE_ITEMS:
            raise InputError(
                f"the value on line {self.line():,} is over {MAX_JSON_VALUE_CHARACTERS // MB} MB "
                f"or {MAX_JSON_VALUE_ITEMS:,} items; "
                "save the reviews as JSON Lines or as a plain array"
            )
        more = ""
        try:
            for text in self._texts:
                more += text
                if len(more) >= min(len(pending), MAX_JSON_VALUE_CHARACTERS - len(pending)):
                    break
        except UnicodeDecodeError as error:
            later_lines = (pending + more).count("\n") + error.object.count(b"\n", 0, error.start)
            raise not_utf8(self.line() + later_lines) from None
        if more:
            self._lines_dropped, self._dropped = self.line() - 1, self.consumed
            self._buffer, self._at = pending + more, 0
        return bool(more)

    def _invalid(self, fault: str, at: int) -> InputError:
        where = f" on line {self.line(at):,}" if self.line(at) != self.line() else ""
        return InputError(
            f"the value on line {self.line():,} is not valid JSON ({fault}{where}); mend it, "
            "or pass --input-format if the file is not JSON"
        )
