"""One training run, from labelled files to a bundle on disk."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from siftwell.errors import InputError
from siftwell.models.bundle import Bundle, build_bundle, check_destination, write_bundle
from siftwell.models.devices import choose_device
from siftwell.models.examples import Examples, LabelledFile, find_task, read_examples
from siftwell.models.manifest import Manifest, Task, TokenizerSettings
from siftwell.models.network import Network
from siftwell.models.scorer import Scorer
from siftwell.models.text import languages
from siftwell.models.text.scanner import Tokens
from siftwell.models.text.tokenizer import tokenize
from siftwell.models.text.vocabulary import Sequences, Vocabulary, commonest_words
from siftwell.models.training.calibration import calibrated_bundle
from siftwell.models.training.loop import Encoded, fit
from siftwell.models.training.presets import TrainingSettings
from siftwell.models.training.rehearsal import sparing_neutral, with_rehearsal
from siftwell.models.training.splits import split, without
from siftwell.models.training.start import starting_network
from siftwell.models.training.traffic import FEWEST_REVIEWS, calibrated_on_traffic, read_traffic

_TEXTS_AT_ONCE = 10_000
# Below this, a minimum count would throw away most of what there is to learn from.
_FEW_ROWS = 100
_ENOUGH_FOR_A_LANGUAGE = 2_000
# What a fine-tuned model inherits, until held-out rows give better.
_CALIBRATION = ("temperature", "threshold", "baseline")
_GUARD = ("familiarity", "languages")


def train(
    files: Sequence[LabelledFile],
    output: Path,
    settings: TrainingSettings,
    *,
    validation_files: Sequence[LabelledFile] = (),
    labels: Sequence[str] = (),
    vectors: Path | None = None,
    start: Bundle | None = None,
    ordinary_texts: Sequence[str] = (),
    device: str | None = None,
    notify: Callable[[str], None] = lambda line: None,
) -> tuple[Bundle, Examples]:
    """The bundle, written to `output`, and the rows that were held out from it.

    `ordinary_texts` are a sample of the reviews that it will score, for `files` that are not.
    """
    check_destination(output)
    processor = choose_device(device)
    task = _task(files, settings, labels, start)
    if start and task != start.manifest.task:
        notify(f"The labels are not those of {start.hash}, so its head is trained anew.")
    training, held_out = _gather(files, validation_files, task, settings, notify)
    earlier = Scorer(start, device) if start else None
    keeps_task = bool(start and task == start.manifest.task)
    keeps_guard = False
    if earlier:
        training, held_out, keeps_guard = _readable(training, held_out, earlier, notify)
    traffic = None
    if earlier and keeps_task and keeps_guard:
        audited = {text for file in files for text in file.audited_texts()}
        traffic = read_traffic(ordinary_texts, audited, training + held_out, earlier, settings.seed)
    if traffic:
        training, held_out = traffic.holding_out_audits(training, held_out)
    notify(f"Training on {len(training):,} rows, with {len(held_out):,} held out.")
    vocabulary = _vocabulary(training, settings, earlier, keeps_guard)
    taught, checked = training, held_out if len(held_out) else training
    if earlier and keeps_task:
        taught, checked = sparing_neutral(taught, earlier), sparing_neutral(checked, earlier)
    encoded = _encode(taught, vocabulary, settings)
    if not len(encoded.sequences.ids):
        raise InputError("The texts hold no words. Name their column with --text-column.")
    network = starting_network(task, vocabulary, encoded.sequences, settings, vectors, start)
    network.to(processor)
    if earlier and keeps_task:
        encoded = with_rehearsal(encoded, earlier, settings.seed)
    if traffic and len(traffic.replayed):
        encoded += _encode(traffic.replayed, vocabulary, settings.model_copy(update={"balance": 0}))
    validation = _encode(checked, vocabulary, settings)
    checkpoint = _checkpoint_path(output, settings, network, encoded)
    if checkpoint.exists():
        notify(f"Resuming from {checkpoint}.")
    history = fit(network, encoded, validation, settings, bool(vectors or start), checkpoint)
    manifest = Manifest(
        tokenizer=settings.tokenizer,
        network=network.settings,
        task=task,
        history=history,
        decision_threshold=settings.false_positive_cost / (1 + settings.false_positive_cost),
    )
    weights = {name: values.cpu().numpy() for name, values in network.state_dict().items()}
    if start:
        kept = _CALIBRATION * keeps_task + _GUARD * keeps_guard
        manifest = manifest.model_copy(update={n: getattr(start.manifest, n) for n in kept})
        if manifest.languages:
            weights |= {n: part for n, part in start.weights().items() if n in languages.WEIGHTS}
    bundle, target = build_bundle(manifest, vocabulary.words, weights), settings.target_error
    if traffic and not validation_files:
        bundle = calibrated_on_traffic(bundle, held_out, traffic, target, device, notify)
    elif keeps_task and not validation_files and all(file.holds_verdicts for file in files):
        notify(
            "Verdicts are the hardest rows, so the model keeps its calibration and its threshold "
            f"of {manifest.threshold}. To fit them, give {FEWEST_REVIEWS} or more ordinary reviews "
            "with --unlabelled, or train where the database holds them."
        )
    else:
        earlier_threshold = manifest.threshold * keeps_task
        bundle = calibrated_bundle(
            bundle, held_out, target, device, notify, earlier_threshold, keeps_guard
        )
    write_bundle(bundle, output)
    checkpoint.unlink()
    return bundle, held_out


def _task(
    files: Sequence[LabelledFile],
    settings: TrainingSettings,
    labels: Sequence[str],
    start: Bundle | None,
) -> Task:
    """A model to start from keeps its own, unless other classes or new aspects are asked for."""
    found = find_task(files, settings.network.head, settings.any_labels, labels)
    if start and start.manifest.network.head == settings.network.head and not labels:
        own = start.manifest.task
        return own if set(found.aspects) <= set(own.aspects) else found
    return found


def _gather(
    files: Sequence[LabelledFile],
    validation_files: Sequence[LabelledFile],
    task: Task,
    settings: TrainingSettings,
    notify: Callable[[str], None],
) -> tuple[Examples, Examples]:
    examples, left_out = read_examples(files, task)
    if left_out:
        notify(f"Left out {left_out:,} rows with no label, or with no text or too long a one.")
    if validation_files:
        held_out, _ = read_examples(validation_files, task)
        training = without(examples, held_out)
    else:
        training, held_out = split(examples, settings.validation_share, settings.seed)
    found = [task.classes[answer] for answer in np.unique(training.answers) if answer >= 0]
    if len(found) < 2:
        raise InputError(
            f"Training needs rows of two classes or more, and found only: {found}. "
            "Check --label-column."
        )
    return training, held_out


def _tokens(examples: Examples, settings: TokenizerSettings) -> Iterator[Tokens]:
    for first in range(0, len(examples), _TEXTS_AT_ONCE):
        yield tokenize(examples.texts[first : first + _TEXTS_AT_ONCE].tolist(), settings)


def _readable(
    training: Examples, held_out: Examples, start: Scorer, notify: Callable[[str], None]
) -> tuple[Examples, Examples, bool]:
    """The rows to go on with, and whether the model keeps its guard against unfamiliar text.

    Verdicts hold many rows that it cannot read, and a few of those teach no language.
    """
    unfamiliar = _unfamiliar(training, start)
    if (count := unfamiliar.sum()) >= _ENOUGH_FOR_A_LANGUAGE:
        loss = ", and gives no `language` column" if start.bundle.manifest.languages else ""
        notify(f"{count:,} rows are unfamiliar to the model. It learns to read them{loss}.")
        return training, held_out, False
    if not start.bundle.manifest.languages:
        return training, held_out, True
    remedy = f"It takes {_ENOUGH_FOR_A_LANGUAGE:,} to teach it a language"
    if unfamiliar.all():
        raise InputError(f"The model can read none of these rows. {remedy}, or leave --from out.")
    if count:
        notify(f"Left out {count:,} rows that the model cannot read. {remedy}.")
    return training.take(~unfamiliar), held_out.take(~_unfamiliar(held_out, start)), True


def _unfamiliar(examples: Examples, scorer: Scorer) -> NDArray[np.bool_]:
    parts = np.array_split(examples.texts, 1 + len(examples) // _TEXTS_AT_ONCE)
    return np.concatenate([scorer.reader.read(part.tolist()).unfamiliar for part in parts])


def _vocabulary(
    training: Examples, settings: TrainingSettings, start: Scorer | None, keeps_guard: bool
) -> Vocabulary:
    known = start.reader.vocabulary if start else Vocabulary(())
    if known.in_pieces and keeps_guard:
        return known
    min_count = settings.min_count if len(training) >= _FEW_ROWS else 1
    words = commonest_words(_tokens(training, settings.tokenizer), min_count, settings.max_words)
    spellings = {spelling for entry in known.words for spelling in entry.split(" ")}
    new = [word for word in words if word not in spellings]
    return Vocabulary(
        [*known.words, *new], settings.tokenizer.in_pieces, settings.tokenizer.identity_phrase
    )


def _encode(examples: Examples, vocabulary: Vocabulary, settings: TrainingSettings) -> Encoded:
    parts = [vocabulary.encode(tokens) for tokens in _tokens(examples, settings.tokenizer)]
    return Encoded(Sequences.join(parts), _balanced(examples, settings.balance))


def _balanced(examples: Examples, strength: float) -> NDArray[np.float32]:
    """Weighs classes within each file, so that a source's usual mood is not learnt as a cue."""
    targets = examples.targets.copy()
    answers = examples.answers
    for file in np.unique(examples.files):
        clear = (examples.files == file)[:, None] & (answers >= 0)
        _, classes, counts = np.unique(answers[clear], return_inverse=True, return_counts=True)
        weights = counts[classes] ** -strength
        targets[clear] *= (weights * len(weights) / (weights.sum() or 1))[:, None]
    return targets


def _checkpoint_path(
    output: Path, settings: TrainingSettings, network: Network, training: Encoded
) -> Path:
    """Named by all that shapes the run, so that only the same run resumes from it."""
    digest = hashlib.sha256(settings.model_dump_json().encode())
    start = network.embedding.weight.detach().cpu().numpy()
    for array in (training.sequences.ids, training.targets, start):
        digest.update(array.tobytes())
    output = output.resolve()
    output.parent.mkdir(parents=True, exist_ok=True)
    return output.with_name(f"{output.name}.{digest.hexdigest()[:8]}.checkpoint")
