"""The weights that training starts from."""

from pathlib import Path

import numpy as np
import torch

from siftwell.errors import InputError
from siftwell.models.bundle import Bundle
from siftwell.models.labels import SENTIMENTS
from siftwell.models.manifest import NetworkSettings, Task
from siftwell.models.network import Network
from siftwell.models.text.vocabulary import Sequences, Vocabulary
from siftwell.models.training.presets import TrainingSettings
from siftwell.models.training.word_vectors import cooccurrence_vectors, read_vectors

_RANDOM_SPREAD = 0.1
_OWN_SPREAD = 0.2
_PRETRAINED_SPREAD = 0.25
# About what a logit of sentiment is worth on the scale of stars.
_STARS_GAIN = 0.7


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
        _inherit(weights, shape, task, start)
        # A new word starts as what it was to the model before: unknown.
        embedding[len(start.words()) + 1 :] = embedding[0]
    elif not known and (own := cooccurrence_vectors(training, *embedding.shape)) is not None:
        embedding[:] = torch.from_numpy(own * (_OWN_SPREAD / own.std()))
    if known:
        ids = [index for index, word in enumerate(vocabulary.words, 1) if word in known]
        given = torch.from_numpy(np.stack([known[vocabulary.words[index - 1]] for index in ids]))
        embedding[ids] = given * (_PRETRAINED_SPREAD / given.std())
    return network


def _inherit(
    weights: dict[str, torch.Tensor], shape: NetworkSettings, task: Task, start: Bundle
) -> None:
    """Copy the body of the model to start from, and as much of its head as the task has use for."""
    given = {n: torch.from_numpy(part) for n, part in start.weights().items() if n in weights}
    earlier = start.manifest
    keeps_head = (task, shape) == (earlier.task, earlier.network)
    for name, values in given.items():
        if keeps_head or name.startswith(("embedding.", "recurrent.")):
            weights[name][: len(values)] = values
    places = {name: place for place, name in enumerate(earlier.task.classes)}
    if keeps_head or earlier.network.head != "classes" or not set(SENTIMENTS) <= set(places):
        return
    if shape.head == "ordinal":
        mix = torch.zeros(1, len(places))
        mix[0, [places[name] for name in SENTIMENTS]] = torch.tensor([-_STARS_GAIN, _STARS_GAIN])
    elif set(SENTIMENTS) <= set(task.classes):
        mix = torch.tensor([[float(new == old) for old in places] for new in task.classes])
        # Each aspect starts with the whole review's polarity, and learns where to look.
        mix = mix.repeat(task.questions, 1)
    else:
        return
    for name in ("head.weight", "head.bias"):
        weights[name][:] = mix @ given[name].float()
    if "attention.weight" in given and not task.aspects:
        weights["attention.weight"][:] = given["attention.weight"]
