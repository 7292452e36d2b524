"""RoBERTa, tuned on short texts, to label sentences that have only their review's stars."""

import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PreTrainedModel,
    get_linear_schedule_with_warmup,
)

from siftwell.models.packing import plan_buckets

_PRETRAINED = "FacebookAI/roberta-base"
_FROZEN_LAYERS = 4
_MOST_TOKENS = 64
_HAS_BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))

Batch = tuple[NDArray[np.int64], dict[str, torch.Tensor]]


def tune(texts: Sequence[str], chances: Sequence[float], folder: Path) -> None:
    """One epoch, towards each text's chance of being positive."""
    torch.manual_seed(0)
    # Dropout does little in one epoch, and drawing it is slow on a CPU.
    model = AutoModelForSequenceClassification.from_pretrained(
        _PRETRAINED, num_labels=1, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0
    ).train()
    for frozen in (model.roberta.embeddings, model.roberta.encoder.layer[:_FROZEN_LAYERS]):
        frozen.requires_grad_(False)
    batches = _batches(texts, rows=32)
    random.Random(0).shuffle(batches)
    optimizer = torch.optim.AdamW(model.parameters(), 4e-5, fused=True)
    rates = get_linear_schedule_with_warmup(optimizer, len(batches) // 12, len(batches))
    targets = torch.tensor(chances, dtype=torch.float32)
    for rows, inputs in tqdm(batches, "Tuning the teacher"):
        logits = _logits(model, inputs)
        torch.nn.functional.binary_cross_entropy_with_logits(logits, targets[rows]).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        rates.step()
    model.save_pretrained(folder)


@torch.inference_mode()
def positive_chances(texts: Sequence[str], folder: Path) -> NDArray[np.float32]:
    precision = torch.bfloat16 if _HAS_BFLOAT16 else torch.float32
    model = AutoModelForSequenceClassification.from_pretrained(folder, dtype=precision)
    chances = np.empty(len(texts), np.float32)
    for rows, inputs in tqdm(_batches(texts, rows=128), "Labelling"):
        chances[rows] = _logits(model, inputs).sigmoid()
    return chances


def _logits(model: PreTrainedModel, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
    with torch.autocast("cpu", torch.bfloat16, enabled=_HAS_BFLOAT16):
        return model(**inputs).logits[:, 0].float()


def _batches(texts: Sequence[str], rows: int) -> list[Batch]:
    tokenizer = AutoTokenizer.from_pretrained(_PRETRAINED)
    ids = tokenizer(list(texts), truncation=True, max_length=_MOST_TOKENS)["input_ids"]
    return [
        (chosen, tokenizer.pad({"input_ids": [ids[row] for row in chosen]}, return_tensors="pt"))
        for chosen in plan_buckets(np.array([len(each) for each in ids]), 2048, rows)
    ]
