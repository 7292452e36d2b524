"""English rows drawn from the patterns in `patterns.toml`."""

import random
import re
import tomllib
from pathlib import Path

from recipes.data import LABELS, Row

_PATTERNS = tomllib.loads(Path(__file__).with_name("patterns.toml").read_text("utf-8"))
_PART = re.compile(r"\{(\w+)\}")


def patterned_rows(size: int, draw: random.Random) -> list[Row]:
    def fill(alternatives: str) -> str:
        chosen = draw.choice(alternatives.split("|"))
        return _PART.sub(lambda part: fill(_PATTERNS["parts"][part[1]]), chosen)

    kinds = [(label, kind) for label in LABELS for kind in _PATTERNS[label]]
    return [
        Row(fill(_PATTERNS[label][kind]), label, kind=kind)
        for label, kind in draw.choices(kinds, k=size)
    ]
