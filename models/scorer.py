"""Texts in, result columns out."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from siftwell.errors import DeviceError
from siftwell.models.bundle import Bundle
from siftwell.models.columns import class_probabilities, model_columns
from siftwell.models.devices import choose_device, core_count
from siftwell.models.engines.selection import choose_engine
from siftwell.models.manifest import Manifest
from siftwell.models.packing import pack, plan_buckets
from siftwell.models.text.inputs import Texts, are_too_long, as_ids, slices_by_volume
from siftwell.models.text.reader import Reader
from siftwell.models.text.scanner import Tokens
from siftwell.models.text.vocabulary import Sequences
from siftwell.models.weights import read_weights
from siftwell.records import RowError, check_threshold, review_reasons

_FEWEST_BUCKET_TOKENS = 1024
# A slice is what one thread takes from text to results: enough to sort into even buckets, and
# little enough that memory does not grow with the input.
_SLICE_BYTES_FOR_A_BUCKET_TOKEN = 32
_MOST_SLICE_BYTES = 4_000_000


@dataclass(frozen=True)
class Highlight:
    """A token's place in its review, in characters, and its share of the model's attention."""

    start: int
    end: int
    weight: float


def calibrated_view(logits: NDArray[np.float64], manifest: Manifest) -> dict[str, NDArray[Any]]:
    """The result columns from `label` to `confidence`."""
    classes = class_probabilities(logits / manifest.temperature, manifest.network)
    return model_columns(classes, manifest)


class Scorer:
    """A loaded model. Several threads may call it at once."""

    def __init__(self, bundle: Bundle, device: str | None = None, threads: int | None = None):
        self.bundle = bundle
        self.device = choose_device(device)
        self.threads = threads or core_count()
        self.weights = read_weights(bundle)
        self.reader = Reader(bundle.manifest, bundle.words(), self.weights.arrays)
        self.engine = choose_engine(self.weights, self.device, self.threads)
        self._asked_for = device, threads

    def __reduce__(self) -> tuple[Any, ...]:
        """A scorer travels as its bundle, and is built anew for the machine that receives it."""
        return Scorer, (self.bundle, *self._asked_for)

    def score(
        self, texts: Texts, ids: Texts | None = None, threshold: float | None = None
    ) -> pa.Table:
        """One row for each text, in order. Without `ids`, rows are numbered from 1."""
        check_threshold(threshold)
        threshold = self.bundle.threshold if threshold is None else threshold
        size = min(_SLICE_BYTES_FOR_A_BUCKET_TOKEN * self.engine.max_tokens, _MOST_SLICE_BYTES)
        parts = list(slices_by_volume(texts, size))
        names = as_ids(ids, sum(map(len, parts)))
        work = partial(self._score, threshold=threshold)
        if self.engine.runs_side_by_side and min(self.threads, len(parts)) > 1:
            with ThreadPoolExecutor(self.threads) as threads:
                results = list(threads.map(work, parts))
        else:
            results = list(map(work, parts))
        return pa.concat_tables(results).add_column(0, "id", names)

    def explain(self, texts: Texts, top: int = 8) -> list[list[Highlight]]:
        """The words of each text that weigh most in its score, in reading order."""
        reading = self.reader.read(texts)
        highlights: list[list[Highlight]] = [[] for _ in reading.unfamiliar]
        for rows in self._plan(reading.sequences):
            weights = self.engine.token_weights(pack(reading.sequences, rows))
            for row, column in zip(rows, weights, strict=True):
                spans, words = np.unique(reading.spans(row), axis=0, return_inverse=True)
                shares = np.bincount(words, column[: len(words)])
                highlights[row] = [
                    Highlight(int(spans[at, 0]), int(spans[at, 1]), round(float(shares[at]), 4))
                    for at in np.sort(np.argsort(-shares, kind="stable")[:top])
                ]
        return highlights

    def encode(self, texts: Texts) -> tuple[Tokens, Sequences]:
        reading = self.reader.read(texts)
        return reading.tokens, reading.sequences

    def logits(self, sequences: Sequences) -> NDArray[np.float64]:
        """[rows, questions, outputs] before calibration; zero for a row with no tokens."""
        # Column by column, as the results are. NumPy is slow along an axis of three classes.
        logits = np.zeros((len(sequences.lengths), *self.weights.logit_shape), order="F")
        while True:
            budget = self.engine.max_tokens
            try:
                for rows in self._plan(sequences):
                    logits[rows] = self.engine.logits(pack(sequences, rows))
                return logits
            except MemoryError as error:
                if budget <= _FEWEST_BUCKET_TOKENS:
                    raise DeviceError(f"{self.device} is out of memory. Free some.") from error
                # Another thread may have met the same shortage, and halved it already.
                self.engine.max_tokens = min(self.engine.max_tokens, budget // 2)

    def _plan(self, sequences: Sequences) -> list[NDArray[np.int64]]:
        engine = self.engine
        return plan_buckets(
            sequences.lengths, engine.max_tokens, engine.max_rows, engine.row_multiple
        )

    def _score(self, texts: pa.Array, threshold: float) -> pa.Table:
        manifest = self.bundle.manifest
        copies = texts.dictionary_encode()
        distinct = copies.dictionary
        reading = self.reader.read(distinct)
        sequences = reading.sequences
        logits = self.logits(sequences)
        errors = np.full(len(distinct), None)
        failed = np.asarray(~np.isfinite(logits).all(axis=(1, 2)))
        errors[failed] = RowError.SCORING_FAILED.value
        if len(unread := np.flatnonzero(sequences.lengths == 0)):
            too_long = are_too_long(distinct.take(unread))
            errors[unread] = np.where(too_long, RowError.TOO_LONG, RowError.EMPTY_TEXT)
            failed[unread] = True

        view = calibrated_view(logits, manifest)
        view["language"] = reading.languages
        reasons = review_reasons(view["confidence"], reading.unfamiliar, threshold)
        reasons[failed] = None

        schema = self.bundle.result_schema.remove(0)
        columns = view | {
            "needs_review": reasons.astype(bool),
            "review_reason": reasons,
            "error": errors,
            "tokens": np.where(failed, 0, sequences.lengths),
        }
        missing = dict.fromkeys(view, failed) if failed.any() else {}
        if manifest.format > 1:
            missing["label"] = failed | reading.unfamiliar
        arrays = {
            name: pa.array(values, schema.field(name).type, mask=missing.get(name))
            for name, values in columns.items()
            if schema.get_field_index(name) >= 0
        }
        arrays["model"] = pa.repeat(self.bundle.hash, len(distinct))
        table = pa.Table.from_pydict(arrays, schema)
        return table if len(distinct) == len(texts) else table.take(copies.indices)
