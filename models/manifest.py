"""What a bundle's `model.json` says: how to read text, the network's shape, and how to decide."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

FORMAT = 2
NOT_MENTIONED = "not_mentioned"

Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class TokenizerSettings(Settings):
    tokens: Literal["words", "characters", "nltk", "pieces"] = "words"
    mark_negation: bool = False
    drop_stop_words: bool = False
    # The first is a word for an identity. It takes in any run of itself and the others before it,
    # so that "Roman Catholic" reads as "Catholic" does. For pieces only.
    identity_phrase: tuple[str, ...] = ()

    @property
    def in_pieces(self) -> bool:
        """Whether a word that is not in the vocabulary is cut into pieces that are."""
        return self.tokens == "pieces"


class NetworkSettings(Settings):
    cell: Literal["lstm", "gru", "rnn"] = "lstm"
    layers: PositiveInt = 2
    bidirectional: bool = True
    embedding: PositiveInt = 128
    units: PositiveInt = 128
    pooling: Literal["attention", "last", "max"] = "attention"
    head: Literal["classes", "ordinal", "aspects"] = "classes"


class Task(Settings):
    """The classes to choose from: once per review, or once for each aspect."""

    classes: tuple[str, ...] = Field(min_length=2)
    aspects: tuple[str, ...] = ()

    @property
    def questions(self) -> int:
        return len(self.aspects) or 1


class Familiarity(Settings):
    """A review is unfamiliar when too few of its words are known, or common."""

    common_words: int = 0
    least_share: Share = 0


class Baseline(Settings):
    """The model's view of held-out rows, to which drift reports compare new ones."""

    rows: int
    unknown_rate: Share
    flagged_share: Share
    label_shares: dict[str, Share]
    confidence_shares: tuple[Share, ...]  # twenty equal bins from 0 to 1


class Checkpoint(Settings):
    """One look at the validation rows during training."""

    epoch: float
    training_loss: float
    validation_loss: float
    validation_accuracy: Share


class Manifest(Settings):
    format: Literal[1, 2] = 2
    tokenizer: TokenizerSettings
    network: NetworkSettings
    task: Task
    temperature: PositiveFloat = 1
    threshold: Share = 0.8
    # With two classes, the second is the label once its probability is above this. With
    # neutral between them, that is its share of the two, wherever neutral is not the likeliest.
    decision_threshold: Share = 0.5
    familiarity: Familiarity = Familiarity()
    # The ISO 639-1 codes of the languages that it reads, if it has a language head.
    languages: tuple[str, ...] = ()
    baseline: Baseline | None = None
    history: tuple[Checkpoint, ...] = ()
    checksums: dict[str, str] = {}

    @model_validator(mode="after")
    def _aspects_match_head(self) -> Self:
        if bool(self.task.aspects) != (self.network.head == "aspects"):
            raise ValueError("aspects are listed with the aspects head, and only with it")
        return self
