"""On PYTHONPATH, this gives every Python process the stand-in scorer and pretended GPUs."""

import os
import sys
from types import SimpleNamespace


def make_scorer(*arguments):
    from tests.support.stand_ins.scorer import Scorer

    return Scorer(*arguments)


sys.modules["siftwell.models.scorer"] = SimpleNamespace(Scorer=make_scorer, __spec__=None)
sys.modules["siftwell.models.devices"] = SimpleNamespace(
    gpu_count=lambda: int(os.environ.get("STAND_IN_GPUS", "0")), core_count=lambda: 1, __spec__=None
)
