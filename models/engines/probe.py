"""Checks a tuned engine against the LSTM's equations, written out in NumPy."""

from collections.abc import Callable

import numpy as np

from siftwell.models.columns import class_probabilities
from siftwell.models.packing import Bucket, pack
from siftwell.models.text.scanner import offsets_of
from siftwell.models.text.vocabulary import Sequences
from siftwell.models.weights import Floats, Weights

# Two whole tiles of the widest engine, and part of a third.
_LENGTHS = np.array([40, 33, 24, 17, 16, 12, 9, 9, *np.repeat([7, 5, 3, 2, 1], 6), 1])
_MOST_ERROR = 0.05
_MOST_MEAN_ERROR = 0.01


def disagreement(logits_of: Callable[[Bucket], Floats], weights: Weights) -> str | None:
    """How the engine's probabilities differ from the right ones, if by more than rounding."""
    # Ids fall off with their rank as words do in real text.
    ranks = len(weights.embedding) ** np.random.default_rng(0).random(_LENGTHS.sum())
    sequences = Sequences(ranks.astype(np.int32) - 1, offsets_of(_LENGTHS))
    bucket = pack(sequences, np.arange(len(_LENGTHS)))
    ours, right = (
        class_probabilities(logits.astype(np.float64), weights.settings)
        for logits in (logits_of(bucket), plain_logits(weights, bucket))
    )
    errors = np.abs(ours - right)
    if errors.max() <= _MOST_ERROR and errors.mean() <= _MOST_MEAN_ERROR:
        return None
    return f"it is up to {errors.max():.3f} off the reference"


def plain_logits(weights: Weights, bucket: Bucket) -> Floats:
    """[rows, questions, outputs] of an LSTM with attention, in float32."""
    live = np.arange(len(bucket.batch_sizes))[:, None] < bucket.lengths
    states = np.zeros((*live.shape, weights.settings.embedding), np.float32)
    states[live] = weights.embedding[bucket.ids]
    for layer in range(weights.settings.layers):
        by_way = [_run(weights, layer, way, states, bucket) for way in range(weights.ways)]
        states = np.concatenate(by_way, axis=2)
    scores = np.where(live[..., None], states @ weights.attention.T, -np.inf)
    shares = np.exp(scores - scores.max(axis=0))
    pooled = np.einsum("trq,trw->rqw", shares / shares.sum(axis=0), states)
    weight, bias = weights.head()
    logits: Floats = np.einsum("rqw,qow->rqo", pooled, weight) + bias
    return logits


def _run(weights: Weights, layer: int, way: int, inputs: Floats, bucket: Bucket) -> Floats:
    from_input, from_state, bias = weights.direction(layer, way)
    states = np.zeros((*inputs.shape[:2], weights.settings.units), np.float32)
    state, cells = np.zeros_like(states[0]), np.zeros_like(states[0])
    for step, rows in list(enumerate(bucket.batch_sizes))[:: -1 if way else 1]:
        gates = inputs[step, :rows] @ from_input.T + state[:rows] @ from_state.T + bias
        i, f, g, o = np.split(gates, 4, axis=1)
        cells[:rows] = _sigmoid(f) * cells[:rows] + _sigmoid(i) * np.tanh(g)
        states[step, :rows] = state[:rows] = _sigmoid(o) * np.tanh(cells[:rows])
    return states


def _sigmoid(x: Floats) -> Floats:
    chances: Floats = (1 + np.tanh(x / 2)) / 2
    return chances
