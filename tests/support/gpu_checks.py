"""Checks of the Triton kernels, each for a process of its own: whether Triton compiles or
interprets is settled when it is imported."""

import json
import sys

import numpy as np
import triton
from triton.backends.compiler import GPUTarget

from siftwell.models.engines.gpu import LAUNCH, TILE_ROWS, GpuEngine
from siftwell.models.engines.gpu_kernel import attend, run_layer
from siftwell.models.packing import pack
from tests.support.networks import random_network, random_sequences, weights_of


def errors(device):
    """The largest error in a logit, for the default shape and two others."""
    lengths = [14, 13, 13, *[6] * 14, 3, 2, 1]
    bucket = pack(random_sequences(lengths), np.arange(len(lengths)))
    shapes = ({"units": 128}, {"head": "aspects", "layers": 1}, {"bidirectional": False})
    networks = [random_network(**settings) for settings in shapes]
    engines = [GpuEngine(weights_of(network), device) for network in networks]
    return [
        float(np.abs(engine.logits(bucket) - network(bucket).numpy()).max())
        for engine, network in zip(engines, networks, strict=True)
    ]


def shared_bytes(capability):
    """What each kernel of the default network needs."""
    layer = {"ways": 2, "units": 128, "tile": TILE_ROWS}
    pointers = {"ids": "*i32", "step_starts": "*i64", "lengths": "*i64", "rows": "i32"}
    needs = []
    for kernel, constants in (
        (run_layer, layer | {"is_first": True}),
        (run_layer, layer | {"is_first": False}),
        (attend, {"per_question": 3, "features": 256, "width": 16, "tile": TILE_ROWS}),
    ):
        known = pointers | {"pooled": "*fp32"} | dict.fromkeys(constants, "constexpr")
        signature = {name: known.get(name, "*fp16") for name in kernel.arg_names}
        aligned = {
            (at,): [["tt.divisibility", 16]]
            for at, kind in enumerate(signature.values())
            if kind.startswith("*")
        }
        source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
        compiled = triton.compile(source, GPUTarget("cuda", int(capability), 32), LAUNCH)
        needs.append(compiled.metadata.shared)
    return needs


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](sys.argv[2])))
