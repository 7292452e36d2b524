"""On PYTHONPATH, this gives every Python process the stand-in scorer and pretended GPUs."""

import os
import sys
from types import SimpleNamespace


def make_scorer(*arguments):
    from tests.support.stand_ins.scorer import Scorer

    return Scorer(*arguments)


sys.modules["siftwell.models.scorer"] = SimpleNamespace(Scorer=make_scorer, __spec__=None)
GPUS = int(os.environ.get("STAND_IN_GPUS", "0"))
sys.modules["siftwell.models.devices"] = SimpleNamespace(
    gpu_faults=lambda: [None] * GPUS,
    gpu_count=lambda: GPUS,
    choose_device=lambda name: name or ("cuda" if GPUS else "cpu"),
    core_count=lambda: 1,
    __spec__=None,
)
