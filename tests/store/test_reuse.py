import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftwell.errors import InputError
from siftwell.store.jobs.input_rows import review_rows
from siftwell.store.sources.reuse import review_keys
from tests.support.rig import review_table, reviews
from tests.support.stand_ins.scorer import RAISE, Scorer


def scored_anew(rig, rows, **options):
    """The job of these (id, text) rows, and the texts that reached the model for it."""
    earlier = len(rig.reports("calls"))
    parts = [rows[at : at + 7] for at in range(0, len(rows), 7)]
    tables = [review_table([t for _, t in part], [i for i, _ in part]) for part in parts]
    job = rig.submit(tables, **{"source": "shop"} | options)
    rig.score(job)
    return job, sorted(text for call in rig.reports("calls")[earlier:] for text in call["texts"])


def test_only_new_and_edited_reviews_are_scored_whatever_the_nights_bring(rig):
    draw, seen = random.Random(4), set()
    for _ in range(4):
        rows = [
            (draw.choice([None, "", *"abcdef"]), draw.choice(["", *reviews(4)]))
            for _ in range(draw.randrange(10, 25))
        ]
        threshold = draw.uniform(0.5, 1)
        job, texts = scored_anew(rig, rows, threshold=threshold)
        assert texts == sorted(row[1] for row in rows if row not in seen)
        assert rig.status(job).reused == sum(row in seen and row[1] != "" for row in rows)
        empty = {index: "empty_text" for index, row in enumerate(rows) if not row[1]}
        rig.assert_promise_kept(job, [text for _, text in rows], empty)
        fresh, _ = scored_anew(rig, rows, threshold=threshold, source=None)
        assert rig.results(job) == rig.results(fresh)
        seen |= set(rows)


def test_an_unchanged_source_is_done_once_accepted_and_queues_its_newly_flagged_rows(rig):
    table = review_table([*reviews(30), ""])
    rig.score(rig.submit([table], source="shop", threshold=0))
    job = rig.submit([table], source="shop", threshold=1)
    status = rig.status(job)
    assert (status.state, status.reused, status.flagged, status.errors) == ("done", 30, 30, 1)
    assert rig.sql("SELECT count(*) FROM review_items WHERE reason = 'low_confidence'") == [(30,)]


def test_scores_are_shared_neither_between_sources_nor_between_models(rig):
    rows = list(zip("abc", reviews(3), strict=True))
    stars = rig.make_model({"classes": list("12345")}, "ordinal")
    first, _ = scored_anew(rig, rows, model=stars)
    assert scored_anew(rig, rows)[1] == reviews(3)
    assert scored_anew(rig, rows, source="other")[1] == reviews(3)
    again, texts = scored_anew(rig, rows, model=stars)
    assert texts == []
    assert rig.results(again) == rig.results(first)


def test_unfamiliar_text_stays_flagged_at_any_threshold(make_rig, monkeypatch):
    rig, usual = make_rig(), Scorer.row
    unfamiliar = {"needs_review": True, "review_reason": "unfamiliar_text"}
    monkeypatch.setattr(Scorer, "row", lambda *given: usual(*given) | unfamiliar)
    scored_anew(rig, [("a", "sehr gut")])
    for threshold in (0, 1):
        job, texts = scored_anew(rig, [("a", "sehr gut")], threshold=threshold)
        assert (texts, rig.results(job).select(unfamiliar).to_pylist()) == ([], [unfamiliar])


def test_a_row_that_failed_is_tried_again(make_rig):
    rig, rows = make_rig(max_attempts=1), [("a", "fine"), ("b", RAISE)]
    scored_anew(rig, rows)
    rig.cue("cured")
    assert scored_anew(rig, rows)[1] == [RAISE]


def test_a_load_that_fails_leaves_no_reused_score_behind(make_rig):
    rig = make_rig()
    rig.score(rig.add(reviews(3), source="shop"))

    def tables():
        yield review_table(reviews(3))
        raise InputError("The file is cut short.")

    with pytest.raises(InputError):
        rig.submit(tables(), source="shop")
    assert rig.sql("SELECT count(*) FROM scores") == [(3,)]


@given(st.sets(st.text("019aé\n\v", max_size=5), min_size=1))
def test_each_id_has_a_key_of_its_own_and_numbered_ones_are_neighbours(ids):
    ids = [*ids, "r-41998", "r-41999"]
    rows = review_rows(review_table(["text"] * (len(ids) + 1), [None, *ids]), 1)
    keys = [review_keys(source, rows).tolist() for source in ("web", "web1")]
    assert len({*keys[0], *keys[1]}) == 2 * len(rows)
    assert keys[0][-1] - keys[0][-2] == 1
