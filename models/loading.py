"""A bundle's files as a network."""

import torch
from pydantic import ValidationError
from safetensors import SafetensorError

from siftwell.models.bundle import VOCABULARY, WEIGHTS, Bundle, damaged
from siftwell.models.network import Network


def load_network(bundle: Bundle) -> Network:
    try:
        words = len(bundle.words()) + 1
        weights = {name: torch.tensor(values).float() for name, values in bundle.weights().items()}
    except (ValidationError, SafetensorError) as error:
        raise damaged(f"{VOCABULARY} or {WEIGHTS} cannot be parsed") from error
    if not all(values.isfinite().all() for values in weights.values()):
        raise damaged(f"{WEIGHTS} holds values that are not numbers")
    # Building a network draws random weights, which must not disturb the caller's own seed.
    with torch.random.fork_rng(devices=[]):
        network = Network(bundle.manifest.network, bundle.manifest.task, words)
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise damaged(f"{WEIGHTS} does not match its vocabulary or network settings") from error
    return network.eval().requires_grad_(False)
