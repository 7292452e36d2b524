"""Blanks out HTML tags, decodes entities and collapses links, moving no other character."""

import html
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from siftwell.models.compiling import compiled
from siftwell.records import utf8_of

LINK = "\N{LINK SYMBOL}"
# The scanner passes over it without ending a word.
_FILLER = "\N{ZERO WIDTH SPACE}"

_BREAK = "<br />"
_TAG, _ENTITY, _SPACE, _COLON, _SLASH, _W = b"<& :/w"

_TAG_NAMES = (
    "a|b|big|blockquote|body|br|center|code|div|em|font|h[1-6]|hr|html|i|img|input|li|ol|p|pre"
    "|s|small|span|strike|strong|sub|sup|table|tbody|td|th|thead|tr|tt|u|ul"
)
_ATTRIBUTE = r"""\s++[\w:-]++\s*+=\s*+(?:"[^"<>]*+"|'[^'<>]*+'|[^\s<>]++)"""
_MARKUP = re.compile(
    rf"<(?i:/?(?:{_TAG_NAMES})(?:{_ATTRIBUTE})*+\s*+/?>)"
    r"|&(?:amp;)?(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z][a-zA-Z0-9]{1,30});"
    r"""|(?:https?://|HTTPS?://|www\.(?<!\wwww\.))[^\s<>"]*[^\s<>".,;:!?)]"""
)


def strip_markup(texts: pa.Array) -> pa.Array:
    """The texts as a reader sees them, at the same lengths, so that token positions stay true."""
    suspects = _may_hold_markup(*utf8_of(texts))
    if not suspects.any():
        return texts
    # Most markup is this one tag, which needs no trip through Python.
    stripped = pc.replace_substring(texts.filter(suspects), _BREAK, " " * len(_BREAK))
    left = _may_hold_markup(*utf8_of(stripped))
    replaced = [_MARKUP.sub(_replace, text) for text in stripped.filter(left).to_pylist()]
    stripped = pc.replace_with_mask(stripped, left, pa.array(replaced, texts.type))
    return pc.replace_with_mask(texts, suspects, stripped)


@compiled
def _may_hold_markup(data: NDArray[np.uint8], bounds: NDArray[np.int64]) -> NDArray[np.bool_]:
    suspects = np.empty(len(bounds) - 1, np.bool_)
    for row in range(len(suspects)):
        text, found = data[bounds[row] : bounds[row + 1]], False
        # No markup is shorter than three characters.
        for at in range(len(text) - 2):
            first, second, third = text[at], text[at + 1], text[at + 2]
            found |= ((first == _TAG) | (first == _ENTITY)) & (second != _SPACE)
            found |= (first == _COLON) & (second == _SLASH)
            found |= (first == _W) & (second == _W) & (third == _W)
        suspects[row] = found
    return suspects


def _replace(match: re.Match[str]) -> str:
    found = match.group()
    if found[0] == "<":
        return " " * len(found)
    if found[0] == "&":
        # Twice, since exports often escape what was already escaped.
        return html.unescape(html.unescape(found)).ljust(len(found), _FILLER)
    return LINK.ljust(len(found))
