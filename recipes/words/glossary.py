"""Words that carry an opinion, each with its lean and an English word for it. Model-labelled."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from recipes.data import read_tab_separated

_FOLDER = Path(__file__).with_name("glossaries")


@dataclass(frozen=True, slots=True)
class Gloss:
    lean: float  # from -2, strong blame, to 2, strong praise
    english: str


def glossary(language: str) -> dict[str, Gloss]:
    """An English word leans as the words that it stands for do, on average."""
    if language != "en":
        return dict(_read(_FOLDER / f"{language}.tsv"))
    leans = defaultdict(list)
    for file in sorted(_FOLDER.glob("*.tsv")):
        for _, gloss in _read(file):
            leans[gloss.english].append(gloss.lean)
    return {word: Gloss(sum(found) / len(found), word) for word, found in leans.items()}


def _read(file: Path) -> Iterator[tuple[str, Gloss]]:
    for row in read_tab_separated(file).to_pylist():
        yield from ((word, Gloss(row["lean"], row["english"])) for word in row["words"].split())
