"""On PYTHONPATH, this gives every Python process an engine that computes nothing.

Tokenizing, packing and calibration stay real, as they would in front of a GPU.
"""

import sys
from types import SimpleNamespace


class IdleEngine:
    name = "idle"
    max_tokens = 262_144
    max_rows = 4096
    row_multiple = 1
    runs_side_by_side = True

    def __init__(self, weights, *_place):
        self._shape = weights.logit_shape

    def logits(self, bucket):
        """About one row in ten is doubtful, so that the review queue has its usual work."""
        import numpy as np

        logits = np.zeros((len(bucket.lengths), *self._shape), np.float32)
        logits[bucket.lengths % 10 > 0, :, 0] = 20
        return logits


sys.modules["siftwell.models.engines.selection"] = SimpleNamespace(
    choose_engine=IdleEngine, __spec__=None
)
