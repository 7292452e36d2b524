"""The two published transformers that teach the default model. Only a rebuild needs them."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

BERT = "nlptown/bert-base-multilingual-uncased-sentiment"
BERT_LANGUAGES = ("en", "de", "fr", "es", "it", "nl")
MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_BATCH_TOKENS = 1536
_PRECISION = torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


def star_chances(texts: Sequence[str]) -> NDArray[np.float32]:
    """[texts, 5] BERT's probabilities of one to five stars."""
    return _run(BERT, texts, lambda output: output.logits.float().softmax(dim=1))


def meanings(texts: Sequence[str]) -> NDArray[np.float32]:
    """[texts, 384] MiniLM's vectors, which are aligned across languages."""
    return _run(MINILM, texts, lambda output: output.last_hidden_state.float().mean(dim=1))


@cache
def _load(name: str) -> tuple[Any, Any]:
    kind = AutoModelForSequenceClassification if name == BERT else AutoModel
    return AutoTokenizer.from_pretrained(name), kind.from_pretrained(name, dtype=_PRECISION).eval()


@torch.inference_mode()
def _run(
    name: str, texts: Sequence[str], read: Callable[[Any], torch.Tensor]
) -> NDArray[np.float32]:
    """Each batch holds texts of one length, so nothing is spent on padding."""
    tokenizer, model = _load(name)
    ids = tokenizer(list(texts), truncation=True, max_length=512)["input_ids"]
    lengths = np.array([len(row) for row in ids])
    order, parts = [], []
    for length in np.unique(lengths):
        alike = np.flatnonzero(lengths == length)
        for rows in np.array_split(alike, 1 + (len(alike) - 1) * length // _BATCH_TOKENS):
            order.append(rows)
            parts.append(read(model(torch.tensor([ids[row] for row in rows]))).numpy())
    return np.concatenate(parts)[np.argsort(np.concatenate(order))]
