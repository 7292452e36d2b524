"""Small random networks and input for them."""

import numpy as np
import torch

from siftwell.models.manifest import NetworkSettings, Task
from siftwell.models.network import Network
from siftwell.models.packing import pack
from siftwell.models.text.scanner import offsets_of
from siftwell.models.text.vocabulary import Sequences
from siftwell.models.weights import Weights

WORDS = 50
TASKS = {
    "classes": Task(classes=("a", "b", "c")),
    "ordinal": Task(classes=tuple("12345")),
    "aspects": Task(classes=("not_mentioned", "negative", "positive"), aspects=tuple("vwxyz")),
}


def random_network(**settings):
    torch.manual_seed(0)
    settings = NetworkSettings(**{"embedding": 24, "units": 32} | settings)
    network = Network(settings, TASKS[settings.head], WORDS).eval().requires_grad_(False)
    # Sharper than a new network, or every input would give much the same logits.
    for weight in network.parameters():
        weight *= 2
    return network


def weights_of(network):
    arrays = {name: values.numpy() for name, values in network.state_dict().items()}
    return Weights(network.settings, TASKS[network.settings.head], arrays)


def random_sequences(lengths):
    ids = np.random.default_rng(0).integers(WORDS, size=sum(lengths), dtype=np.int32)
    return Sequences(ids, offsets_of(lengths))


BUCKET = pack(random_sequences([90, 41, 40, 22, 9, 9, 5, 2, 1]), np.arange(9))
