"""The settings of a training run, and the named sets of them."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, PositiveFloat, PositiveInt, ValidationError

from siftwell.errors import InputError
from siftwell.models.manifest import Manifest, NetworkSettings, Settings, Share, TokenizerSettings

Fraction = Annotated[float, Field(ge=0, lt=1)]


class TrainingSettings(Settings):
    tokenizer: TokenizerSettings = TokenizerSettings()
    network: NetworkSettings = NetworkSettings()
    # Whether any word found in the label column is a class, rather than sentiment alone.
    any_labels: bool = False
    epochs: PositiveInt = 4
    learning_rate: PositiveFloat = 3e-3
    dropout: Fraction = 0.3
    word_dropout: Fraction = 0.05
    # The share of long rows of which an epoch reads only a random stretch.
    crop: Share = 0
    # Each row is also learnt with its words moved the way that most raises its loss, in all by
    # this share of a word vector's length. It doubles the cost of a step.
    adversarial: Share = 0
    # 0 weighs every row alike; 1 weighs every class of a file alike.
    balance: Share = 0.5
    min_count: PositiveInt = 2
    max_words: PositiveInt = 38_000
    validation_share: Fraction = 0.1
    # Looks at the validation rows without a better loss before training stops.
    patience: PositiveInt = 4
    target_error: Share = 0.025
    # What a false positive costs, when a false negative costs 1.
    false_positive_cost: PositiveFloat = 1
    seed: Annotated[int, Field(ge=0)] = 0


_ONE_WAY = {"layers": 1, "bidirectional": False}
# A review's sentiment is usually said many times over, so much of it can be hidden.
_SENTIMENT = {"dropout": 0.4, "word_dropout": 0.2, "crop": 0.6}

PRESETS = {
    "bilstm": TrainingSettings.model_validate(_SENTIMENT),
    "lstm": TrainingSettings.model_validate(
        _SENTIMENT | {"network": _ONE_WAY | {"pooling": "last"}}
    ),
    # A plain RNN's last state has forgotten all but the last few words.
    "rnn": TrainingSettings.model_validate(
        _SENTIMENT | {"epochs": 2, "network": _ONE_WAY | {"cell": "rnn", "pooling": "max"}}
    ),
    "chars": TrainingSettings(
        tokenizer=TokenizerSettings(tokens="characters"),
        network=NetworkSettings(layers=1, embedding=64, pooling="last"),
        any_labels=True,
        epochs=12,
        learning_rate=1e-2,
        word_dropout=0,
        balance=0,
        min_count=1,
        validation_share=0.05,
    ),
    "stars": TrainingSettings(network=NetworkSettings(head="ordinal"), balance=0),
    "aspects": TrainingSettings(network=NetworkSettings(head="aspects"), epochs=12, balance=0),
}

_PRESET_OF_HEAD = {"classes": "bilstm", "ordinal": "stars", "aspects": "aspects"}
_FINE_TUNING = {"learning_rate": 1e-3, "dropout": 0.15, "word_dropout": 0.05, "crop": 0}
# A model of sentiment has yet to learn what a review is about, which the gentle rate cannot teach.
_FIRST_ASPECTS = {"learning_rate": 1e-2, "dropout": 0.3}


def customise(
    preset: str | None, changes: Mapping[str, Any], start: Manifest | None = None
) -> TrainingSettings:
    """A preset with the changes that are not None.

    A model to start from keeps its own shape, and its head too unless a preset names another.
    """
    own_head = start.network.head if start else "classes"
    values = PRESETS[preset or _PRESET_OF_HEAD[own_head]].model_dump()
    if start:
        head = values["network"]["head"]
        values |= _FINE_TUNING | start.model_dump(include={"tokenizer", "network"})
        values["network"]["head"] = head
        if head == "aspects" != own_head:
            values |= _FIRST_ASPECTS
    for name, value in changes.items():
        if value is not None:
            parts = [values[part] for part in ("tokenizer", "network") if name in values[part]]
            if start and parts and name != "head":
                raise InputError(f"--from keeps the model's own {_option(name)}. Leave it out.")
            (parts[0] if parts else values)[name] = value
    try:
        return TrainingSettings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{_option(str(first['loc'][-1]))}: {first['msg']}.") from error


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")
