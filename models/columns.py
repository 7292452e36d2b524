"""A model's own result columns, from the probabilities of its classes."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from siftwell.models.manifest import Manifest, NetworkSettings, Task

ASPECT_SUMMARIES = ("negative", "neutral", "mixed", "positive")
THREE_WAY = ("negative", "neutral", "positive")
DECIMALS = 6


def labels_of(task: Task) -> tuple[str, ...]:
    return ASPECT_SUMMARIES if task.aspects else task.classes


def output_fields(manifest: Manifest) -> list[pa.Field]:
    """The columns between `label` and `confidence`."""
    task = manifest.task
    columns = model_columns(np.zeros((0, task.questions, len(task.classes))), manifest)
    fields = [
        pa.field(name, pa.string() if values.dtype == object else pa.float64())
        for name, values in columns.items()
        if name not in ("label", "confidence")
    ]
    return [*fields, pa.field("language", pa.string())] if manifest.languages else fields


def class_probabilities(
    logits: NDArray[np.float64], settings: NetworkSettings
) -> NDArray[np.float64]:
    """Logits [rows, questions, outputs] to [rows, questions, classes]."""
    if settings.head == "ordinal":
        above = (1 + np.tanh(logits / 2)) / 2  # the chances of more than k stars
        steps: NDArray[np.float64] = np.abs(np.diff(above, prepend=1, append=0))
        return steps
    odds: NDArray[np.float64] = np.exp(logits - logits.max(axis=-1, keepdims=True))
    odds /= odds.sum(axis=-1, keepdims=True)
    return odds


def model_columns(classes: NDArray[np.float64], manifest: Manifest) -> dict[str, NDArray[Any]]:
    """From probabilities [rows, questions, classes], the columns `label` to `confidence`."""
    task = manifest.task
    labels = labels_of(task)
    chances = (summarise_aspects(classes, task) if task.aspects else classes[:, 0]).round(DECIMALS)
    if len(labels) == 2:
        chosen = (chances[:, 1] > manifest.decision_threshold).astype(np.intp)
    else:
        chosen = chances.argmax(axis=1)
    if labels == THREE_WAY:
        is_positive = chances[:, 2] > manifest.decision_threshold * (chances[:, 0] + chances[:, 2])
        chosen = np.where(chosen == 1, 1, 2 * is_positive)
    columns: dict[str, NDArray[Any]] = {"label": np.array(labels, object)[chosen]}
    columns |= {f"p_{label}": chances[:, index] for index, label in enumerate(labels)}
    if manifest.network.head == "ordinal":
        expected = (classes[:, 0] * np.arange(1, len(labels) + 1)).sum(axis=1)
        columns["expected_stars"] = expected.round(DECIMALS)
    for aspect, polarity in zip(task.aspects, classes.swapaxes(0, 1), strict=False):
        columns[f"aspect_{aspect}"] = np.array(task.classes, object)[polarity.argmax(axis=1)]
        for index, name in enumerate(task.classes):
            columns[f"p_{aspect}_{name}"] = polarity[:, index].round(DECIMALS)
    return columns | {"confidence": chances.max(axis=1)}


def summarise_aspects(classes: NDArray[np.float64], task: Task) -> NDArray[np.float64]:
    """The chances of blame only, neither, both, and praise only, with aspects independent."""
    blame = classes[..., task.classes.index("negative")]
    praise = classes[..., task.classes.index("positive")]
    neither = (1 - blame - praise).prod(axis=1)
    blame_only = (1 - praise).prod(axis=1) - neither
    praise_only = (1 - blame).prod(axis=1) - neither
    both = 1 - neither - blame_only - praise_only
    return np.stack([blame_only, neither, both, praise_only], axis=1).clip(0, 1)
