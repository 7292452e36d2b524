import json
import shutil
from pathlib import Path

import pytest

from siftwell.errors import BundleError
from siftwell.models.bundle import build_bundle, find_bundle, write_bundle
from siftwell.models.evaluation.suite import shipped_cases
from siftwell.models.manifest import Manifest
from siftwell.registry.lookup import open_bundle
from siftwell.settings import read_settings
from tests.support.stand_ins.scorer import Scorer

LABELLED = [("own good", "positive"), ("own bad", "negative")]
TRUTH = {case.text: case.label for case in shipped_cases()} | dict(LABELLED)


@pytest.fixture
def make_model(tmp_path, monkeypatch):
    """A model that knows every answer, except for texts that hold one of the words it is given."""

    def row(scorer, text, threshold):
        truth = TRUTH.get(text, "positive")
        is_wrong = any(word in text for word in scorer.bundle.words()[:3])
        positive = (truth == "positive") != is_wrong
        return {
            "label": "positive" if positive else "negative",
            "p_negative": float(not positive),
            "p_positive": float(positive),
            "confidence": 0.5 if truth == "doubtful" else 1.0,
            "needs_review": truth == "doubtful",
            "review_reason": "low_confidence" if truth == "doubtful" else None,
            "tokens": 1,
        }

    monkeypatch.setattr(Scorer, "row", row)

    def make(*wrong_on):
        manifest = Manifest(tokenizer={}, network={}, task={"classes": ["negative", "positive"]})
        bundle = build_bundle(manifest, wrong_on, {})
        write_bundle(bundle, tmp_path / bundle.hash)
        return tmp_path / bundle.hash

    return make


def current(siftwell):
    entries = json.loads(siftwell("model", "list", "--json").stdout)
    return [entry["name"] for entry in entries if entry["current"]]


def test_new_jobs_follow_promotions_and_rollbacks_and_old_ones_do_not(rig, siftwell, make_model):
    folders = {"v1": make_model("@1"), "v2": make_model("@2")}
    jobs = []
    for name, folder in folders.items():
        siftwell("model", "add", name, folder)
        shutil.rmtree(folder)
        # The first has other labels than the shipped model.
        siftwell("model", "promote", name, *["--force"] * (name == "v1"))
        jobs.append(rig.add(["good"], model=None))
    assert [rig.score(job).model for job in jobs] == [folder.name for folder in folders.values()]
    assert (open_bundle(None).hash, open_bundle("v1").hash) == (jobs[1].model, jobs[0].model)
    assert rig.add(["good"], model="default").model == find_bundle().hash
    assert "already" in siftwell("model", "promote", "v2").stdout

    for name in ("v1", "default"):
        siftwell("model", "rollback")
        assert current(siftwell) == [name]
    assert "no promotion" in siftwell("model", "rollback", status=1).stderr


def test_a_regression_is_refused_unless_forced(make_rig, siftwell, make_model, write_csv):
    rig = make_rig()
    data = write_csv("labelled.csv", LABELLED, ("text", "label"))
    siftwell("model", "promote", make_model("@"), "--force")
    siftwell("model", "add", "negation", make_model("e"))
    siftwell("model", "add", "domain", make_model("own good"))
    stars = rig.make_model({"classes": list("12345")}, "ordinal")

    assert "on: Suite passed" in siftwell("model", "promote", "negation", status=1).stderr
    assert "on: Accuracy" in siftwell("model", "promote", "domain", data, status=1).stderr
    assert "other labels" in siftwell("model", "promote", stars, status=1).stderr
    assert current(siftwell) == [None]
    assert "regression" in siftwell("model", "promote", "domain", data, "--force").stdout
    assert current(siftwell) == ["domain"]


def test_a_loss_on_the_suite_warns_and_compare_changes_nothing(make_rig, siftwell, make_model):
    make_rig()
    whole, no_negation = make_model("@"), make_model("n't")
    siftwell("model", "promote", whole, "--force")
    found = json.loads(siftwell("model", "compare", whole, no_negation, "--json").stdout)
    assert {check["name"]: check["finding"] for check in found["checks"]}["Suite passed"] == "worse"
    assert open_bundle(None).hash == found["current"] == whole.name
    assert "Warning, worse: Suite passed" in siftwell("model", "promote", no_negation).stderr
    assert open_bundle(None).hash == no_negation.name


def test_two_models_are_compared_on_a_source_without_labels(rig, siftwell, make_model, write_csv):
    whole, blind = make_model("@"), make_model("soup")
    reviews = [("r1", "nice soup"), ("r2", "nice tea"), ("r3", "soup again")]
    for night in (reviews, [("r3", "tea again")]):
        siftwell("score", write_csv("shop.csv", night), "--model", whole, "--source", "shop")
    command = ("model", "compare", whole, blind, "--source")

    found = json.loads(siftwell(*command, "shop", "--json").stdout)["source"]
    assert (found["rows"], found["changed"], found["changed_unflagged"]) == (3, 1, 1)
    assert found["labels"] == {"positive": {"positive": 2, "negative": 1}}
    assert siftwell(*command, "shop").stdout.endswith("r1: positive → negative: nice soup\n")
    assert "Check its spelling" in siftwell(*command, "shpo", status=1).stderr


def test_a_name_means_one_model_for_good(make_rig, siftwell, make_model):
    make_rig()
    for _ in range(2):
        siftwell("model", "add", "v1", make_model("@1"))
    for name in ("v1", "default", "0123456789abcdef", "a/b"):
        siftwell("model", "add", name, make_model("@2"), status=1)
    assert open_bundle("v1").hash == make_model("@1").name


def test_a_request_from_outside_cannot_name_a_folder(make_rig):
    rig = make_rig()
    with pytest.raises(BundleError, match="no model"):
        rig.add(["good"], allow_folder=False)
    stored = rig.add(["good"]).model
    assert rig.add(["good"], model=Path(rig.model).name, allow_folder=False).model == stored


def test_opening_a_model_creates_no_database():
    assert open_bundle(None).hash == find_bundle().hash
    assert not read_settings().home.exists()
