"""Aspects by the words that name them, for the domains and languages that no set annotates.

These rows are model-labelled: cue words give the aspect, and the polarity is the review's own
where the default model reads the sentence the same way.
"""

import random
import re
import tomllib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recipes.aspect_rows.annotated import WHOLE, Judgements
from siftwell.models.scorer import Scorer

CUES = tomllib.loads(Path(__file__).with_name("cues.toml").read_text("utf-8"))
ASPECTS = tuple(sorted(CUES))

_UNSPACED = ("ar", "ja", "ko", "zh")
_CLAUSE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|<br\s*/?>|\n|,? but ")
_CLAUSE_CHARACTERS = range(6, 160)
_AGREES_FROM = 0.7
_BARE_CHARACTERS = 16
_SHORT_CHARACTERS = 80
_MOST_GENERAL = 200


@dataclass(frozen=True)
class Domain:
    named: str  # the aspects whose cues can be trusted in it
    implied: str  # those that its reviews often judge without any cue
    unknowable: str = ""  # those that no list of words could rule out


_GOODS = "price quality delivery support ease_of_use reliability design comfort fit"
_VENUE = "price food service staff cleanliness location comfort"
_DINING = "food menu place miscellaneous ambience"
DOMAINS = {
    "apps": Domain(
        "price support ease_of_use reliability design delivery", "reliability ease_of_use"
    ),
    "books": Domain("price delivery", "quality"),
    "clothing": Domain(
        "price quality delivery support fit design comfort", "quality fit design comfort"
    ),
    "courses": Domain("", "quality ease_of_use"),
    "films": Domain("", "quality"),
    "games": Domain("price reliability", "quality design"),
    "groceries": Domain("", "quality", "food"),
    "hotels": Domain(_VENUE, "service staff ambience comfort design location", "food"),
    "mixed": Domain(f"{_GOODS} {_VENUE}", "quality reliability service support", "food"),
    "products": Domain(_GOODS, "quality reliability design ease_of_use"),
    "restaurants": Domain("price food service staff cleanliness", "service staff", _DINING),
    "services": Domain("price support ease_of_use delivery staff", "support service reliability"),
    "shops": Domain("price support ease_of_use delivery quality food", "support service", "food"),
    "travel": Domain(
        "price food service staff cleanliness comfort support", "service staff comfort", "food"
    ),
}


def find_cues(texts: Sequence[str], language: str, *, hints: bool) -> list[set[str]]:
    """The aspects that each text names; with `hints`, also those that it may speak of."""
    words = pc.replace_substring_regex(
        pc.utf8_lower(pa.array(texts, pa.string())), r"[^\pL\pM]+", " "
    )
    padded = pc.binary_join_element_wise("", words, "", " ")
    lists = [language, "hints"] if hints and language == "en" else [language]
    start = "" if language in _UNSPACED else " "
    found: list[set[str]] = [set() for _ in texts]
    for aspect, cues in CUES.items():
        if stems := [stem for name in lists for stem in cues.get(name, "").split()]:
            pattern = f"{start}(?:{'|'.join(stems).replace('_', ' ')})"
            for row in np.flatnonzero(pc.match_substring_regex(padded, pattern)):
                found[row].add(aspect)
    return found


def plainly_silent(texts: Sequence[str], language: str, domain: str) -> list[Judgements]:
    """Each text as not mentioning the aspects that neither its words nor its domain suggest."""
    possible = {WHOLE, *DOMAINS[domain].implied.split(), *DOMAINS[domain].unknowable.split()}
    return [
        {aspect: [] for aspect in ASPECTS if aspect not in possible | cued}
        for cued in find_cues(texts, language, hints=True)
    ]


def general_verdicts(
    reviews: Sequence[tuple[str, str]], language: str, domain: str, scorer: Scorer
) -> dict[str, Judgements]:
    """Short reviews with no cue, which judge the thing as a whole.

    Those of a word or two, such as "Terrible!", judge nothing else.
    """
    density = 2 if language in _UNSPACED else 1
    labels = {text: label for text, label in reviews if len(text) * density <= _SHORT_CHARACTERS}
    cues = find_cues(list(labels), language, hints=True)
    uncued = [text for text, cued in zip(labels, cues, strict=True) if not cued]
    chosen = _agreed({text: labels[text] for text in uncued[: 3 * _MOST_GENERAL]}, scorer)
    chosen = chosen[:_MOST_GENERAL]
    bare: Judgements = {aspect: [] for aspect in ASPECTS}
    return {
        text: (bare if len(text) * density <= _BARE_CHARACTERS else silent)
        | {WHOLE: [labels[text]]}
        for text, silent in zip(chosen, plainly_silent(chosen, language, domain), strict=True)
    }


def cued_clauses(
    reviews: Sequence[tuple[str, str]],
    language: str,
    domain: str,
    scorer: Scorer,
    most: int,
    draw: random.Random,
) -> dict[str, Judgements]:
    """From pairs of a text and its label, up to `most` clauses for each aspect and polarity."""
    labels = {
        clause.strip(): label
        for text, label in reviews
        for clause in _CLAUSE_END.split(text)
        if len(clause) in _CLAUSE_CHARACTERS
    }
    trusted, clauses = set(DOMAINS[domain].named.split()), list(labels)
    cued = zip(clauses, find_cues(clauses, language, hints=False), strict=True)
    named = {clause: aspects & trusted for clause, aspects in cued if aspects & trusted}
    groups = defaultdict(list)
    for clause in _agreed({clause: labels[clause] for clause in named}, scorer):
        groups[draw.choice(sorted(named[clause])), labels[clause]].append(clause)
    chosen = [c for group in groups.values() for c in draw.sample(group, min(most, len(group)))]
    # A clause that names one thing seldom implies another.
    unknowable = set(DOMAINS[domain].unknowable.split())
    return {
        clause: {aspect: [] for aspect in ASPECTS if aspect not in unknowable | hinted}
        | {aspect: [labels[clause]] for aspect in sorted(named[clause])}
        for clause, hinted in zip(chosen, find_cues(chosen, language, hints=True), strict=True)
    }


def _agreed(labels: dict[str, str], scorer: Scorer) -> list[str]:
    """The texts to which the model gives the same label, and with confidence."""
    rows = zip(labels, scorer.score(list(labels)).to_pylist(), strict=True)
    return [t for t, row in rows if row["label"] == labels[t] and row["confidence"] > _AGREES_FROM]
