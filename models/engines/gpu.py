"""The tuned GPU engine: the network's weights, laid out for `gpu_kernel`."""

from typing import Any

import numpy as np
import torch
import triton
from numpy.typing import NDArray
from torch.nn import functional

from siftwell.models.engines.gpu_kernel import attend, run_layer
from siftwell.models.engines.reference import ReferenceEngine, turn_on
from siftwell.models.packing import Bucket
from siftwell.models.text.scanner import offsets_of
from siftwell.models.weights import Weights

TILE_ROWS = 16
# One stage: buffers for further ones would not fit in shared memory beside the weights.
LAUNCH = {"num_warps": 8, "num_stages": 1, "enable_fp_fusion": True}

_NARROWEST_PRODUCT = 16
_MOST_TOKENS = 2**21
# Several workers may share a card.
_SHARE_OF_FREE_MEMORY = 0.2


class GpuEngine:
    name = "gpu-triton"
    max_rows = 2**15
    row_multiple = TILE_ROWS
    runs_side_by_side = False

    @staticmethod
    def suits(weights: Weights) -> bool:
        return weights.is_attentive_lstm and weights.settings.units in (32, 64, 128)

    def __init__(self, weights: Weights, device: str) -> None:
        self._reference, self._device = (
            ReferenceEngine(weights, device, torch.get_num_threads()),
            torch.device(device),
        )
        self._units, self._ways = weights.settings.units, weights.ways
        self._layers = [self._layer(weights, layer) for layer in range(weights.settings.layers)]
        from_input, bias, _ = self._layers[0]
        vectors = torch.tensor(weights.embedding).to(device, torch.float32)
        self._table = torch.addmm(bias.float(), vectors, from_input.float()).half()
        head, self._head_bias = weights.head()
        readings = torch.from_numpy(np.concatenate([weights.attention[:, None], head], axis=1))
        readout = readings.view(-1, self._ways, self._units).transpose(0, 1)
        self._width = max(triton.next_power_of_2(readout.shape[1]), _NARROWEST_PRODUCT)
        by_feature = readout.transpose(1, 2).flatten(0, 1)
        padded = functional.pad(by_feature, (0, self._width - readout.shape[1]))
        self._readout = padded.to(device, torch.float16).contiguous()
        self.max_tokens = self._token_budget()

    def logits(self, bucket: Bucket) -> NDArray[np.float32]:
        with turn_on(self._device):
            return self._logits(bucket)

    def _logits(self, bucket: Bucket) -> NDArray[np.float32]:
        ids, lengths = self._upload(bucket.ids), self._upload(bucket.lengths)
        step_starts = self._upload(offsets_of(bucket.batch_sizes))
        rows, tiles = len(lengths), triton.cdiv(len(lengths), TILE_ROWS)
        questions, outputs = self._head_bias.shape
        pooled = self._empty(torch.float32, rows, self._width)
        # Triton launches on the current card, whichever one holds the tensors.
        with torch.cuda.device_of(pooled):  # type: ignore[no-untyped-call]
            out = self._table
            for layer, (from_input, bias, recurrent) in enumerate(self._layers):
                given = torch.addmm(bias, out, from_input) if layer else self._table
                out = self._empty(torch.float16, len(ids), self._ways * self._units)
                shape = (rows, self._ways, self._units, TILE_ROWS, layer == 0)
                run_layer[tiles, self._ways](
                    given, ids, recurrent, step_starts, lengths, out, *shape, **LAUNCH
                )
            sizes = (rows, 1 + outputs, out.shape[1], self._width, TILE_ROWS)
            attend[(tiles,)](out, self._readout, step_starts, lengths, pooled, *sizes, **LAUNCH)
        used = pooled[:, : questions * (1 + outputs)].cpu().numpy()
        logits: NDArray[np.float32] = used.reshape(rows, questions, -1)[..., 1:] + self._head_bias
        return logits

    def token_weights(self, bucket: Bucket) -> NDArray[np.float32]:
        return self._reference.token_weights(bucket)

    def _layer(self, weights: Weights, layer: int) -> list[torch.Tensor]:
        """Input weights [inputs, ways * 4 * units], their bias, and the kernel's `recurrent`."""
        by_way = (weights.direction(layer, way) for way in range(self._ways))
        from_input, from_state, bias = (
            torch.from_numpy(np.concatenate(part)) for part in zip(*by_way, strict=True)
        )
        recurrent = from_state.view(-1, self._units, self._units).transpose(1, 2)
        parts = (from_input.T, bias, recurrent)
        return [part.to(self._device, torch.float16).contiguous() for part in parts]

    def _token_budget(self) -> int:
        if self._device.type != "cuda":  # Triton's interpreter
            return _MOST_TOKENS
        token_bytes = 2 * self._ways * (4 + 1) * self._units  # float16 gates and states
        free, _ = torch.cuda.mem_get_info(self._device)
        return min(int(free * _SHARE_OF_FREE_MEMORY) // token_bytes, _MOST_TOKENS)

    def _upload(self, values: NDArray[Any]) -> torch.Tensor:
        host = torch.from_numpy(values)
        if self._device.type != "cuda":
            return host
        return host.pin_memory().to(self._device, non_blocking=True)

    def _empty(self, kind: torch.dtype, *shape: int) -> torch.Tensor:
        return torch.empty(shape, dtype=kind, device=self._device)
