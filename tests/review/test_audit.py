import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftwell.review.agreement import audit_rate
from siftwell.store.review.counts import AuditTally
from tests.support.review_queue import confidence, label, opposite
from tests.support.rig import reviews


def rate_of(wrong, judged):
    return audit_rate(AuditTally("model", judged, wrong, 0, judged, wrong, 0, judged), "name")


def test_audits_are_a_blind_steady_sample_spread_through_the_queue(each_database, make_queue):
    queue = make_queue(audit_share=0.2, batch_bytes=50_000)
    job = queue.score(reviews(1000), threshold=0.7)
    rows = queue.export()
    audits = [row for row in rows if confidence(row["text"]) >= 0.7]
    assert len(rows) - len(audits) == queue.rig.status(job).flagged
    assert 0.15 < len(audits) / (1000 - queue.rig.status(job).flagged) < 0.25
    assert all(not any(list(row.values())[5:9]) for row in audits)
    assert all(any(row in audits for row in rows[at : at + 100]) for at in range(0, 400, 100))
    order = [confidence(row["text"]) for row in audits]
    assert abs(np.corrcoef(order, range(len(order)))[0, 1]) < 0.3
    assert queue.export(again=True, reason="audit") == audits

    queue.score(reviews(1000)[::-1], threshold=0.7)
    assert queue.export() == []
    queue.score([audits[0]["text"]])
    [now_flagged] = [row for row in queue.export(again=True) if row["text"] == audits[0]["text"]]
    assert now_flagged["review_reason"] == "low_confidence"


def test_only_audits_count_towards_the_error_rate(each_database, make_queue):
    queue = make_queue(audit_share=1)
    queue.score(reviews(40), threshold=0.7, source="web")
    queue.answer(queue.export(reason="low_confidence"), opposite)
    assert queue.status().audit is None

    audits = queue.export()
    queue.answer(audits[:2], opposite)
    queue.answer(audits[2:3], lambda _: "mixed")
    queue.answer(audits[3:5], lambda _: "cannot_judge")
    queue.answer(audits[5:12], label)
    audit = queue.status().audit
    assert (audit.judged, audit.wrong, audit.error_rate) == (10, 3, 0.3)
    assert (audit.opposite, audit.near_misses, audit.opposite_rate) == (2, 1, 0.2)
    assert (audit.low, audit.high) == pytest.approx((0.1078, 0.6032), abs=1e-4)
    assert queue.status(question="stars").audit is None

    # Scoring it all again counts nothing twice, and a later model gets no credit for old verdicts.
    queue.score(reviews(40), threshold=0.7)
    model = queue.rig.make_model({"classes": ["negative", "neutral", "positive"]})
    queue.score(reviews(40), threshold=0.7, model=model)
    assert queue.status().audits == [audit]


def test_a_text_weighs_as_many_rows_as_have_it(make_queue, siftwell):
    queue = make_queue(audit_share=1)
    queue.score(["common"] * 3 + ["rare"], threshold=0)
    queue.answer(queue.export(), lambda text: opposite(text) if text == "common" else label(text))
    audit = queue.status().audit
    assert (audit.judged, audit.wrong, audit.error_rate) == (2, 1, 0.75)
    assert "weighted by their 4 copies" in siftwell("review", "status").stdout


def test_each_models_rate_stands_under_its_name(make_queue, siftwell):
    queue = make_queue(audit_share=1)
    queue.score(reviews(4), threshold=0, model="default")
    queue.answer(queue.export(), label)
    queue.score(["text"], threshold=0, model="stars")
    queue.answer(queue.export(), "3")
    rates = [(each.name, each.judged, each.error_rate) for each in queue.status().audits]
    assert rates == [("stars", 1, 1), ("default", 4, 0)]
    said = siftwell("review", "status").stdout
    assert "model default accepted: 0.0%" in said and "weighted" not in said


@given(st.integers(0, 10**6), st.integers(0, 10**6))
def test_the_interval_holds_the_rate(wrong, right):
    rate = rate_of(wrong, wrong + right or 1)
    assert 0 <= rate.low <= rate.error_rate <= rate.high <= 1 and rate.low < rate.high


def test_the_interval_covers_the_truth_19_times_in_20():
    rates = [
        rate_of(int(wrong), 300) for wrong in np.random.default_rng(0).binomial(300, 0.04, 2000)
    ]
    assert 0.93 < np.mean([rate.low <= 0.04 <= rate.high for rate in rates]) < 0.97
