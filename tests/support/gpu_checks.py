"""Checks of the Triton kernels, each for a process of its own: whether Triton compiles or
interprets is settled when it is imported."""

import json
import sys
from itertools import product

import numpy as np
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from siftwell.models.bundle import find_bundle, shipped_names
from siftwell.models.engines import gpu
from siftwell.models.engines.gpu_kernel import attend, run_layer
from siftwell.models.packing import pack
from siftwell.models.weights import read_weights
from tests.support.networks import random_network, random_sequences, weights_of

# By compute capability, the shared memory that a program may take.
CARDS = {75: 65_536, 80: 166_912, 86: 101_376, 89: 101_376, 90: 232_448, 120: 101_376}
_KINDS = {"ids": "*i32", "step_starts": "*i64", "lengths": "*i64", "pooled": "*fp32", "rows": "i32"}


def errors(device):
    """The largest error in a logit, for several shapes."""
    lengths = [14, 13, 13, *[6] * 14, 3, 2, 1]
    bucket = pack(random_sequences(lengths), np.arange(len(lengths)))
    shapes = ({"units": 128}, {"head": "aspects", "layers": 1}, {"bidirectional": False})
    networks = [random_network(**settings) for settings in shapes]
    engines = [gpu.GpuEngine(weights_of(network), device) for network in networks]
    return [
        float(np.abs(engine.logits(bucket) - network(bucket).numpy()).max())
        for engine, network in zip(engines, networks, strict=True)
    ]


def needs():
    """What the kernels of the shipped models and the widest take on each card, and may take."""
    models = [read_weights(find_bundle(name)) for name in shipped_names()]
    models.append(weights_of(random_network(units=128, layers=1)))
    found = {}
    for card, weights in product(map(gpu.Card._make, CARDS.items()), models):
        layers = range(weights.settings.layers)
        launches = [(run_layer, gpu.layer_constants(weights, at, card)) for at in layers]
        for kernel, constants in [*launches, (attend, gpu.attend_constants(weights))]:
            if (name := f"sm_{card.capability} {kernel.__name__} {constants}") not in found:
                compiled = _compile(kernel, constants, gpu.launch_options(weights), card.capability)
                found[name] = compiled.metadata.shared, card.shared_bytes
    return found


def _compile(kernel, constants, options, card):
    known = _KINDS | dict.fromkeys(constants, "constexpr")
    signature = {name: known.get(name, "*fp16") for name in kernel.arg_names}
    pointers = [at for at, kind in enumerate(signature.values()) if kind.startswith("*")]
    aligned = {(at,): [["tt.divisibility", 16]] for at in pointers}
    source = ASTSource(kernel, signature, constants, aligned)
    return triton.compile(source, GPUTarget("cuda", card, 32), options)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
