import json
from pathlib import Path

import numpy as np
import pytest

import siftwell
from siftwell.errors import BundleError, InputError
from siftwell.models.bundle import (
    FILES,
    build_bundle,
    find_bundle,
    read_bundle,
    shipped_names,
    write_bundle,
)
from siftwell.models.scorer import Scorer
from siftwell.registry.lookup import open_bundle


@pytest.fixture
def folder(tmp_path):
    write_bundle(find_bundle(), tmp_path / "copy")
    return tmp_path / "copy"


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_bundle_is_found_by_its_hash(name):
    bundle = find_bundle(name)
    assert open_bundle(bundle.hash).files == bundle.files


def test_the_hash_follows_the_content_not_the_folder(folder):
    original = find_bundle()
    assert read_bundle(folder).hash == original.hash
    weights = original.weights()
    weights["head.bias"] = weights["head.bias"] + 1
    assert build_bundle(original.manifest, original.words(), weights).hash != original.hash


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("harm", ["cut short", "missing"])
def test_a_damaged_bundle_is_refused_in_one_line_that_names_the_file(folder, name, harm):
    path = folder / name
    path.unlink() if harm == "missing" else path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(BundleError, match=f"^[^\n]*{name}[^\n]*Copy the whole bundle[^\n]*$"):
        siftwell.load(folder)


def test_a_vocabulary_of_the_right_size_in_another_order_is_refused(folder):
    (folder / "vocabulary.json").write_text(json.dumps(find_bundle().words()[::-1]))
    with pytest.raises(BundleError, match="not the vocabulary that its weights"):
        read_bundle(folder)


def test_weights_that_do_not_fit_or_are_not_numbers_are_refused():
    bundle = find_bundle()
    with pytest.raises(BundleError, match="does not match its vocabulary"):
        Scorer(build_bundle(bundle.manifest, bundle.words()[:-1], bundle.weights()))
    broken = bundle.weights() | {"head.bias": np.full(2, np.nan)}
    with pytest.raises(BundleError, match="not numbers"):
        Scorer(build_bundle(bundle.manifest, bundle.words(), broken))


def test_a_newer_format_asks_for_an_upgrade(folder):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 3, "novelty": 1}))
    with pytest.raises(BundleError, match="Upgrade Siftwell"):
        read_bundle(folder)


def test_writing_replaces_nothing(folder):
    bundle = find_bundle()
    write_bundle(bundle, folder)
    other = build_bundle(bundle.manifest, bundle.words()[::-1], bundle.weights())
    with pytest.raises(InputError, match="already exists"):
        write_bundle(other, folder)
    assert read_bundle(folder).hash == bundle.hash
    assert list(folder.parent.glob(".*")) == []


def test_an_unknown_model_lists_the_shipped_ones():
    with pytest.raises(BundleError, match=r"no model 'best'.*default"):
        siftwell.load("best")


def test_a_bundle_of_format_1_gives_the_results_that_its_release_gave():
    released = Path(__file__).with_name("released")
    expected = json.loads((released / "format_1_results.json").read_text("utf-8"))
    scorer = Scorer(read_bundle(released / "format_1"))
    for text, row in expected.items():
        assert scorer.score([text]).to_pylist() == [pytest.approx(row, abs=1e-4)]
