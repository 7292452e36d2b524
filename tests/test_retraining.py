"""The loop from a queue's verdicts to a promoted model, with a small model that really learns."""

import csv
import json
from itertools import product

import pytest
from click.testing import CliRunner

from siftwell import load
from siftwell.cli import main
from siftwell.models.bundle import read_bundle
from siftwell.models.training import rehearsal

SMALL = "--cell gru --layers 1 --units 8 --embedding 8 --epochs 6 --learning-rate 0.03"
KNOWN = {"good": "positive", "great": "positive", "bad": "negative", "awful": "negative"}
SLANG = {"peng": "positive", "naff": "negative"}
THINGS = ("room", "food", "film", "app", "book")
PLACES = [f"{a}{b}" for a, b in product(("north", "south", "old", "new"), "abcdefghij")]


def reviews(words, places=PLACES):
    every = product(THINGS, words, places)
    return {f"the {thing} in {place} was {word}": words[word] for thing, word, place in every}


def write(path, labels):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *labels.items()])
    return path


@pytest.fixture(scope="module")
def first_model(tmp_path_factory):
    """It knows the plain words, and doubts the slang."""
    folder = tmp_path_factory.mktemp("first")
    rows = write(folder / "rows.csv", reviews(KNOWN | dict.fromkeys(SLANG, "neutral")))
    arguments = ["train", str(rows), "-o", str(folder / "model"), *SMALL.split()]
    assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
    return folder / "model"


@pytest.fixture
def verdicts(first_model, siftwell, tmp_path, monkeypatch):
    """The first model is current, has scored a shop's reviews, and its queue is answered."""
    monkeypatch.setenv("SIFTWELL_AUDIT_SHARE", "0.05")
    monkeypatch.setattr(rehearsal, "_ROWS", 200)
    monkeypatch.setattr(rehearsal, "_WEIGHT", 20)
    truth = reviews(KNOWN) | reviews(SLANG, PLACES[:15])
    siftwell("model", "promote", first_model, "--force")
    siftwell("score", write(tmp_path / "shop.csv", truth), "--source", "shop", "--threshold", 0.9)
    sheet = tmp_path / "sheet.jsonl"
    siftwell("review", "export", "-o", sheet)
    items = map(json.loads, sheet.read_text().splitlines())
    sheet.write_text("\n".join(json.dumps(i | {"verdict": truth[i["text"]]}) for i in items))
    siftwell("review", "import", sheet)
    siftwell("review", "verdicts", "-o", tmp_path / "verdicts.csv")
    return tmp_path / "verdicts.csv"


def test_verdicts_make_a_better_model_that_is_promoted(
    each_database, first_model, verdicts, siftwell, tmp_path
):
    tuned = tmp_path / "tuned"
    said = siftwell("train", verdicts, "--from", first_model, "-o", tuned, "--learning-rate", 0.02)
    audits = [row["reason"] for row in csv.DictReader(verdicts.open())].count("audit")
    assert audits and f"Calibrated on 475 ordinary reviews and {audits} audits" in said.stderr
    # Of the traffic, and not of the verdicts, most of which the first model flagged.
    assert read_bundle(tuned).manifest.baseline.rows == 475

    unseen = write(tmp_path / "unseen.csv", reviews(KNOWN | SLANG, PLACES[30:]))
    table = siftwell("model", "promote", tuned, unseen).stdout
    assert table.splitlines()[1].split()[::7] == ["Accuracy", "better"]
    labels = load().score([f"the app in newj was {word}" for word in SLANG])["label"]
    assert labels.to_pylist() == list(SLANG.values())
    assert "on: Accuracy" in siftwell("model", "promote", first_model, unseen, status=1).stderr


def test_away_from_the_database_a_file_stands_for_the_traffic_or_the_calibration_stays(
    first_model, verdicts, siftwell, tmp_path, monkeypatch
):
    monkeypatch.setenv("SIFTWELL_HOME", str(tmp_path / "elsewhere"))
    command = ("train", verdicts, "--from", first_model, "--epochs", 1, "-o")
    assert "--unlabelled" in siftwell(*command, tmp_path / "alone").stderr
    before, alone = (read_bundle(each).manifest for each in (first_model, tmp_path / "alone"))
    assert (alone.temperature, alone.threshold) == (before.temperature, before.threshold)

    said = siftwell(*command, tmp_path / "beside", "--unlabelled", tmp_path / "shop.csv")
    assert "Calibrated on 475 ordinary reviews" in said.stderr
    assert not (tmp_path / "elsewhere").exists()
