"""Trains the language head, on reviews and on words drawn from general word lists."""

import random
import string
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
import torch
import wordfreq
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from recipes.data import LANGUAGES, Row
from recipes.words.lexicon import TOKENIZER
from siftwell.models.text import languages
from siftwell.models.text.tokenizer import tokenize

# Malay is left out: it is so near Indonesian that the model reads it as that.
_OTHERS = tuple(sorted(set(wordfreq.available_languages("small")) - {*LANGUAGES, "ms"}))
_UNLISTED = "unlisted"
_CLASSES = (*LANGUAGES, *_OTHERS, _UNLISTED)
_DRAWN_TEXTS = 14_000
_REVIEWS = 24_000
_VOWELS = "aeiou"
_CONSONANTS = "".join(sorted(set(string.ascii_lowercase) - set(_VOWELS)))
# Taken from the other languages' logits: far fewer reviews are in them than training shows.
_RARITY = 1.5


def train_language_head(
    reviews: Sequence[Row], others: Sequence[Row]
) -> dict[str, NDArray[np.float32]]:
    """Its weights, by their names in a bundle. `others` are in languages that it does not read."""
    draw = random.Random(0)
    pairs = [*_from_reviews(reviews, draw), *_from_word_lists(draw), *_made_up(draw)]
    pairs += [(_mashed_keys(draw), _UNLISTED) for _ in range(_DRAWN_TEXTS * 2)]
    pairs += [(_stretch(row.text, draw), row.language) for row in others for _ in range(12)]
    draw.shuffle(pairs)
    torch.manual_seed(0)
    table = nn.EmbeddingBag(languages.ROWS, languages.WIDTH, mode="sum", include_last_offset=True)
    nn.init.normal_(table.weight, std=0.01)
    output = nn.Linear(languages.WIDTH, len(_CLASSES))
    optimizer = torch.optim.AdamW([table.weight, *output.parameters()], 0.02, fused=True)
    batches = [_batch(pairs[first : first + 512]) for first in range(0, len(pairs), 512)] * 2
    rates = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(batches))
    for features, offsets, truth in batches:
        pooled = table(features, offsets) / offsets.diff().clamp(min=1).sqrt()[:, None]
        functional.cross_entropy(output(pooled), truth).backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        optimizer.zero_grad()
        rates.step()
    bias = output.bias.detach().numpy() - _RARITY * (np.arange(len(_CLASSES)) >= len(LANGUAGES))
    return {
        languages.TABLE: table.weight.detach().numpy(),
        languages.WEIGHT: output.weight.detach().numpy(),
        languages.BIAS: bias,
    }


def _batch(pairs: Sequence[tuple[str, str]]) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    tokens = tokenize([text for text, _ in pairs], TOKENIZER)
    features, offsets = languages.spelling_features(tokens)
    truth = [_CLASSES.index(code if code in _CLASSES else _UNLISTED) for _, code in pairs]
    return torch.tensor(features).long(), torch.tensor(offsets), torch.tensor(truth)


def _from_reviews(reviews: Sequence[Row], draw: random.Random) -> Iterator[tuple[str, str]]:
    for language in LANGUAGES:
        texts = [row.text for row in reviews if row.language == language]
        for text in draw.choices(texts, k=_REVIEWS * (6 if language == "en" else 1)):
            yield _stretch(text[:400], draw), language


def _stretch(text: str, draw: random.Random) -> str:
    words = text.split()
    length = min(_length(draw), len(words))
    first = draw.randint(0, len(words) - length)
    return " ".join(words[first : first + length])


def _length(draw: random.Random) -> int:
    return draw.choice((1, 2, 2, 3, 3, 4, 5, 6, 8, 12, 20))


def _drawn_texts(language: str, count: int, draw: random.Random) -> Iterator[str]:
    shares = wordfreq.get_frequency_dict(language, "small")
    # Flattened, since reviews hold more rare words than a sample this small would.
    words, weights = list(shares), list(accumulate(share**0.85 for share in shares.values()))
    for _ in range(count):
        yield " ".join(draw.choices(words, cum_weights=weights, k=_length(draw)))


def _from_word_lists(draw: random.Random) -> Iterator[tuple[str, str]]:
    traditional = _traditional_characters()
    for language in (*LANGUAGES, *_OTHERS):
        for text in _drawn_texts(language, _DRAWN_TEXTS, draw):
            yield text, language
            if language == "zh":
                yield text.translate(traditional), language


def _traditional_characters() -> dict[int, str]:
    """The word list of Chinese is in simplified characters only."""
    from wordfreq.chinese import SIMPLIFIED_MAP

    return {ord(simple): chr(code) for code, simple in sorted(SIMPLIFIED_MAP.items(), reverse=True)}


def _made_up(draw: random.Random) -> Iterator[tuple[str, str]]:
    """Stand-ins for the languages that no list covers: real ones with their letters exchanged."""
    for language in ("fi", "hu", "it", "id", "tr", "de", "fil", "lt", "es", "sh"):
        for text in _drawn_texts(language, 9_000, draw):
            exchanged = draw.sample(_VOWELS, 5) + draw.sample(_CONSONANTS, 21)
            if len(text) > 12:
                key = str.maketrans(_VOWELS + _CONSONANTS, "".join(exchanged))
                yield text.translate(key), _UNLISTED


def _mashed_keys(draw: random.Random) -> str:
    keys = draw.choice((string.ascii_lowercase, _CONSONANTS, "asdfghjkl", "qwertzuiop", "sdfxcvbn"))
    words = ("".join(draw.choices(keys, k=draw.randint(5, 12))) for _ in range(draw.randint(1, 3)))
    return " ".join(words)
