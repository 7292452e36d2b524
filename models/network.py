"""The one network: embedding, recurrent layers, pooling, and a linear head."""

from contextlib import nullcontext

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from siftwell.models.bundle import Bundle
from siftwell.models.manifest import NetworkSettings, Task
from siftwell.models.packing import Bucket
from siftwell.models.weights import Weights, logit_shape, read_weights

# The longest sequence that cuDNN takes, which a permitted review can exceed.
CUDNN_STEPS = 65_535

_MODULES = {"lstm": nn.LSTM, "gru": nn.GRU, "rnn": nn.RNN}
_OPERATORS = {"lstm": "lstm", "gru": "gru", "rnn": "rnn_tanh"}
# About where the thresholds between stars end up. Short runs cannot move them far.
_USUAL_GAP = 1.3
_HAS_BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class Network(nn.Module):
    """Maps a bucket to logits [rows, questions, outputs]. Each aspect is a question."""

    def __init__(self, settings: NetworkSettings, task: Task, words: int, dropout: float = 0):
        super().__init__()
        self.settings = settings
        self.questions = task.questions
        self.logit_shape = logit_shape(settings, task)
        self.ways = ("", "_reverse")[: 1 + settings.bidirectional]
        self.dropout = dropout
        self.embedding = nn.Embedding(words, settings.embedding)
        self.recurrent: nn.RNNBase = _MODULES[settings.cell](
            settings.embedding,
            settings.units,
            settings.layers,
            bidirectional=settings.bidirectional,
            dropout=dropout if settings.layers > 1 else 0,
        )
        width = settings.units * len(self.ways)
        if settings.pooling == "attention":
            self.attention = nn.Linear(width, task.questions, bias=False)
        if settings.head == "ordinal":
            self.head = nn.Linear(width, 1)
            self.gaps = nn.Parameter(torch.full([len(task.classes) - 2], _USUAL_GAP))
        else:
            self.head = nn.Linear(width, task.questions * self.logit_shape[1])

    def forward(self, bucket: Bucket) -> Tensor:
        """By PyTorch's recurrent module on a packed sequence: the reference for every engine."""
        return self.pool(self._packed_states(bucket), bucket)

    def forward_fast(self, bucket: Bucket, shift: Tensor | float = 0) -> Tensor:
        """The same function for training, with `shift` [tokens, embedding] added to the words.

        On a CPU, only padded input gets the fused kernels.
        """
        if self.head.weight.is_cuda:
            return self.pool(self._packed_states(bucket, shift), bucket)
        with torch.autocast("cpu", torch.bfloat16, enabled=_HAS_BFLOAT16):
            states = self._padded_states(bucket, shift)
        return self.pool(states.float(), bucket)

    @torch.inference_mode()
    def token_weights(self, bucket: Bucket) -> NDArray[np.float32]:
        """[rows, steps] how much of the pooled vector each token gives."""
        states = self._packed_states(bucket)
        return self.pooling_weights(states, bucket).mean(dim=2).T.cpu().numpy()

    def head_weights(self) -> tuple[Tensor, Tensor]:
        """The head as a weight [questions, outputs, width] and a bias [questions, outputs]."""
        weight: Tensor = self.head.weight
        bias: Tensor = self.head.bias
        if self.settings.head == "ordinal":
            # One score against thresholds that cannot cross: the logits of "more than k stars".
            thresholds = functional.pad(functional.softplus(self.gaps).cumsum(0), (1, 0))
            weight, bias = weight.expand(len(thresholds), -1), bias + thresholds.mean() - thresholds
        return weight.reshape(self.questions, -1, weight.shape[1]), bias.view(self.questions, -1)

    def direction_weights(self, name: str) -> list[Tensor]:
        """Input weight, state weight and their biases, of a direction such as `l0_reverse`."""
        parts = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        return [getattr(self.recurrent, f"{part}_{name}") for part in parts]

    def _embed(self, bucket: Bucket, shift: Tensor | float) -> PackedSequence:
        vectors = self.embedding(torch.from_numpy(bucket.ids).to(self.head.weight.device))
        vectors = functional.dropout(vectors + shift, self.dropout, self.training)
        return PackedSequence(vectors, torch.from_numpy(bucket.batch_sizes))

    def _packed_states(self, bucket: Bucket, shift: Tensor | float = 0) -> Tensor:
        is_too_long = len(bucket.batch_sizes) > CUDNN_STEPS
        with torch.backends.cudnn.flags(enabled=False) if is_too_long else nullcontext():
            return pad_packed_sequence(self.recurrent(self._embed(bucket, shift))[0])[0]

    def _padded_states(self, bucket: Bucket, shift: Tensor | float) -> Tensor:
        inputs, lengths = pad_packed_sequence(self._embed(bucket, shift))
        steps = torch.arange(len(inputs)).unsqueeze(1)
        # Flips each row within its length, so that padding stays behind it in both directions.
        flipped = torch.where(steps < lengths, lengths - 1 - steps, steps)
        flip = (flipped * len(lengths) + torch.arange(len(lengths))).flatten()

        def reverse(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, flip).view_as(values)

        for layer in range(self.settings.layers):
            if layer:
                inputs = self._drop(inputs)
            states = [self._run(inputs, f"l{layer}")]
            if self.settings.bidirectional:
                states.append(reverse(self._run(reverse(inputs), f"l{layer}_reverse")))
            inputs = torch.cat(states, dim=2)
        return inputs

    def _run(self, inputs: Tensor, direction: str) -> Tensor:
        start = inputs.new_zeros(1, inputs.shape[1], self.settings.units)
        states: Tensor = getattr(torch, _OPERATORS[self.settings.cell])(
            inputs,
            (start, start) if self.settings.cell == "lstm" else start,
            self.direction_weights(direction),
            has_biases=True,
            num_layers=1,
            dropout=0.0,
            train=self.training,
            bidirectional=False,
            batch_first=False,
        )[0]
        return states

    def _drop(self, values: Tensor) -> Tensor:
        """Dropout with one mask for all of a row's steps, which is also far cheaper to draw."""
        if not self.training:
            return values
        return values * functional.dropout(torch.ones_like(values[0]), self.dropout)

    def pool(self, states: Tensor, bucket: Bucket) -> Tensor:
        """Logits from the top layer's padded states [steps, rows, width]."""
        weights = self.pooling_weights(states, bucket)
        if self.settings.pooling == "attention":
            pooled = torch.einsum("trq,trw->rqw", weights, states)
        else:
            pooled = (weights * states).sum(dim=0).unsqueeze(1).expand(-1, self.questions, -1)
        weight, bias = self.head_weights()
        pooled = functional.dropout(pooled, self.dropout, self.training)
        return torch.einsum("rqw,qow->rqo", pooled, weight) + bias

    def pooling_weights(self, states: Tensor, bucket: Bucket) -> Tensor:
        """Shares that sum to 1 over the steps: per question for attention, else per feature."""
        steps = torch.arange(len(states), device=states.device).view(-1, 1, 1)
        lengths = torch.from_numpy(bucket.lengths).to(states.device).view(1, -1, 1)
        if self.settings.pooling == "attention":
            scores: Tensor = self.attention(states)
            return scores.masked_fill(steps >= lengths, -torch.inf).softmax(dim=0)
        if self.settings.pooling == "max":
            chosen = states.masked_fill(steps >= lengths, -torch.inf).argmax(dim=0)
        else:
            # The backward direction ends on the first token.
            is_forward = torch.arange(states.shape[2], device=states.device) < self.settings.units
            chosen = (lengths - 1) * is_forward
        return (steps == chosen).to(states.dtype)


def log_probabilities(logits: Tensor, settings: NetworkSettings) -> Tensor:
    """The log of `columns.class_probabilities`, with gradients."""
    if settings.head != "ordinal":
        return logits.log_softmax(dim=-1)
    # P(k) = P(above k - 1) - P(above k), factored so that it never cancels or goes negative.
    above = functional.pad(functional.logsigmoid(logits), (1, 0))
    below = functional.pad(functional.logsigmoid(-logits), (0, 1))
    gaps = (-logits.diff(dim=-1)).clamp(min=1e-6)
    return above + below + functional.pad((-(-gaps).expm1()).log(), (1, 1))


def load_network(bundle: Bundle) -> Network:
    return build_network(read_weights(bundle))


def build_network(weights: Weights) -> Network:
    # Building a network draws random weights, which must not disturb the caller's own seed.
    with torch.random.fork_rng(devices=[]):
        network = Network(weights.settings, weights.task, len(weights.embedding))
    network.load_state_dict({n: torch.tensor(weights.arrays[n]) for n in network.state_dict()})
    return network.eval().requires_grad_(False)
