"""The published transformer models that the default model is compared with, at their fastest."""

import warnings
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from siftwell.models.packing import plan_buckets

PEERS = {
    "DistilBERT": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "BERT": "nlptown/bert-base-multilingual-uncased-sentiment",
}
# Without the CPU's own instructions, bfloat16 is slower than float32.
FAST_FLOATS = "bfloat16" if torch.cpu.get_capabilities().get("avx512_bf16") else "float32"
PRECISIONS = (FAST_FLOATS, "int8")

_NEGATIVE = ("NEGATIVE", "1 star", "2 stars")
_POSITIVE = ("POSITIVE", "4 stars", "5 stars")
_BUCKET_TOKENS = 1024


@torch.inference_mode()
def positive_chances(
    repository: str, texts: Sequence[str], precision: str = FAST_FLOATS
) -> list[float]:
    """Each text's probability of being positive, given that it is not neutral.

    Texts are cut to the 512 pieces that these models read, and sorted into batches.
    """
    tokenizer, model = _loaded(repository, precision)
    ids = tokenizer(list(texts), truncation=True)["input_ids"]
    chances = np.empty((len(texts), model.config.num_labels))
    for rows in plan_buckets(np.array([len(row) for row in ids]), _BUCKET_TOKENS, _BUCKET_TOKENS):
        inputs = tokenizer.pad({"input_ids": [ids[row] for row in rows]}, return_tensors="pt")
        chances[rows] = model(**inputs).logits.float().softmax(dim=1).numpy()
    negative, positive = (
        chances[:, [at for at, name in model.config.id2label.items() if name in names]].sum(axis=1)
        for names in (_NEGATIVE, _POSITIVE)
    )
    return (positive / (negative + positive)).tolist()


@cache
def _loaded(repository: str, precision: str) -> tuple[AutoTokenizer, torch.nn.Module]:
    floats = "float32" if precision == "int8" else precision
    model = AutoModelForSequenceClassification.from_pretrained(repository, dtype=floats)
    if precision == "int8":
        with warnings.catch_warnings(action="ignore"):  # PyTorch is moving it to another package.
            model = torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear}, inplace=True)
    return AutoTokenizer.from_pretrained(repository), model
