"""The default model, step by step. Each slow step keeps its result in the work folder."""

import pickle
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from recipes import data, export, lessons, pretrained
from recipes.data import Row, language_of, read_rows
from recipes.rows.framed import framed_rows
from recipes.rows.patterned import patterned_rows
from recipes.rows.reworded import reworded
from recipes.student import Lessons, Schedule, WordVectors, new_student, teach
from recipes.words.features import word_features
from recipes.words.language_head import train_language_head
from recipes.words.lexicon import TOKENIZER, Lexicon, build_lexicon
from recipes.words.spellings import shared_rows
from siftwell.models.bundle import Bundle
from siftwell.models.network import Network
from siftwell.models.scorer import Scorer
from siftwell.models.text.tokenizer import tokenize
from siftwell.models.text.vocabulary import Sequences, Vocabulary

Result = TypeVar("Result")

# How often an epoch reads each review of a source.
_DRAWS = {"imdb": 0.35, "amazon24": 0.45, "flipkart": 0.4, "cebab": 1.2, "sst5": 1.2}
_USUAL_DRAWS = 0.7
# The other languages have few rows, and no teacher to keep the student from learning them by heart.
_OTHER_DRAWS = 0.4
# How many sentences of a source its teacher labels.
_SENTENCES = {
    "amazon24": 260_000,
    "amazon_blitzer": 40_000,
    "amazon_stars": 25_000,
    "imdb": 110_000,
    "tripadvisor_vegas": 60_000,
    "womens_clothing": 25_000,
    "yelp_chain": 70_000,
    "apps_appstore": 15_000,
    "en_employers": 25_000,
    "en_steam": 30_000,
    "de_healthapps": 9_000,
    "de_steam": 7_000,
    "es_healthapps": 2_000,
    "es_muchocine": 6_000,
    "es_steam": 7_000,
    "fr_insurance": 11_000,
    "fr_steam": 7_000,
    "it_healthapps": 9_000,
    "it_steam": 3_000,
    "nl_books": 8_000,
    "nl_mixed": 4_000,
}
_PLAIN_KINDS = ("", "review", "phrase", "statement", "lukewarm")
_TEXTS_AT_ONCE = 10_000
_TRAINING = (*data.TRAINING_ENGLISH, *data.TRAINING_OTHERS)


@dataclass(frozen=True)
class Stage:
    follows: str | None
    # Sources beside the usual ones. It reads them more often, since earlier stages have not.
    more_sources: tuple[str, ...]
    schedule: Schedule


STAGES = {
    "held": Stage(None, (), Schedule(epochs=9)),
    "default": Stage(
        "held",
        data.REPORTING_OTHERS,
        Schedule(epochs=1.5, rate=8e-4, word_rate=0.25, accumulator=1e-4, seed=1),
    ),
}


@dataclass
class Recipe:
    data: Path
    work: Path
    english_teacher: Bundle
    # Texts that tests use. No row that reads the same is trained on.
    test_texts: Sequence[str]

    def bundle(self, stage: str) -> Bundle:
        student = self._student(stage)
        listed = self._lexicon.shares[self._rows[1]] @ np.r_[2, [1] * (len(data.LANGUAGES) - 1)]
        counts = np.bincount(self._lessons(stage).sequences.ids, minlength=len(listed) + 1)[1:]
        shares = listed + 30 * counts / counts.sum()
        bundle = export.student_bundle(student, self._rows[0], shares, self._language_head())
        choosing = [read_rows(self.data, source) for source in data.CHOOSING]
        return export.calibrated(bundle, choosing)

    def _student(self, stage: str) -> Network:
        def features() -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
            return word_features(self._lexicon, self._rows[1], self.english_teacher)

        def fresh() -> Network:
            torch.manual_seed(0)
            return new_student(WordVectors(*self._kept("features", features)))

        def taught() -> dict[str, torch.Tensor]:
            follows = STAGES[stage].follows
            student = self._student(follows) if follows else fresh()
            teach(student, self._lessons(stage), STAGES[stage].schedule)
            return student.state_dict()

        student = fresh()
        student.load_state_dict(self._kept(f"student-{stage}", taught))
        return student.eval()

    def _lessons(self, stage: str) -> Lessons:
        def encoded() -> Lessons:
            vocabulary = Vocabulary(self._rows[0], True, TOKENIZER.identity_phrase)
            parts = list(self._every_lesson(STAGES[stage]))
            texts = [text for part in parts for text in part.texts]
            tokens = (tokenize(batch, TOKENIZER) for batch in _batches(texts))
            tested = set(map(_plain, self.test_texts))
            allowed = [len(text) > 400 or _plain(text) not in tested for text in texts]
            return Lessons(
                Sequences.join([vocabulary.encode(each) for each in tokens]),
                np.concatenate([part.targets for part in parts]),
                np.concatenate([part.draws for part in parts]) * np.array(allowed),
            )

        return self._kept(f"lessons-{stage}", encoded)

    def _every_lesson(self, stage: Stage) -> Iterator[lessons.Lesson]:
        for source in (*_TRAINING, *stage.more_sources):
            yield from self._lessons_of(source, 4 if source in stage.more_sources else 1)
        written, draw = data.written_rows(), random.Random(stage.schedule.seed)
        yield lessons.from_labels([row for row in written if not row.kind], 1)
        plain = [row for row in written if row.kind in _PLAIN_KINDS]
        yield lessons.from_labels([row for row in plain if row.kind], 0.7)
        hard = [row for row in written if row.kind not in _PLAIN_KINDS]
        yield lessons.from_labels(hard, 4)
        yield lessons.from_labels(patterned_rows(60_000, draw), 0.5)
        size = round(100_000 * stage.schedule.epochs)
        yield lessons.from_labels(framed_rows(plain, size, draw), 1 / stage.schedule.epochs)
        cut = [self._english_sentences(s) for s in _SENTENCES if language_of(s) == "en"]
        sentences = [text for texts, _ in cut for text in texts]
        logits = np.concatenate([logits for _, logits in cut])
        yield lessons.from_logits(*reworded(sentences, logits, 50_000, draw), 0.4)

    def _lessons_of(self, source: str, stress: float) -> Iterator[lessons.Lesson]:
        rows = read_rows(self.data, source)
        if language_of(source) == "en":
            logits = self._kept(f"reviews-{source}", lambda: self._logits(row.text for row in rows))
            yield lessons.from_reviews(rows, _DRAWS.get(source, _USUAL_DRAWS), logits)
            if source in _SENTENCES:
                yield lessons.from_logits(*self._english_sentences(source), draws=0.7)
            return
        yield lessons.from_reviews(rows, stress * _OTHER_DRAWS, None)
        if source in _SENTENCES:
            texts = lessons.sample_sentences(rows, _SENTENCES[source], longest=140)
            stars = self._kept(f"sentences-{source}", lambda: pretrained.star_chances(texts))
            yield lessons.from_stars(texts, stars, stress * _OTHER_DRAWS)

    def _english_sentences(self, source: str) -> tuple[list[str], NDArray[np.float64]]:
        def labelled() -> tuple[list[str], NDArray[np.float64]]:
            texts = lessons.sample_sentences(read_rows(self.data, source), _SENTENCES[source])
            return texts, self._logits(texts)

        return self._kept(f"sentences-{source}", labelled)

    def _logits(self, texts: Iterable[str]) -> NDArray[np.float64]:
        teacher = Scorer(self.english_teacher)
        parts = [teacher.logits(teacher.encode(batch)[1]) for batch in _batches(list(texts))]
        return np.diff(np.concatenate(parts)).ravel() / teacher.bundle.manifest.temperature

    @cached_property
    def _lexicon(self) -> Lexicon:
        def built() -> Lexicon:
            rows = self._training_rows()
            return build_lexicon(
                {
                    code: [row.text for row in rows if row.language == code]
                    for code in data.LANGUAGES
                }
            )

        return self._kept("lexicon", built)

    @cached_property
    def _rows(self) -> tuple[list[str], NDArray[np.int64]]:
        return self._kept("rows", lambda: shared_rows(self._lexicon))

    def _language_head(self) -> export.Arrays:
        def trained() -> export.Arrays:
            return {**train_language_head(self._training_rows(), data.rows_in_other_languages())}

        return self._kept("language-head", trained)

    def _training_rows(self) -> list[Row]:
        sources = [source for source in _TRAINING if source != "sst_phrases"]
        return [
            row for name in sources for row in read_rows(self.data, name)
        ] + data.written_rows() * 3

    def _kept(self, name: str, make: Callable[[], Result]) -> Result:
        if not (path := self.work / f"{name}.pickle").exists():
            (draft := path.with_suffix(".draft")).write_bytes(pickle.dumps(make()))
            draft.replace(path)
        kept: Result = pickle.loads(path.read_bytes())
        return kept


def _batches(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    return (texts[first : first + _TEXTS_AT_ONCE] for first in range(0, len(texts), _TEXTS_AT_ONCE))


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".!")
