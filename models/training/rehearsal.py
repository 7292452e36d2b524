"""What keeps a fine-tuned model from forgetting: its own earlier answers, as more rows to learn."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from siftwell.models.columns import THREE_WAY, class_probabilities
from siftwell.models.examples import Examples
from siftwell.models.scorer import Scorer
from siftwell.models.text.scanner import offsets_of
from siftwell.models.text.vocabulary import Sequences
from siftwell.models.training.loop import Encoded

_ROWS = 4_000
_LONGEST = 60
# In all they weigh as much as this many real rows, so a large file outweighs them.
_WEIGHT = 2_000
# Under a half, so that the label in the file is always the likeliest.
_NEUTRAL_KEPT = 0.45


def with_rehearsal(training: Encoded, start: Scorer, seed: int) -> Encoded:
    """Add runs of words drawn from the whole vocabulary, labelled as the model reads them now."""
    random = np.random.default_rng(seed)
    lengths = np.exp(random.uniform(0, np.log(_LONGEST), _ROWS)).astype(np.int64)
    # Words are in order of frequency, so these are about as common as in real text.
    ids = np.exp(random.uniform(0, np.log(len(start.reader.vocabulary)), lengths.sum()))
    drawn = Sequences(ids.astype(np.int32), offsets_of(lengths))
    targets = _answers(start, drawn) * np.float32(_WEIGHT / _ROWS)
    return training + Encoded(drawn, targets)


def sparing_neutral(examples: Examples, start: Scorer) -> Examples:
    """A file of two classes had no place for neutral, so some of the belief in it stays."""
    if start.bundle.manifest.task.classes != THREE_WAY:
        return examples
    neutral = THREE_WAY.index("neutral")
    has_neutral = np.unique(examples.files[examples.targets[:, 0, neutral] > 0])
    rows = np.flatnonzero(~np.isin(examples.files, has_neutral))
    targets = examples.targets.copy()
    for part in np.array_split(rows, 1 + len(rows) // 10_000):
        _, sequences = start.encode(examples.texts[part].tolist())
        kept = _NEUTRAL_KEPT * _answers(start, sequences)[..., neutral]
        targets[part] *= 1 - kept[..., None]
        targets[part, :, neutral] = kept
    return replace(examples, targets=targets)


def _answers(start: Scorer, sequences: Sequences) -> NDArray[np.float32]:
    settings = start.bundle.manifest.network
    return class_probabilities(start.logits(sequences), settings).astype(np.float32)
