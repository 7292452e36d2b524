"""What the student is told of each row of the embedding, before it has read any review."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from torch import Tensor
from torch.nn import functional

from recipes.data import LANGUAGES
from recipes.words.glossary import Gloss, glossary
from recipes.words.lexicon import Lexicon, spell
from siftwell.models.bundle import Bundle

_CONCEPTS = 16_000
_NEIGHBOURS = 4
_SHARPNESS = 20
_ENGLISH_SIZE = 48
# How far a glossed word moves to its English one, and how far another form of it is trusted.
_GLOSS_SHARE = 0.6
_INFLECTED = 0.7
_SHORTEST_STEM = 5


def word_features(
    lexicon: Lexicon, entries: NDArray[np.int64], english: Bundle
) -> tuple[Tensor, Tensor, Tensor]:
    """Each row's features, its nearest English words, and their weights. Row 0 is unknown."""
    spellings, stars = lexicon.spellings[entries], torch.from_numpy(lexicon.stars[entries])
    meanings = torch.from_numpy(lexicon.meanings[entries])
    shares = torch.from_numpy(lexicon.shares[entries])
    numbers = {word: number for number, word in enumerate(english.words(), 1)}
    places = torch.tensor([numbers.get(spelling, 0) for spelling in spellings])
    table = PCA(_ENGLISH_SIZE, random_state=0).fit_transform(english.weights()["embedding.weight"])
    is_english = (places > 0) & (shares[:, 0] * 10 >= shares.max(dim=1).values)
    learnt = torch.from_numpy(table / table.std()).float()[places] * is_english[:, None]

    concepts = (shares[:, 0] * is_english).topk(_CONCEPTS).indices
    likeness, neighbours = _nearest(meanings, meanings[concepts])
    closeness = (likeness * _SHARPNESS).softmax(dim=1)
    asked = stars.sum(dim=1, keepdim=True) > 0
    opinions = torch.where(asked, (stars * 5).log(), 0)
    of_concepts = torch.cat([learnt, opinions], dim=1)[concepts]
    borrowed = functional.embedding_bag(
        neighbours, of_concepts, per_sample_weights=closeness, mode="sum"
    )
    borrowed[is_english, :_ENGLISH_SIZE] = learnt[is_english]

    leans, glosses, trust = _from_glossaries(spellings.tolist(), lexicon.shares[entries])
    senses, moved = torch.cat([meanings, borrowed], dim=1), _GLOSS_SHARE * trust[:, None]
    senses = senses.lerp(senses[glosses], moved)
    neighbours = torch.cat([neighbours, neighbours[glosses, :1]], dim=1)
    closeness = torch.cat([closeness * (1 - moved), moved], dim=1)

    continues = torch.tensor([len(each) > 1 and each[0] == "#" for each in spellings])
    commonness = ((shares.max(dim=1).values + 1e-7).log10() + 5.5) / 1.5
    facts = torch.stack([is_english, asked[:, 0], continues, commonness, 4 * likeness[:, 0] - 3], 1)
    features = torch.cat([senses, 2 * opinions, facts, 2 * leans], dim=1).bfloat16()
    features, neighbours, closeness = (
        functional.pad(part, (0, 0, 1, 0)) for part in (features, neighbours, closeness)
    )
    return features, neighbours, closeness


def _from_glossaries(
    spellings: Sequence[str], shares: NDArray[np.float32]
) -> tuple[Tensor, Tensor, Tensor]:
    """Each row's lean as four features, the row of its English word, and the trust in that.

    Languages that spell a word alike count by how often each uses it.
    """
    rows = {spelling: row for row, spelling in enumerate(spellings)}
    leans, trust = np.zeros((len(rows), 4), np.float32), np.zeros(len(rows), np.float32)
    glosses = np.zeros(len(rows), np.int64)
    for index, language in enumerate(LANGUAGES):
        used = [spellings[at] for at in np.flatnonzero(shares[:, index]).tolist()]
        for spelling, (gloss, sureness) in _glossed(language, used):
            row, lean = rows[spelling], gloss.lean
            weight = sureness * shares[row, index] / shares[row].sum()
            leans[row] += weight * np.array([1, lean, np.sign(lean), abs(lean) - 1])
            if language != "en" and gloss.english in rows and weight > trust[row]:
                trust[row], glosses[row] = weight, rows[gloss.english]
    return torch.from_numpy(leans), torch.from_numpy(glosses), torch.from_numpy(trust)


def _glossed(language: str, spellings: Sequence[str]) -> Iterator[tuple[str, tuple[Gloss, float]]]:
    """Those that are in the glossary, or differ from one that is only in their last letters."""
    listed = glossary(language)
    spelt = {s: gloss for s, gloss in zip(spell(list(listed)), listed.values(), strict=True) if s}
    stems = {stem: gloss for word, gloss in spelt.items() for stem in _stems(word, 2)}
    for spelling in spellings:
        if spelling in spelt:
            yield spelling, (spelt[spelling], 1)
        elif language != "en" and (found := [s for s in _stems(spelling, 3) if s in stems]):
            yield spelling, (stems[found[0]], _INFLECTED)


def _stems(word: str, most_dropped: int) -> list[str]:
    shortest = max(_SHORTEST_STEM, len(word) - most_dropped)
    return [word[:length] for length in range(len(word), shortest - 1, -1)]


def _nearest(meanings: Tensor, concepts: Tensor) -> tuple[Tensor, Tensor]:
    directions = functional.normalize(concepts).T
    found = [
        (part @ directions).topk(_NEIGHBOURS)
        for part in torch.split(functional.normalize(meanings), 512)
    ]
    return torch.cat([each.values for each in found]), torch.cat([each.indices for each in found])
