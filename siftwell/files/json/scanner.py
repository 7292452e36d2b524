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


class OversizedValueError(InputError):
    """One value is too large to be parsed whole."""


# Numbers keep their digits as written, so that 1.10 and long ids survive.
_AS_WRITTEN = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
)


class JsonScanner:
    def __init__(
        self,
        chunks: Iterable[bytes],
        decoder: json.JSONDecoder = _AS_WRITTEN,
        longest_value: int = MAX_JSON_VALUE_CHARACTERS,
    ) -> None:
        self._texts = codecs.iterdecode(chunks, "utf-8")
        self._decoder, self._longest = decoder, longest_value
        self._buffer = ""
        self._at = self._dropped = self._lines_dropped = 0

    @property
    def consumed(self) -> int:
        return self._dropped + self._at

    def line(self, at: int | None = None) -> int:
        return self._lines_dropped + self._buffer.count("\n", 0, self._at if at is None else at) + 1

    def values(self) -> Iterator[object]:
        """Each value at the top, or in an array at the top."""
        while mark := self.peek():
            if mark == "[":
                yield from self.elements()
            else:
                yield self.value()

    def elements(self) -> Iterator[object]:
        """Each value of the array that comes next."""
        for _ in self._entries("]"):
            yield self.value()

    def names(self) -> Iterator[str]:
        """Each name of the object that comes next. Read its value before asking for another."""
        for _ in self._entries("}"):
            name = self.value() if self.peek() == '"' else None
            if not isinstance(name, str) or self.peek() != ":":
                raise self._invalid("Expecting a name and ':'", self._at)
            self._at += 1
            self.peek()
            yield name

    def _entries(self, end: str) -> Iterator[None]:
        self._at += 1
        while self.peek() != end:
            yield
            if (mark := self.peek()) not in (",", end):
                raise self._invalid(f"Expecting ',' or '{end}'", self._at)
            self._at += mark == ","
        self._at += 1

    def peek(self) -> str:
        while not (found := _NOT_SPACE.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def value(self) -> object:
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
        if len(pending) > self._longest or pending.count(",") > MAX_JSON_VALUE_ITEMS:
            raise OversizedValueError(
                f"the value on line {self.line():,} is over {self._longest // MB} MB "
                f"or {MAX_JSON_VALUE_ITEMS:,} items; "
                "save the reviews as JSON Lines or as a plain array"
            )
        more = ""
        try:
            for text in self._texts:
                more += text
                if len(more) >= min(len(pending), self._longest - len(pending)):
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
