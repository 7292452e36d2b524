"""A network's weights as NumPy arrays, which is all that an engine needs of a bundle."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError
from safetensors import SafetensorError

from siftwell.models.bundle import VOCABULARY, WEIGHTS, Bundle, damaged
from siftwell.models.manifest import NetworkSettings, Task
from siftwell.models.text import languages

Floats = NDArray[np.float32]

_GATES = {"lstm": 4, "gru": 3, "rnn": 1}
_PARTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


def logit_shape(settings: NetworkSettings, task: Task) -> tuple[int, int]:
    """The questions that a network answers, and its outputs for each."""
    return task.questions, len(task.classes) - (settings.head == "ordinal")


@dataclass(frozen=True)
class Weights:
    settings: NetworkSettings
    task: Task
    arrays: Mapping[str, NDArray[np.floating]]  # under PyTorch's names, and the language head's

    @property
    def logit_shape(self) -> tuple[int, int]:
        return logit_shape(self.settings, self.task)

    @property
    def ways(self) -> int:
        return 1 + self.settings.bidirectional

    @property
    def is_attentive_lstm(self) -> bool:
        return self.settings.cell == "lstm" and self.settings.pooling == "attention"

    @property
    def embedding(self) -> NDArray[np.floating]:
        """[words, width], as stored: it is too large to widen all at once."""
        return self.arrays["embedding.weight"]

    @property
    def attention(self) -> Floats:
        """[questions, ways * units]"""
        return self._floats("attention.weight")

    def direction(self, layer: int, way: int) -> tuple[Floats, Floats, Floats]:
        """An LSTM's weights from its input and from its state, each [gates, width], and its bias.

        Gates are in PyTorch's order: input, forget, cell, output.
        """
        from_input, from_state, *biases = map(self._floats, _direction_names(layer, way))
        return from_input, from_state, biases[0] + biases[1]

    def head(self) -> tuple[Floats, Floats]:
        """A weight [questions, outputs, ways * units] and a bias [questions, outputs]."""
        weight, bias = self._floats("head.weight"), self._floats("head.bias")
        if self.settings.head == "ordinal":
            thresholds = np.pad(np.logaddexp(0, self._floats("gaps")).cumsum(), (1, 0))
            weight, bias = weight.repeat(len(thresholds), 0), bias + thresholds.mean() - thresholds
        return weight.reshape(*self.logit_shape, -1), bias.reshape(self.logit_shape)

    def _floats(self, name: str) -> Floats:
        return self.arrays[name].astype(np.float32)


def read_weights(bundle: Bundle) -> Weights:
    """The bundle's weights, checked against its vocabulary and settings."""
    try:
        words, arrays = len(bundle.words()) + 1, bundle.weights()
    except (ValidationError, SafetensorError) as error:
        raise damaged(f"{VOCABULARY} or {WEIGHTS} cannot be parsed") from error
    if not all(np.isfinite(values).all() for values in arrays.values()):
        raise damaged(f"{WEIGHTS} holds values that are not numbers")
    settings, task = bundle.manifest.network, bundle.manifest.task
    expected = _shapes(settings, task, words)
    if bundle.manifest.languages:
        expected |= languages.shapes(arrays)
    if {name: values.shape for name, values in arrays.items()} != expected:
        raise damaged(f"{WEIGHTS} does not match its vocabulary or network settings")
    return Weights(settings, task, arrays)


def _direction_names(layer: int, way: int) -> list[str]:
    return [f"recurrent.{part}_l{layer}{'_reverse' * way}" for part in _PARTS]


def _shapes(settings: NetworkSettings, task: Task, words: int) -> dict[str, tuple[int, ...]]:
    ways, gates = 1 + settings.bidirectional, _GATES[settings.cell] * settings.units
    width = ways * settings.units
    questions, outputs = logit_shape(settings, task)
    shapes: dict[str, tuple[int, ...]] = {"embedding.weight": (words, settings.embedding)}
    for layer in range(settings.layers):
        inputs = width if layer else settings.embedding
        parts = (gates, inputs), (gates, settings.units), (gates,), (gates,)
        for way in range(ways):
            shapes.update(zip(_direction_names(layer, way), parts, strict=True))
    if settings.pooling == "attention":
        shapes["attention.weight"] = (questions, width)
    if settings.head == "ordinal":
        return shapes | {"head.weight": (1, width), "head.bias": (1,), "gaps": (outputs - 1,)}
    return shapes | {
        "head.weight": (questions * outputs, width),
        "head.bias": (questions * outputs,),
    }
