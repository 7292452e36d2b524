"""Any network on a GPU, by cuDNN's fastest path: float16, padded, and a direction at a time.

Packed input never gets cuDNN's persistent kernels.
"""

import torch
from torch import Tensor, nn

from siftwell.models.engines.card import turn_on, upload
from siftwell.models.network import CUDNN_STEPS, build_network
from siftwell.models.packing import Bucket
from siftwell.models.weights import Floats, Weights


class CudnnEngine:
    name = "gpu-cudnn"
    max_tokens = 2**19
    max_rows = 2**13
    row_multiple = 1
    runs_side_by_side = True

    def __init__(self, weights: Weights, device: str) -> None:
        self._network, self._device = build_network(weights).to(device), torch.device(device)
        self._network.embedding.half()
        self._layers = [
            [self._direction(f"l{layer}{way}") for way in self._network.ways]
            for layer in range(weights.settings.layers)
        ]

    def logits(self, bucket: Bucket) -> Floats:
        with turn_on(self._device):
            return self._network.pool(self._states(bucket), bucket).cpu().numpy()

    def token_weights(self, bucket: Bucket) -> Floats:
        with turn_on(self._device):
            shares = self._network.pooling_weights(self._states(bucket), bucket)
            return shares.mean(dim=2).T.cpu().numpy()

    def _direction(self, name: str) -> nn.RNNBase:
        given = self._network.direction_weights(name)
        with torch.random.fork_rng(devices=[]):
            kind: type[nn.RNN] = type(self._network.recurrent)  # type: ignore[assignment]
            module = kind(given[0].shape[1], self._network.settings.units)
        module.load_state_dict(dict(zip(module.state_dict(), given, strict=True)))
        return module.to(self._device, torch.float16).eval().requires_grad_(False)

    def _states(self, bucket: Bucket) -> Tensor:
        """[steps, rows, ways * units] of the top layer, in float32."""
        ids, lengths = upload(bucket.ids, self._device), upload(bucket.lengths, self._device)
        steps = torch.arange(len(bucket.batch_sizes), device=self._device).unsqueeze(1)
        rows, live = torch.arange(len(lengths), device=self._device), steps < lengths
        # Flips each row within its length, so that padding stays behind it in both directions.
        flip = torch.where(live, lengths - 1 - steps, steps), rows
        padded = torch.zeros_like(live, dtype=torch.int32).masked_scatter_(live, ids)
        states: Tensor = self._network.embedding(padded)
        for forward, *backward in self._layers:
            reversed_ways = [_run(module, states[flip])[flip] for module in backward]
            states = torch.cat([_run(forward, states), *reversed_ways], dim=2)
        return states.float()


def _run(module: nn.RNNBase, inputs: Tensor) -> Tensor:
    stretches, carried = [], None
    for stretch in inputs.split(CUDNN_STEPS):  # type: ignore[no-untyped-call]
        states, carried = module(stretch, carried)
        stretches.append(states)
    return torch.cat(stretches) if len(stretches) > 1 else stretches[0]
