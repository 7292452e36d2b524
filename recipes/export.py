"""A student as a bundle: rare words share rows, and the head is calibrated."""

import random
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import Tensor

from recipes.data import LABELS, LANGUAGES, Row
from recipes.student import NETWORK
from recipes.words.lexicon import TOKENIZER
from siftwell.models.bundle import Bundle, build_bundle
from siftwell.models.examples import Examples
from siftwell.models.manifest import Manifest, Task
from siftwell.models.network import Network
from siftwell.models.scorer import Scorer
from siftwell.models.training.calibration import calibrated_bundle

_OWN_ROWS = 38_000
_SHARED_ROWS = 14_000
_ROUNDS = 3
_TARGET_ERROR = 0.03
_ROWS_OF_A_SOURCE = 3_000
# Restaurant and hotel sets have 13 to 15% of three stars, and no set has rows without an opinion.
_NEUTRAL_SHARE = 0.16

Arrays = dict[str, NDArray[np.floating]]


@torch.no_grad()
def student_bundle(
    student: Network, words: Sequence[str], shares: NDArray[np.float64], language_head: Arrays
) -> Bundle:
    """`shares` says how common each of the words is."""
    vectors = torch.cat(
        [student.embedding(ids) for ids in torch.split(torch.arange(len(words) + 1), 8192)]
    )
    state = student.state_dict()
    gates = torch.cat([state["recurrent.weight_ih_l0"], state["recurrent.weight_ih_l0_reverse"]])
    entries, rows = _shared_rows(words, vectors[1:], shares, gates)
    weights = {n: part.numpy() for n, part in state.items() if not n.startswith("embedding.")}
    weights |= {name: weights[name][: len(LABELS)] for name in ("head.weight", "head.bias")}
    weights["embedding.weight"] = torch.cat([vectors[:1], rows]).numpy()
    manifest = Manifest(
        tokenizer=TOKENIZER, network=NETWORK, task=Task(classes=LABELS), languages=LANGUAGES
    )
    return build_bundle(manifest, entries, weights | language_head)


def calibrated(bundle: Bundle, sources: Sequence[Sequence[Row]]) -> Bundle:
    """Fit the bias of neutral to these sources, and then all that `train` fits."""
    rows = [row for source in sources for row in _as_traffic(source)]
    texts = np.array([row.text for row in rows], object)
    truth = np.eye(len(LABELS), dtype=np.float32)[[LABELS.index(row.label) for row in rows]]
    scorer = Scorer(bundle, "cpu")
    logits = scorer.logits(scorer.encode(texts)[1])[:, 0]
    neutral = np.eye(len(LABELS))[LABELS.index("neutral")]

    def loss(fitted: NDArray[np.float64]) -> float:
        return -float((log_softmax(logits * fitted[0] + neutral * fitted[1], axis=1) * truth).sum())

    scale, shift = minimize(loss, [1, 0]).x
    weights: Mapping[str, NDArray[np.floating]] = bundle.weights()
    head = {
        "head.weight": weights["head.weight"] * scale,
        "head.bias": weights["head.bias"] * scale + neutral * shift,
    }
    bundle = build_bundle(bundle.manifest, bundle.words(), {**weights, **head})
    held_out = Examples(texts, truth[:, None], np.zeros(len(rows), int), np.full(len(rows), None))
    return calibrated_bundle(bundle, held_out, _TARGET_ERROR, "cpu", print, keeps_guard=True)


def _as_traffic(rows: Sequence[Row]) -> list[Row]:
    """A sample with the source's own balance of praise and blame, and a set share of neutral."""
    neutral = [row for row in rows if row.label == "neutral"]
    polar = [row for row in rows if row.label != "neutral"]
    size, draw = min(_ROWS_OF_A_SOURCE, len(rows)), random.Random(0)
    neutrals = round(size * _NEUTRAL_SHARE)
    return draw.choices(neutral, k=neutrals) + draw.sample(polar, size - neutrals)


def _shared_rows(
    words: Sequence[str], vectors: Tensor, shares: NDArray[np.float64], gates: Tensor
) -> tuple[list[str], Tensor]:
    """The commonest words keep their rows. The rest are clustered by what they tell the gates."""
    order = np.argsort(-shares, kind="stable")
    rare = vectors[order[_OWN_ROWS:]]
    metric = torch.linalg.cholesky(gates.T @ gates)
    # Words that say much lie far out and far apart, so more of the centres start among them.
    reach = ((rare - rare.mean(dim=0)) @ metric).square().sum(dim=1)
    centres = rare[reach.multinomial(_SHARED_ROWS, generator=torch.Generator().manual_seed(0))]
    for _ in range(_ROUNDS):
        clusters = _nearest(rare @ metric, centres @ metric)
        centres = centres.index_reduce(0, clusters, rare, "mean", include_self=False)
    places = np.r_[np.arange(_OWN_ROWS), _OWN_ROWS + clusters.numpy()]
    groups: dict[int, list[str]] = {}
    for place, word in zip(places.tolist(), order, strict=True):
        groups.setdefault(place, []).append(words[word])
    table = torch.cat([vectors[order[:_OWN_ROWS]], centres])
    return [" ".join(group) for group in groups.values()], table[list(groups)]


def _nearest(points: Tensor, centres: Tensor) -> Tensor:
    lengths = centres.square().sum(dim=1)
    found = [
        torch.addmm(lengths, part, centres.T, alpha=-2).numpy().argmin(1)
        for part in torch.split(points, 64)
    ]
    return torch.from_numpy(np.concatenate(found))
