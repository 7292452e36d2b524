"""The weights that training starts from."""

from pathlib import Path

import numpy as np
import torch

from siftwell.errors import InputError
from siftwell.models.bundle import Bundle
from siftwell.models.manifest import Task
from siftwell.models.network import Network
from siftwell.models.text.vocabulary import Sequences, Vocabulary
from siftwell.models.training.presets import TrainingSettings
from siftwell.models.training.word_vectors import cooccurrence_vectors, read_vectors

_RANDOM_SPREAD = 0.1
_OWN_SPREAD = 0.2
_PRETRAINED_SPREAD = 0.25


def starting_network(
    task: Task,
    vocabulary: Vocabulary,
    training: Sequences,
    settings: TrainingSettings,
    vectors: Path | None,
    start: Bundle | None,
) -> Network:
    known = read_vectors(vectors, set(vocabulary.words)) if vectors else {}
    shape = settings.network
    if known and start:
        raise InputError("--from keeps the model's own word vectors. Leave --vectors out.")
    if known:
        shape = shape.model_copy(update={"embedding": len(next(iter(known.values())))})
    torch.manual_seed(settings.seed)
    network = Network(shape, task, len(vocabulary), settings.dropout)
    weights = network.state_dict()
    embedding = weights["embedding.weight"].normal_(std=_RANDOM_SPREAD)
    if start:
        keeps_head = (task, shape) == (start.manifest.task, start.manifest.network)
        for name, values in start.weights().items():
            if keeps_head or name.startswith(("embedding.", "recurrent.")):
                weights[name][: len(values)] = torch.from_numpy(values)
        # A new word starts as what it was to the model before: unknown.
        embedding[len(start.words()) + 1 :] = embedding[0]
    elif not known and (own := cooccurrence_vectors(training, *embedding.shape)) is not None:
        embedding[:] = torch.from_numpy(own * (_OWN_SPREAD / own.std()))
    if known:
        ids = [index for index, word in enumerate(vocabulary.words, 1) if word in known]
        given = torch.from_numpy(np.stack([known[vocabulary.words[index - 1]] for index in ids]))
        embedding[ids] = given * (_PRETRAINED_SPREAD / given.std())
    return network
