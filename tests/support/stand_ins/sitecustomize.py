"""On PYTHONPATH, this gives every Python process the stand-in scorer and pretended GPUs."""

import os
import sys
from functools import cache
from importlib import import_module
from types import SimpleNamespace

IS_REAL = bool(os.environ.get("STAND_IN_REAL"))


@cache
def real_scorer_class():
    del sys.modules["siftwell.models.scorer"]
    module = import_module("siftwell.models.scorer")
    real, module.Scorer = module.Scorer, make_scorer
    return real


def make_scorer(*arguments):
    from tests.support.stand_ins.scorer import Scorer

    return Scorer(*arguments, real=real_scorer_class()(*arguments) if IS_REAL else None)


sys.modules["siftwell.models.scorer"] = SimpleNamespace(Scorer=make_scorer, __spec__=None)
GPUS = int(os.environ.get("STAND_IN_GPUS", "0"))
if not IS_REAL:
    sys.modules["siftwell.models.devices"] = SimpleNamespace(
        gpu_faults=lambda: [None] * GPUS,
        gpu_count=lambda: GPUS,
        choose_device=lambda name: name or ("cuda" if GPUS else "cpu"),
        core_count=lambda: 1,
        keep_threads_within_quota=lambda: None,
        __spec__=None,
    )
