"""Ranks the phrases of some reviews by how far they set them apart from other reviews."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from nltk.metrics import BigramAssocMeasures
from numpy.typing import NDArray

from siftwell.insight.phrases import spelt
from siftwell.insight.phrases.runs import FEWEST_REVIEWS, WORD_SIZE, Runs, find_runs

# The log-likelihood ratios that chance gives a phrase once in a hundred times, and in a thousand.
_HINTING_RATIO, _LEAST_SURE_RATIO = 6.63, 10.83
# Phrases that may be chance only fill a list up to this length.
_FILLED_TO = 5
_LEAST_LIFT = 2
_CANDIDATES = 1_500
# A phrase is left out if one above it is in more than this share of its reviews.
_MOST_OVERLAP = 0.5
_PLACES = 3
_SPELLINGS_COUNTED = 50


@dataclass(frozen=True)
class Place:
    """Characters of one of the texts that were compared."""

    text: int
    start: int
    end: int


@dataclass(frozen=True)
class Contrast:
    phrase: str
    reviews: int
    elsewhere: int  # How many of the reviews that it was compared with hold it.
    beyond_chance: bool
    places: list[Place]  # In different texts, the shortest first.


def contrast(
    texts: pa.ChunkedArray, references: Sequence[pa.ChunkedArray], limit: int
) -> list[list[Contrast]]:
    """For each set of reference texts, the phrases that most set `texts` apart from it."""
    sets = [texts, *references]
    chunks = [chunk for each in sets for chunk in each.cast(pa.string()).chunks]
    everything = pa.chunked_array(chunks, pa.string()).combine_chunks()
    runs = find_runs(everything, len(texts))
    bounds = np.cumsum([0, *map(len, sets)])
    of_set = np.repeat(np.eye(len(sets), dtype=np.int64), np.diff(bounds), axis=0)
    counts = runs.holders.astype(bool) @ of_set  # [runs, sets]
    tokens = np.diff(runs.tokens.offsets[bounds])
    found = []
    for other in range(1, len(sets)):
        # Negative reviews are longer, so a set counts as many reviews as its words would make.
        size = len(texts) * tokens[other] / max(tokens[0], 1)
        ranked = _ranked(runs, counts[:, 0], len(texts), counts[:, other], size)
        found.append(
            [
                _described(runs, run, everything, counts[run, [0, other]].tolist(), ranked[run])
                for at, run in enumerate(_distinct(runs, list(ranked), len(texts), limit))
                if ranked[run] or at < _FILLED_TO
            ]
        )
    return found


def _ranked(
    runs: Runs, here: NDArray[np.int64], size: int, there: NDArray[np.int64], other_size: float
) -> dict[int, bool]:
    """Runs by Dunning's ratio, raised for each further word, and whether each is beyond chance."""
    lifted = (here * other_size > _LEAST_LIFT * there * size) & (here >= FEWEST_REVIEWS)
    chosen = np.flatnonzero(lifted)
    held, both, total = here[chosen], here[chosen] + there[chosen], size + other_size
    # Chi-square takes whole arrays, so it picks those that are worth the exact measure.
    rough = BigramAssocMeasures.chi_sq(held.astype(float), (both, size), total)
    # The more runs there are, the higher the best of them gets by chance.
    sure = max(_LEAST_SURE_RATIO, 2 * math.log(3 * len(here) + 1))
    scores = {}
    for at in np.argsort(-rough, kind="stable")[:_CANDIDATES].tolist():
        ratio = BigramAssocMeasures.likelihood_ratio(int(held[at]), (int(both[at]), size), total)
        if ratio >= _HINTING_RATIO:
            run = int(chosen[at])
            scores[run] = (ratio >= sure, ratio * (runs.sizes[run] / WORD_SIZE) ** 0.5)
    return {
        run: bool(scores[run][0]) for run in sorted(scores, key=scores.__getitem__, reverse=True)
    }


def _distinct(runs: Runs, ranked: Sequence[int], size: int, limit: int) -> Iterator[int]:
    """One complaint is many runs: its parts, and the other words of the same sentences."""
    taken, shares = np.zeros((limit, size), bool), np.zeros(limit)
    count = 0
    for run in ranked:
        holders = runs.texts_with(run)
        holders = holders[holders < size]
        # Beyond the overlap that two unrelated phrases would have, or a common one would hide all.
        by_chance = shares[:count]
        excess = taken[:count, holders].mean(axis=1) - by_chance
        if (excess < _MOST_OVERLAP * (1 - by_chance)).all():
            yield run
            taken[count, holders], shares[count] = True, len(holders) / size
            if (count := count + 1) == limit:
                return


def _described(runs: Runs, run: int, texts: pa.Array, counts: list[int], is_sure: bool) -> Contrast:
    """In its commonest spelling, and with places that are spelt so."""
    reviews, elsewhere = counts
    seen = min(reviews, _SPELLINGS_COUNTED)
    holders, spans = runs.texts_with(run)[:seen].tolist(), runs.spans(run)[:seen].tolist()
    places = {texts[at].as_py(): Place(at, *span) for at, span in zip(holders, spans, strict=True)}
    spellings = {text: spelt(text[place.start : place.end]) for text, place in places.items()}
    ((phrase, _),) = Counter(spellings.values()).most_common(1)
    best = sorted(places, key=lambda text: (spellings[text] != phrase, len(text)))
    return Contrast(phrase, reviews, elsewhere, is_sure, [places[text] for text in best[:_PLACES]])
