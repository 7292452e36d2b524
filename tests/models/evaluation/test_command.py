"""`evaluate`, and what `train` prints, with a tiny model that is really trained."""

import json
from itertools import product

import pytest
from click.testing import CliRunner

from siftwell.cli import main
from siftwell.models.bundle import read_bundle
from siftwell.service import Service
from siftwell.store.registry import save_bundle

TINY = "--cell gru --layers 1 --units 8 --embedding 8 --epochs 12 --learning-rate 0.05"


def siftwell(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    words = {"good": 1, "great": 1, "bad": 0, "awful": 0}
    things = ("room", "food", "film", "app", "book")
    rows = [
        f"the {thing} was {word} on day {day},{words[word]}"
        for thing, word, day in product(things, words, range(8))
    ]
    (folder / "reviews.csv").write_text("\n".join(["text,label", *rows]))
    result = siftwell("train", folder / "reviews.csv", "-o", folder / "model", *TINY.split())
    assert result.exit_code == 0, result.output
    return folder, result.stdout


@pytest.fixture
def evaluate(trained, tmp_path, monkeypatch):
    folder, _ = trained
    monkeypatch.chdir(tmp_path)
    return lambda *more: siftwell(
        "evaluate", folder / "reviews.csv", "--model", folder / "model", *more
    )


def test_training_ends_with_held_out_figures_and_the_suite(trained):
    _, printed = trained
    assert "On 16 rows held out" in printed
    assert "Balanced accuracy" in printed and "distant_negation" in printed


def test_stdout_holds_only_json_and_no_database_is_touched(evaluate, tmp_path):
    (tmp_path / "more.csv").write_text("text,label\nthe room was awful,1\nno label,\n")
    result = evaluate("more.csv", "--json", "--threshold", "0", "-o", "report.html")
    found = json.loads(result.stdout)
    assert (found["rows"], found["left_out"], found["threshold"]) == (161, 1, 0)
    assert found["accuracy"] == pytest.approx(160 / 161)
    assert list(found["baselines"]) == ["model", "word_list", "tf_idf"]
    assert [each["text"] for each in found["mistakes"]] == ["the room was awful"]
    assert "Left out 1 row" in result.stderr
    assert ">awful</mark>" in (tmp_path / "report.html").read_text("utf-8")
    assert not (tmp_path / "home").exists()


def test_own_cases_are_printed_as_plain_text(evaluate, tmp_path):
    (tmp_path / "cases.csv").write_text("capability,text,label\nmy\aown,the app was good,pos\n")
    printed = evaluate("--cases", "cases.csv", "--no-baselines").stdout
    assert printed.splitlines()[-1].split()[:3] == ["my", "own", "1/1"]
    assert "TF-IDF" not in printed


def test_a_model_that_a_job_stored_is_found_by_its_hash(evaluate, trained):
    bundle = read_bundle(trained[0] / "model")
    with Service() as service:
        service.database.commit(save_bundle, bundle.hash, bundle.files, bundle.result_schema)
    result = evaluate("--model", bundle.hash, "--json", "--no-baselines")
    assert json.loads(result.stdout)["model"] == bundle.hash


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o report.csv", "ends in .html"),
        ("-o missing/report.html", "no folder"),
        ("--threshold 2", "from 0 to 1"),
        ("--model nonesuch", "nonesuch"),
        ("--cases missing.csv", "missing.csv"),
        ("--no-baselines --baseline-train other.csv", "Leave one out"),
    ],
)
def test_bad_input_gets_one_line(evaluate, arguments, message):
    result = evaluate(*arguments.split())
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr.splitlines()[-1]
