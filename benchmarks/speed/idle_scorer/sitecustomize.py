"""On PYTHONPATH, this gives every Python process a scorer that reads no text.

What is left is the service: reading the file, Redis, and the database.
"""

import sys
from types import SimpleNamespace


class IdleScorer:
    def __init__(self, bundle, *_place):
        import pyarrow as pa

        schema = bundle.result_schema
        sure = {name: 0.0 for name in schema.names if name.startswith("p_")}
        sure |= {"label": "negative", "p_negative": 1.0, "confidence": 1.0, "language": "en"}
        sure |= {"needs_review": False, "tokens": 100, "model": bundle.hash}
        doubt = {"p_negative": 0.5, "p_positive": 0.5, "confidence": 0.5}
        doubt |= {"needs_review": True, "review_reason": "low_confidence"}
        self._results = pa.Table.from_pylist([sure | doubt, *[sure] * 9], schema)

    def score(self, texts, threshold=None):
        """About one row in ten is doubtful, so that the review queue has its usual work."""
        import pyarrow as pa
        import pyarrow.compute as pc

        sizes = pc.binary_length(pa.array(texts) if isinstance(texts, list) else texts)
        return self._results.take(sizes.fill_null(0).to_numpy() % 10)

    def explain(self, texts):
        return [[] for _ in texts]


sys.modules["siftwell.models.scorer"] = SimpleNamespace(Scorer=IdleScorer, __spec__=None)
