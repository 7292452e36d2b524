"""What the student is told of each row of the embedding, before it has read any review."""

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from torch import Tensor
from torch.nn import functional

from recipes.lexicon import Lexicon
from siftwell.models.bundle import Bundle

_CONCEPTS = 16_000
_NEIGHBOURS = 4
_SHARPNESS = 20
_ENGLISH_SIZE = 48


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
    continues = torch.tensor([len(each) > 1 and each[0] == "#" for each in spellings])
    commonness = ((shares.max(dim=1).values + 1e-7).log10() + 5.5) / 1.5
    facts = torch.stack([is_english, asked[:, 0], continues, commonness, 4 * likeness[:, 0] - 3], 1)
    features = torch.cat([meanings, borrowed, 2 * opinions, facts], dim=1).bfloat16()
    features, neighbours, closeness = (
        functional.pad(part, (0, 0, 1, 0)) for part in (features, neighbours, closeness)
    )
    return features, neighbours, closeness


def _nearest(meanings: Tensor, concepts: Tensor) -> tuple[Tensor, Tensor]:
    directions = functional.normalize(concepts).T
    found = [
        (part @ directions).topk(_NEIGHBOURS)
        for part in torch.split(functional.normalize(meanings), 512)
    ]
    return torch.cat([each.values for each in found]), torch.cat([each.indices for each in found])
