import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import siftwell
from siftwell.errors import DeviceError, InputError
from siftwell.models.engines.reference import ReferenceEngine

PRAISE = "Wonderful stay: the staff were lovely and the room was spotless."
BLAME = "Terrible. It broke after two days and nobody answered my emails."
REVIEWS = st.lists(st.sampled_from(f"{PRAISE} {BLAME} not but 😡 zzqx".split()), max_size=40).map(
    " ".join
)


@pytest.fixture(scope="module")
def scorer():
    return siftwell.load(device="cpu")


def column(table, name):
    return table[name].to_pylist()


def test_the_result_has_the_documented_columns(scorer):
    table = scorer.score([PRAISE, BLAME])
    assert " ".join(table.column_names) == (
        "id label p_negative p_neutral p_positive language confidence needs_review review_reason "
        "error tokens model"
    )
    assert column(table, "id") == ["1", "2"]
    assert column(table, "label") == ["positive", "negative"]
    assert column(table, "needs_review") == [False, False]
    assert column(table, "tokens") == [13, 13]
    assert scorer.score([]).schema == table.schema
    assert scorer.engine.name.startswith("cpu-")


def test_bad_rows_get_an_error_and_the_rest_a_score(scorer):
    texts = [None, "", " \n\u200b", "<br />", float("nan"), "a" * 100_001, "😡" * 100_000, PRAISE]
    table = scorer.score(texts)
    assert column(table, "error") == [*["empty_text"] * 5, "too_long", None, None]
    assert column(table, "tokens")[:7] == [0] * 6 + [100_000]
    assert column(table, "p_positive")[:6] == column(table, "label")[:6] == [None] * 6
    assert not any(column(table, "needs_review")[:6])


def test_the_end_of_a_long_review_is_read(scorer):
    start = "We arrived on a Monday and left on a Friday. " * 300
    good, bad = column(scorer.score([start + PRAISE * 20, start + BLAME * 20]), "p_positive")
    assert good > bad + 0.05


def test_any_sequence_of_strings_scores_alike(scorer):
    texts = [PRAISE, None, "5"]
    expected = scorer.score(texts)
    for given_texts in (
        iter(texts),
        np.array(texts, object),
        pa.chunked_array([texts[:1], texts[1:]], pa.large_string()),
        pa.array(texts).dictionary_encode(),
        [PRAISE, None, 5],
    ):
        assert scorer.score(given_texts).equals(expected)


def test_nul_and_half_an_emoji_are_scored(scorer):
    assert column(scorer.score(["awful\0thing \ud83d"]), "error") == [None]


def test_ids_come_back_as_given(scorer):
    ids = ["007", "NA", 9007199254740993, None]
    assert column(scorer.score([PRAISE] * 4, ids), "id") == ["007", "NA", "9007199254740993", "4"]


@pytest.mark.parametrize(
    "arguments",
    [
        (PRAISE,),
        ([b"bytes"],),
        ([object()],),
        (None,),
        ([PRAISE], ["a", "b"]),
        ([PRAISE], None, 80),
    ],
)
def test_a_mistaken_call_is_refused(scorer, arguments):
    with pytest.raises(InputError):
        scorer.score(*arguments)


def test_an_unknown_device_is_refused():
    with pytest.raises(DeviceError, match="cpu"):
        siftwell.load(device="cuda:99")


@settings(max_examples=40)
@given(st.lists(REVIEWS, min_size=1, max_size=20), st.data())
def test_a_score_depends_on_neither_neighbours_nor_position(scorer, texts, data):
    together = scorer.score(texts).drop_columns("id").to_pylist()
    rows = data.draw(st.lists(st.sampled_from(range(len(texts))), min_size=1, max_size=8))
    apart = scorer.score([texts[row] for row in rows]).drop_columns("id").to_pylist()
    assert apart == [together[row] for row in rows]


def test_threads_and_slices_change_no_score(scorer, monkeypatch):
    texts = [f"{PRAISE * (row % 7)} {row} {BLAME * (row % 5)}" for row in range(300)]
    expected = scorer.score(texts)
    monkeypatch.setattr("siftwell.models.scorer._MOST_SLICE_BYTES", 20_000)
    monkeypatch.setattr(scorer, "threads", 3)
    with ThreadPoolExecutor(2) as pool:
        assert all(table.equals(expected) for table in pool.map(scorer.score, [texts] * 2))


@settings(max_examples=20)
@given(st.lists(REVIEWS.filter(bool), min_size=1, max_size=8), st.floats(0, 1))
def test_a_row_is_flagged_exactly_when_it_is_doubtful_or_unfamiliar(scorer, texts, threshold):
    for row in scorer.score(texts, threshold=threshold).to_pylist():
        chances = [row[f"p_{label}"] for label in scorer.bundle.labels]
        assert sum(chances) == pytest.approx(1, abs=2e-6)
        assert row["confidence"] == max(chances)
        if row["review_reason"] != "unfamiliar_text":
            assert row["confidence"] == row[f"p_{row['label']}"]
            doubtful = row["confidence"] < threshold
            assert row["review_reason"] == ("low_confidence" if doubtful else None)
        assert row["needs_review"] == (row["review_reason"] is not None)


def test_the_reference_engine_gives_the_same_probabilities(scorer, monkeypatch):
    texts = [PRAISE, BLAME, f"{PRAISE} {BLAME}" * 9, "It was fine, I suppose."]
    tuned = column(scorer.score(texts), "p_positive")
    monkeypatch.setattr(scorer, "engine", ReferenceEngine(scorer.weights))
    assert column(scorer.score(texts), "p_positive") == pytest.approx(tuned, abs=0.02)


def test_a_score_that_is_not_a_number_is_an_error(scorer, monkeypatch):
    right = scorer.engine.logits
    monkeypatch.setattr(
        scorer.engine,
        "logits",
        lambda bucket: np.where(bucket.lengths[:, None, None] == 1, np.nan, right(bucket)),
    )
    table = scorer.score(["good", PRAISE])
    assert column(table, "error") == ["scoring_failed", None]
    assert column(table, "label") == [None, "positive"]


def test_running_out_of_memory_halves_the_buckets_and_loses_nothing(scorer, monkeypatch):
    texts = [f"{row} {PRAISE}" for row in range(250)]
    expected, right = scorer.score(texts), scorer.engine.logits

    def logits_within(limit):
        def logits(bucket):
            if len(bucket.ids) > limit:
                raise MemoryError
            return right(bucket)

        return logits

    monkeypatch.setattr(scorer.engine, "max_tokens", 4096)
    monkeypatch.setattr(scorer.engine, "logits", logits_within(1500))
    assert scorer.score(texts).equals(expected)
    monkeypatch.setattr(scorer.engine, "logits", logits_within(0))
    with pytest.raises(DeviceError, match="out of memory"):
        scorer.score(texts)


def test_highlights_point_at_the_telling_words(scorer):
    text = "We came on Monday.<br />The room was disgusting."
    (highlights,), (nothing,) = scorer.explain([text], top=2), scorer.explain([""])
    assert "disgusting" in [text[found.start : found.end] for found in highlights]
    assert nothing == []


def test_the_shipped_aspects_model_tells_food_from_service():
    (row,) = siftwell.load("aspects").score(["Great food, appalling service"]).to_pylist()
    assert (row["aspect_food"], row["aspect_service"]) == ("positive", "negative")
    assert row["label"] == "mixed"


def test_the_shipped_stars_model_orders_praise_above_blame():
    scorer = siftwell.load("stars", "cpu")
    assert column(scorer.score([PRAISE, BLAME]), "label") == ["5", "1"]
    assert scorer.engine.name.startswith("cpu-")


def test_a_scorer_travels_to_another_process_as_its_bundle(scorer):
    sent = pickle.dumps(scorer)
    assert len(sent) < 1.01 * sum(map(len, scorer.bundle.files.values()))
    assert pickle.loads(sent).score(["Fine."]) == scorer.score(["Fine."])


def test_scoring_on_a_cpu_loads_no_pytorch():
    program = "import siftwell, sys; siftwell.load(device='cpu').explain(['Fine.'])"
    subprocess.run(
        [sys.executable, "-c", f"{program}; assert 'torch' not in sys.modules"], check=True
    )
