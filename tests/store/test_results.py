import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from siftwell.errors import ConflictError
from siftwell.models.bundle import read_bundle
from siftwell.store.jobs import results
from tests.support.rig import review_table, reviews
from tests.support.stand_ins.scorer import Scorer

AWKWARD = ["", "007", "NA", "NULL", "9007199254740993", "\\N", "a\n\\.\nb", '",\r\n', "2024-01-01"]
CELLS = (
    st.none() | st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8", min_codepoint=1))
)


@settings(max_examples=15)
@given(rows=st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=30))
@example(rows=[(cell, cell, cell) for cell in [*AWKWARD, None]])
def test_ids_texts_and_kept_columns_come_back_unchanged(rig, rows):
    ids, texts, kept = map(list, zip(*rows, strict=True))
    job = rig.submit([review_table(texts, ids, **{'a "b", c': kept})])
    rig.score(job)

    found = rig.results(job)
    shown = [str(row) if given is None else given for row, given in enumerate(ids, 1)]
    assert found["id"].to_pylist() == shown
    assert found['a "b", c'].to_pylist() == kept
    stored = rig.sql(f"SELECT text FROM scored_reviews WHERE job_id = '{job.id}' ORDER BY position")
    assert [row.text for row in stored] == texts


@pytest.mark.parametrize(
    ("task", "head"),
    [
        ({"classes": ["negative", "positive"]}, "classes"),
        ({"classes": ["negative", "so 'so'", "positive"]}, "classes"),
        ({"classes": ["not_mentioned", "negative", "positive"], "aspects": ["food"]}, "aspects"),
    ],
)
def test_a_models_own_columns_come_back_exactly(rig, monkeypatch, task, head):
    monkeypatch.setattr(results, "PAGE_ROWS", 7)
    texts, model = [*reviews(30), None], rig.make_model(task, head)
    job = rig.add(texts, model=model, threshold=0.7)
    rig.score(job)

    expected = Scorer(read_bundle(model)).score(texts, threshold=0.7)
    expected = expected.drop_columns(["id", "model"])
    assert rig.results(job).select(expected.column_names) == expected
    assert set(rig.results(job)["model"].to_pylist()) == {read_bundle(model).hash}


def test_nul_is_stored_as_a_space(rig):
    job = rig.submit([review_table(["a\0b"], ["1\0"], note=["\0"])])
    assert rig.sql("SELECT id, text, kept ->> 'note' FROM scored_reviews") == [("1 ", "a b", " ")]
    assert job.total == 1


def test_an_unfinished_job_is_not_exported(rig):
    with pytest.raises(ConflictError, match="has not ended"):
        rig.results(rig.add(reviews(3)))


def test_the_most_doubtful_come_first_and_errors_are_left_out(rig):
    texts = ["", *reviews(20)]
    job = rig.add(texts)
    rig.score(job)

    doubtful = rig.database.fetch(results.most_doubtful, job, 3)
    lowest = sorted(rig.results(job)["confidence"].drop_null().to_pylist())[:3]
    assert [review.confidence for review in doubtful] == lowest
    assert all(texts[int(review.id) - 1] == review.text for review in doubtful)
