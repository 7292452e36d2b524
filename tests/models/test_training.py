import itertools
import random

import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

import siftwell
from siftwell.errors import InputError
from siftwell.models.examples import Examples, LabelledFile
from siftwell.models.network import Network
from siftwell.models.text.scanner import offsets_of
from siftwell.models.text.vocabulary import Sequences
from siftwell.models.training import loop
from siftwell.models.training.calibration import choose_threshold
from siftwell.models.training.presets import customise
from siftwell.models.training.run import train
from siftwell.models.training.splits import split
from siftwell.models.training.word_vectors import cooccurrence_vectors, read_vectors

SMALL = {"units": 32, "embedding": 16, "learning_rate": 0.02, "epochs": 4}
STARS = {"awful": 1, "poor": 2, "passable": 3, "nice": 4, "superb": 5}


def file_of(rows):
    return LabelledFile("made-up.csv", pa.Table.from_pylist(rows))


def reviews(stars=STARS, count=400):
    draw = random.Random(0)
    things = "room meal film app phone dress book game".split()  # noqa: SIM905
    words = [draw.choice(list(stars)) for _ in range(count)]
    return file_of(
        [
            {
                "text": f"the {' '.join(draw.sample(things, 3))} was {word}",
                "stars": str(stars[word]),
            }
            for word in words
        ]
    )


def trained(folder, file, preset="bilstm", **changes):
    train([file], folder, customise(preset, SMALL | changes), device="cpu")
    return siftwell.load(folder, "cpu")


def labels(scorer, *texts):
    return scorer.score(texts)["label"].to_pylist()


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("bilstm", {}),
        ("bilstm", {"adversarial": 0.3}),
        ("rnn", {}),
        ("bilstm", {"cell": "gru", "tokens": "nltk", "mark_negation": True, "layers": 1}),
    ],
    ids=str,
)
def test_a_preset_learns_sentiment_and_doubts_the_neutral(tmp_path, preset, changes):
    scorer = trained(tmp_path / "model", reviews(), preset, **changes)
    texts = [f"the app book room was {word}" for word in ("awful", "superb", "passable")]
    assert labels(scorer, *texts[:2]) == ["negative", "positive"]
    awful, superb, passable = scorer.score(texts)["confidence"].to_pylist()
    assert passable < min(awful, superb)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_the_lstm_preset_learns_six_sentences_with_its_own_settings(tmp_path):
    sentences = {
        "i love this film": "positive",
        "what a great story": "positive",
        "the acting was wonderful": "positive",
        "i hate this film": "negative",
        "what a boring story": "negative",
        "the acting was dreadful": "negative",
    }
    file = file_of([{"text": text, "label": label} for text, label in sentences.items()])
    notes = []
    train([file], tmp_path / "model", customise("lstm", {}), notify=notes.append)
    assert labels(siftwell.load(tmp_path / "model"), *sentences) == list(sentences.values())
    assert "not calibrated" in notes[-1]


def test_chars_learns_any_classes(tmp_path):
    endings = {"ski": "Polish", "ini": "Italian", "son": "Swedish"}
    stems = ["".join(letters) for letters in itertools.product("bkłm", "aeo", "rtv")]
    rows = [{"text": stem + end, "label": name} for stem in stems for end, name in endings.items()]
    scorer = trained(tmp_path / "model", file_of(rows), "chars")
    assert labels(scorer, "Łemski", "Tavini", "Rokson") == ["polish", "italian", "swedish"]


def test_stars_gives_a_probability_per_star_and_ordered_expectations(tmp_path):
    scorer = trained(tmp_path / "model", reviews(), "stars")
    table = scorer.score([f"the app book room was {word}" for word in STARS])
    chances = np.array([table[f"p_{star}"] for star in range(1, 6)]).T
    assert chances.min() >= 0
    np.testing.assert_allclose(chances @ np.arange(1, 6), table["expected_stars"], atol=1e-4)
    np.testing.assert_allclose(table["expected_stars"], list(STARS.values()), atol=0.7)


def test_aspects_are_judged_apart_in_one_pass(tmp_path):
    words = {"great": "positive", "appalling": "negative", "": None}
    rows = []
    for (food, service), day in itertools.product(itertools.product(words, repeat=2), range(20)):
        said = {"food": food, "service": service}
        text = f"day {day} " + " , ".join(f"{word} {name}" for name, word in said.items() if word)
        rows += [
            {"text": text, "aspect": name, "polarity": words[word]}
            for name, word in said.items()
            if word
        ]
    scorer = trained(tmp_path / "model", file_of(rows), "aspects", epochs=15)
    table = scorer.score(["day 3 great food , appalling service", "day 4 great service"])
    assert table.select(["label", "aspect_food", "aspect_service"]).to_pydict() == {
        "label": ["mixed", "positive"],
        "aspect_food": ["positive", "not_mentioned"],
        "aspect_service": ["negative", "positive"],
    }


def test_an_interrupted_run_resumes_to_the_same_model(tmp_path, monkeypatch):
    unbroken = trained(tmp_path / "unbroken", reviews(), "lstm")
    learn, steps = loop._Run.learn, []

    def learn_until_interrupted(run, *arguments):
        steps.append(run.step)
        if len(steps) == 60:
            raise KeyboardInterrupt
        return learn(run, *arguments)

    monkeypatch.setattr(loop._Run, "learn", learn_until_interrupted)
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path / "broken", reviews(), "lstm")
    assert not (tmp_path / "broken").exists()
    assert trained(tmp_path / "broken", reviews(), "lstm").bundle.hash == unbroken.bundle.hash
    assert 0 < steps[60] < 60


def test_the_adversarial_pass_moves_each_row_equally_far_and_against_its_label(
    tmp_path, monkeypatch
):
    passes, forward = [], Network.forward_fast

    def watched(network, bucket, shift=0):
        logits = forward(network, bucket, shift)
        if network.training:
            passes.append((bucket, shift, logits.detach()[:, 0].diff()[:, 0]))
        return logits

    monkeypatch.setattr(Network, "forward_fast", watched)
    trained(
        tmp_path / "model",
        reviews({"awful": 1, "superb": 5}),
        adversarial=0.3,
        dropout=0,
        word_dropout=0,
    )
    (_, _, plain), (bucket, shift, moved) = passes[-2:]
    rows, _ = pad_packed_sequence(PackedSequence(shift, torch.from_numpy(bucket.batch_sizes)))
    distances = rows.norm(dim=(0, 2)).numpy()
    assert distances.min() > 0
    assert distances.max() == pytest.approx(distances.min(), rel=1e-3)
    # By now every row is right, so against its label is towards the other side.
    assert (moved * plain.sign() < plain.abs()).all()


def test_training_stops_when_validation_gets_worse(tmp_path):
    opposite = reviews({"nice": 1, "poor": 5}, count=20)
    settings = customise("lstm", SMALL | {"epochs": 15, "patience": 2})
    bundle, _ = train([reviews()], tmp_path / "model", settings, validation_files=[opposite])
    assert len(bundle.manifest.history) == 3


def test_fine_tuning_adds_words_and_keeps_the_old_ones(tmp_path):
    start = trained(tmp_path / "start", reviews(), "lstm").bundle
    settings = customise("bilstm", {"learning_rate": 0.02}, start.manifest)
    slang = reviews({"naff": 1, "ace": 5, "awful": 1, "superb": 5})
    bundle, _ = train([slang], tmp_path / "tuned", settings, start=start)
    assert set(bundle.words()[len(start.words()) :]) == {"ace", "naff"}
    texts = [f"the app book room was {word}" for word in ("naff", "ace", "poor", "nice")]
    assert labels(siftwell.load(tmp_path / "tuned"), *texts) == ["negative", "positive"] * 2


def test_fine_tuning_with_another_preset_keeps_the_body_under_a_new_head(tmp_path):
    start = trained(tmp_path / "start", reviews(), "lstm").bundle
    settings = customise("stars", {"learning_rate": 1e-9}, start.manifest)
    bundle, _ = train([reviews()], tmp_path / "stars", settings, start=start)
    assert bundle.labels == tuple("12345")
    name = "recurrent.weight_hh_l0"
    np.testing.assert_allclose(bundle.weights()[name], start.weights()[name], atol=1e-4)
    assert customise(None, {}, bundle.manifest).network.head == "ordinal"


def test_costly_false_positives_raise_the_bar_for_positive(tmp_path):
    scorer = trained(tmp_path / "model", reviews(), "lstm", false_positive_cost=9)
    assert scorer.bundle.manifest.decision_threshold == 0.9
    texts = [f"the app book room was {word}" for word in STARS]
    for row in scorer.score(texts).to_pylist():
        assert (row["label"] == "positive") == (row["p_positive"] > 0.9)


@pytest.mark.parametrize("header", ["", "3 2\n"], ids=["glove", "word2vec"])
def test_pretrained_vectors_set_the_embedding(tmp_path, header):
    path = tmp_path / "vectors.txt"
    path.write_text(f"{header}Awful -1 -1\nsuperb 1 1 \n. . . 0 1\n")
    found = read_vectors(path, {"awful", "superb"})
    assert {word: vector.tolist() for word, vector in found.items()} == {
        "awful": [-1, -1],
        "superb": [1, 1],
    }
    settings = customise("lstm", SMALL | {"learning_rate": 1e-6})
    bundle, _ = train([reviews()], tmp_path / "model", settings, vectors=path)
    embedding, words = bundle.weights()["embedding.weight"][1:], bundle.words()
    np.testing.assert_allclose(embedding[words.index("awful")], [-0.2165] * 2, atol=1e-3)


def test_a_broken_vectors_file_names_its_line(tmp_path):
    (tmp_path / "vectors.txt").write_text("good 1 2\nbad 1\n")
    with pytest.raises(InputError, match="line 2"):
        read_vectors(tmp_path / "vectors.txt", {"good", "bad"})


def test_words_that_keep_the_same_company_start_close():
    topics = np.random.default_rng(0).integers(4, size=10_000).repeat(20)
    ids = topics * 10 + np.random.default_rng(1).integers(10, size=len(topics))
    vectors = cooccurrence_vectors(Sequences(ids, offsets_of([20] * 10_000)), 40, 4)
    assert vectors[0] @ vectors[9] > 0.9
    assert vectors[0] @ vectors[10] < 0


def test_one_class_and_bad_settings_are_refused(tmp_path):
    with pytest.raises(InputError, match="two classes"):
        trained(tmp_path / "model", reviews({"superb": 5}))
    with pytest.raises(InputError, match="--word-dropout"):
        customise("bilstm", {"word_dropout": 5})


@given(st.integers(0, 1000))
def test_a_split_is_stratified_and_keeps_duplicates_and_groups_together(seed):
    draw = np.random.default_rng(seed)
    numbers = draw.integers(500, size=600)
    texts = np.array([draw.choice(["Review {}", "review  {}"]).format(n) for n in numbers], object)
    groups = np.array([f"g{n // 10}" if n % 10 in (1, 2) else None for n in numbers], object)
    targets = np.eye(2, dtype=np.float32)[(numbers % 5 == 0).astype(int), None]
    sides = split(Examples(texts, targets, np.zeros(600, int), groups), 0.2, seed)
    found = [{text.split()[1] for text in side.texts} | set(side.groups) - {None} for side in sides]
    assert not found[0] & found[1]
    np.testing.assert_allclose(sides[1].targets.sum(axis=0), 0.2 * targets.sum(axis=0), atol=3)


def test_the_threshold_holds_on_new_rows_or_says_that_it_cannot():
    draw = np.random.default_rng(0)
    confidence = 1 - 0.5 * draw.random((2, 20_000)) ** 4
    wrong = draw.random(confidence.shape) > confidence
    threshold, finding = choose_threshold(confidence[0], wrong[0], 0.025)
    assert "meets the target" in finding
    assert 0.015 < wrong[1][confidence[1] >= threshold].mean() <= 0.025
    few = confidence[0, :40], wrong[0, :40]
    assert "out of reach" in choose_threshold(*few, 0.025)[1]
    assert choose_threshold(*few, 0.025)[0] < 0.99 == choose_threshold(*few, 0.025, 0.99)[0]


def test_fine_tuning_on_a_few_rows_keeps_the_calibration(tmp_path):
    start = trained(tmp_path / "start", reviews(), "lstm").bundle
    settings = customise(None, {}, start.manifest)
    bundle, _ = train([reviews(count=20)], tmp_path / "tuned", settings, start=start)
    fitted = {"temperature", "threshold", "familiarity", "baseline"}
    assert bundle.manifest.model_dump(include=fitted) == start.manifest.model_dump(include=fitted)
