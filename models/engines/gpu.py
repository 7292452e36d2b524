"""The tuned GPU engine: the network's weights, laid out for `gpu_kernel`."""

import math
from typing import NamedTuple

import numpy as np
import torch
import triton
from torch.nn import functional

from siftwell.models.engines.card import turn_on, upload
from siftwell.models.engines.cudnn import CudnnEngine
from siftwell.models.engines.gpu_kernel import attend, run_layer
from siftwell.models.packing import Bucket
from siftwell.models.text.scanner import offsets_of
from siftwell.models.weights import Floats, Weights

# The least that a product on tensor cores takes, of rows and of the readout's columns.
TILE = 16

_MOST_TOKENS = 2**21
# Several workers may share a card.
_SHARE_OF_FREE_MEMORY = 0.1


class Card(NamedTuple):
    capability: int  # 75 for a T4, 90 for an H100
    shared_bytes: int  # the on-chip memory that one program may take


def launch_options(weights: Weights) -> dict[str, int]:
    """One stage: buffers for further ones would not fit in shared memory beside the weights."""
    return {"num_warps": max(weights.settings.units // 16, 4), "num_stages": 1}


def layer_constants(weights: Weights, layer: int, card: Card) -> dict[str, int]:
    """For `run_layer`. Gates whose weights do not fit on chip pass through one more slot."""
    units = weights.settings.units
    # Triton uses no tensor cores before Ampere, and then holds its operands in float32.
    row_bytes = units * (2 if card.capability >= 80 else 4)
    slots = (card.shared_bytes - TILE * row_bytes) // (units * row_bytes)
    kept = 4 if slots >= 4 else max(slots - 1, 0)
    return {"ways": weights.ways, "units": units, "tile": TILE, "kept": kept, "is_first": not layer}


def attend_constants(weights: Weights) -> dict[str, int]:
    questions, outputs = weights.logit_shape
    return {
        "per_question": 1 + outputs,
        "features": weights.ways * weights.settings.units,
        "width": TILE * math.ceil(questions * (1 + outputs) / TILE),
        "tile": TILE,
    }


class GpuEngine:
    name = "gpu-triton"
    max_rows = 2**15
    row_multiple = TILE
    runs_side_by_side = True

    @staticmethod
    def suits(weights: Weights) -> bool:
        return weights.is_attentive_lstm and weights.settings.units in (32, 64, 128)

    def __init__(self, weights: Weights, device: str) -> None:
        self._weights, self._device = weights, torch.device(device)
        self._explainer = CudnnEngine(weights, device)
        self._layers = [self._layer(layer) for layer in range(weights.settings.layers)]
        from_input, _, bias = self._both_ways(0)
        vectors = torch.tensor(weights.embedding).to(device, torch.float32)
        self._table = torch.addmm(bias.to(device), vectors, from_input.T.to(device)).half()
        head, self._head_bias = weights.head()
        readings = np.concatenate([weights.attention[:, None], head], axis=1)
        readout = torch.from_numpy(readings).flatten(0, 1).T
        padded = functional.pad(readout, (0, attend_constants(weights)["width"] - readout.shape[1]))
        self._readout = padded.to(device, torch.float16).contiguous()
        self._card, self.max_tokens = _limits(weights, self._table.device)

    def logits(self, bucket: Bucket) -> Floats:
        questions, outputs = self._head_bias.shape
        # Triton launches on the current card, whichever one holds the tensors.
        with turn_on(self._device), torch.cuda.device_of(self._table):  # type: ignore[no-untyped-call]
            pooled = self._pooled(bucket)[:, : questions * (1 + outputs)].cpu().numpy()
        logits: Floats = pooled.reshape(len(pooled), questions, -1)[..., 1:] + self._head_bias
        return logits

    def token_weights(self, bucket: Bucket) -> Floats:
        return self._explainer.token_weights(bucket)

    def _pooled(self, bucket: Bucket) -> torch.Tensor:
        weights, options = self._weights, launch_options(self._weights)
        packed = bucket.ids, offsets_of(bucket.batch_sizes), bucket.lengths
        ids, step_starts, lengths = (upload(part, self._device) for part in packed)
        rows, tiles = len(lengths), triton.cdiv(len(lengths), TILE)
        states = self._table
        for layer, (from_input, bias, recurrent) in enumerate(self._layers):
            given = torch.addmm(bias, states, from_input) if layer else self._table
            states = given.new_empty(len(ids), weights.ways * weights.settings.units)
            constants = layer_constants(weights, layer, self._card)
            run_layer[tiles, weights.ways](
                given, ids, recurrent, step_starts, lengths, states, rows, **constants, **options
            )
        constants = attend_constants(weights)
        pooled = states.new_empty(rows, constants["width"], dtype=torch.float32)
        attend[tiles, constants["width"] // TILE](
            states, self._readout, step_starts, lengths, pooled, rows, **constants, **options
        )
        return pooled

    def _both_ways(self, layer: int) -> list[torch.Tensor]:
        by_way = (self._weights.direction(layer, way) for way in range(self._weights.ways))
        return [torch.from_numpy(np.concatenate(part)) for part in zip(*by_way, strict=True)]

    def _layer(self, layer: int) -> list[torch.Tensor]:
        """Input weights [inputs, ways * 4 * units], their bias, and the kernel's `recurrent`."""
        from_input, from_state, bias = self._both_ways(layer)
        units = self._weights.settings.units
        parts = from_input.T, bias, from_state.view(-1, units, units).transpose(1, 2)
        return [part.to(self._device, torch.float16).contiguous() for part in parts]


def _limits(weights: Weights, device: torch.device) -> tuple[Card, int]:
    """The card, and the tokens that a bucket may hold."""
    if (
        device.type != "cuda"
    ):  # Triton's interpreter stands in for a card that keeps only some gates.
        return Card(86, 101_376), _MOST_TOKENS
    # In float16: a token's states and, above the first layer, its gates and the states below.
    token_bytes = (
        2 * weights.ways * weights.settings.units * (6 if weights.settings.layers > 1 else 1)
    )
    free, _ = torch.cuda.mem_get_info(device)
    major, minor = torch.cuda.get_device_capability(device)
    facts = triton.runtime.driver.active.utils.get_device_properties(device.index)
    card = Card(10 * major + minor, facts["max_shared_mem"])
    return card, min(int(free * _SHARE_OF_FREE_MEMORY) // token_bytes, _MOST_TOKENS)
