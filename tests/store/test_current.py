"""A source's current reviews."""

import json
import os
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from siftwell.errors import InputError
from siftwell.retention.pruning import prune_jobs
from siftwell.scheduler.control import cancel_job, fail_job, retry_job
from siftwell.scheduler.loading import Carried
from siftwell.scheduler.submit import JobRequest, carriable_job
from siftwell.store.jobs import results
from siftwell.store.review.tables import item_key
from siftwell.store.sources.reading import stream_current
from tests.support.review_queue import Queue
from tests.support.rig import ITEM_TEXTS, review_table, reviews
from tests.support.stand_ins.scorer import Scorer, probability

ROUNDS = 4 * int(os.environ.get("WALKS", 1))


def add(rig, texts_by_id, **options):
    table = review_table(list(texts_by_id.values()), list(texts_by_id))
    return rig.submit([table], **{"source": "shop", "threshold": 1} | options)


def scored(rig, texts_by_id, **options):
    rig.score(job := add(rig, texts_by_id, **options))
    return job


def current(rig, column="text"):
    return dict(rig.sql(f"SELECT id, {column} FROM current_reviews WHERE source = 'shop'"))


def waiting(rig):
    query = f"SELECT text FROM review_items JOIN {ITEM_TEXTS} USING (item) WHERE verdict_id IS NULL"
    found = {text for (text,) in rig.sql(query)}
    assert rig.sql("SELECT count(*) FROM review_items WHERE verdict_id IS NULL") == [(len(found),)]
    return found


def exported(rig):
    schema, pages = stream_current(rig.database, "shop")
    return pa.concat_tables([schema.empty_table(), *pages]).to_pylist()


def test_the_source_follows_its_jobs_in_the_order_of_their_submission(rig, siftwell):
    """Jobs overlap and end in any order. Ids repeat, texts come back, and old jobs are pruned."""
    draw, expected = random.Random(14), {}
    for _ in range(12):
        jobs = []
        for _ in range(draw.randint(1, 3)):
            ids = draw.choices("abcdef", k=draw.randrange(8))
            texts = [f"{name} says {draw.randrange(3)}" for name in ids]
            is_snapshot = draw.random() < 0.4
            tables = [review_table(texts[at : at + 3], ids[at : at + 3]) for at in (0, 3, 6)]
            job = rig.submit(tables, source="shop", threshold=1, snapshot=is_snapshot)
            expected = ({} if is_snapshot and ids else expected) | dict(
                zip(ids, texts, strict=True)
            )
            jobs.append((job, ids, texts))
        for job, ids, texts in draw.sample(jobs, len(jobs)):
            rig.score(job)
            rig.assert_promise_kept(job, texts)
            query = (
                f"SELECT id, text FROM scored_reviews WHERE job_id = '{job.id}' ORDER BY position"
            )
            assert rig.sql(query) == list(zip(ids, texts, strict=True))
        if draw.random() < 0.3:
            siftwell("prune", "--older-than", 0)
        assert current(rig) == expected == {row["id"]: row["text"] for row in exported(rig)}
        assert current(rig, "p_positive") == {k: probability(v) for k, v in expected.items()}
        assert waiting(rig) == set(expected.values())


def test_jobs_of_one_source_may_end_while_others_load_and_a_prune_runs(postgres, make_rig):
    rig, sent = make_rig(batch_bytes=500), {}

    def send(seed):
        draw = random.Random(seed)
        for _ in range(ROUNDS):
            night = {
                str(n): f"text {draw.randrange(3)} {n % 5}" for n in draw.sample(range(20), 15)
            }
            job = add(rig, night, snapshot=(is_snapshot := draw.random() < 0.3))
            sent[job.number] = night, is_snapshot
            rig.score(job)
            rig.sql(f"UPDATE jobs SET ended_at = '2001-01-01' WHERE number = {job.number}")
            prune_jobs(rig.service, timedelta(1))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(send, range(3)))
    expected = {}
    for _, (night, is_snapshot) in sorted(sent.items()):
        expected = ({} if is_snapshot else expected) | night
    assert current(rig) == expected and waiting(rig) == set(expected.values())


def test_a_job_that_was_overtaken_undoes_nothing_and_holds_prune_up_only_for_a_while(rig):
    scored(rig, {"a": "as it is"})
    slow, forgotten = add(rig, {"a": "for a moment"}), add(rig, {"b": "never scored"})
    scored(rig, {"a": "as it is"})
    scored(rig, {"c": "the latest"})
    assert prune_jobs(rig.service, timedelta(0)).jobs == 1
    rig.score(slow)
    assert current(rig)["a"] == "as it is"
    rig.sql(f"UPDATE jobs SET loaded_at = '2001-01-01' WHERE number = {forgotten.number}")
    assert prune_jobs(rig.service, timedelta(0)).jobs == 2


def test_a_night_stores_only_what_changed_in_whatever_order_it_comes(rig, siftwell):
    night = dict(zip(map(str, range(40)), reviews(40), strict=True))
    first = scored(rig, night)
    night = dict(reversed((night | {"7": "edited", "new": "new"}).items()))
    second = scored(rig, night, snapshot=True)
    counts = "SELECT (SELECT count(*) FROM reviews), count(*) FROM scores"
    assert rig.sql(counts) == [(42, 42)]
    assert rig.status(second).reused == 39
    rig.assert_promise_kept(first, reviews(40))
    assert (
        json.loads(siftwell("review", "status", "--job", second.id, "--json").stdout)["open"] == 41
    )

    siftwell("prune", "--older-than", 0)
    assert rig.sql(counts) == [(41, 41)]
    rig.assert_promise_kept(second, list(night.values()))
    assert rig.results(second)["id"].to_pylist() == list(night)
    assert len(rig.database.fetch(results.most_doubtful, second, 50)) == 41


def test_only_a_snapshot_that_is_done_deletes(rig):
    scored(rig, before := {"a": "one", "b": "two"})
    scored(rig, {}, snapshot=True)
    fail_job(rig.service, add(rig, {"a": "failed"}, snapshot=True), "Broken.")
    cancel_job(rig.service, cancelled := add(rig, {"a": "edited"}, snapshot=True))

    def cut_short():
        yield review_table(["one"], ["a"])
        raise InputError("The file is cut short.")

    with pytest.raises(InputError):
        rig.submit(cut_short(), source="shop", snapshot=True)
    assert current(rig) == before and waiting(rig) == {"one", "two"}
    retry_job(rig.service, cancelled)
    rig.score(cancelled)
    assert current(rig) == {"a": "edited"} and waiting(rig) == {"edited"}
    with pytest.raises(InputError, match="Name that source"):
        JobRequest(snapshot=True)


def test_a_snapshot_with_no_text_at_all_deletes_nothing(rig):
    scored(rig, {"a": "one", "b": "two"})
    scored(rig, {"c": ""}, snapshot=True)
    assert current(rig) == {"a": "one", "b": "two", "c": ""}
    scored(rig, {"a": "one"}, snapshot=True)
    assert current(rig) == {"a": "one"}


def test_verdicts_stay_and_apply_to_rows_with_no_label_under_a_later_model(rig, monkeypatch):
    first = scored(rig, {"a": "judged", "b": "edited"})
    for item in Queue(rig).take("ann", 10):
        Queue(rig).give(item, "mixed", "ann")
    usual = Scorer.row
    unread = {"label": None, "review_reason": "unfamiliar_text", "p_neutral": 0.25}
    monkeypatch.setattr(Scorer, "row", lambda *given: usual(*given) | unread)
    three_way = rig.make_model({"classes": ["negative", "neutral", "positive"]})
    job = scored(rig, {"a": "judged", "b": "anew"}, model=three_way, snapshot=True)

    assert current(rig, "final_label") == {"a": "mixed", "b": None}
    assert current(rig, "p_neutral") == {"a": 0.25, "b": 0.25}
    assert [row["final_label"] for row in exported(rig)] == ["mixed", None]
    assert rig.results(job)["final_label"].to_pylist() == ["mixed", None]
    assert rig.results(job)["language"].to_pylist() == [None, None]
    assert rig.results(first)["final_label"].to_pylist() == ["mixed", "mixed"]
    view = rig.sql("SELECT final_label FROM final_labels ORDER BY submitted_at, position")
    assert view == [("mixed",), ("mixed",), ("mixed",), (None,)]


def test_python_the_queue_and_the_views_agree_on_an_items_key(rig):
    scored(rig, dict(zip(map(str, range(30)), reviews(30), strict=True)))
    [(question,)] = rig.sql("SELECT question FROM review_models")
    hashes = [text_hash for (text_hash,) in rig.sql("SELECT text_hash FROM reviews")]
    assert min(hashes) < 0 < max(hashes)
    for table in ("review_items", "source_reviews"):
        assert {item for (item,) in rig.sql(f"SELECT item FROM {table}")} == {
            item_key(text_hash, question) for text_hash in hashes
        }
    for item in Queue(rig).take("ann", 30):
        Queue(rig).give(item, "mixed", "ann")
    assert rig.sql("SELECT count(verdict) FROM final_labels") == [(30,)]


def test_a_review_has_its_own_date_or_the_day_it_was_first_seen(rig, siftwell, write_csv):
    def score(rows, *options):
        file = write_csv("night.csv", rows, ("id", "text", "date", "rating"))
        siftwell("score", file, "--source", "shop", "--model", rig.model, *options)

    score([("a", "first", "", "")])
    rig.sql("UPDATE source_reviews SET date = '2020-02-02'")
    own = ("--date-column", "date", "--stars-column", "rating", "--keep", "date")
    score(
        [("a", "edited", "", "2"), ("b", "dated", "31/01/2026", "5 stars"), ("c", "x", "", "")],
        *own,
    )
    days = {"a": date(2020, 2, 2), "b": date(2026, 1, 31), "c": datetime.now(UTC).date()}
    assert {row["id"]: row["date"] for row in exported(rig)} == days
    assert current(rig, "CAST(date AS TEXT)") == {name: str(day) for name, day in days.items()}
    assert current(rig, "stars") == {"a": 2, "b": 5, "c": None}
    assert [row["input_date"] for row in exported(rig)] == [None, "31/01/2026", None]
    assert (
        "Check its spelling" in siftwell("export", "--source", "shpo", "-o", "-", status=1).stderr
    )


def test_kept_columns_keep_their_types(rig, siftwell, tmp_path):
    kept = {
        "count": pa.array([2**53 + 1, None]),
        "share": pa.array([0.1, 7.0], pa.float32()),
        "paid": pa.array([True, False]),
        "price": pa.array([Decimal("19.90"), None], pa.decimal128(6, 2)),
        "day": pa.array([date(2026, 3, 5), None]),
        "at": pa.array([1772719629123, None], pa.timestamp("ms", "Europe/Berlin")),
        "tags": pa.array([["a", "ü"], []]),
        "code": pa.array(["007", None]),
    }
    pq.write_table(
        pa.table({"id": [1, 2], "text": ["good", "bad"], **kept}), tmp_path / "in.parquet"
    )
    options = ("--source", "shop", "--keep", ",".join(kept), "--model", rig.model)
    for name in ("job.parquet", "job.jsonl", "job.csv", "job.xlsx"):
        siftwell("score", tmp_path / "in.parquet", *options, "-o", tmp_path / name)
    siftwell("export", "--source", "shop", "-o", tmp_path / "source.parquet")
    for name in ("job.parquet", "source.parquet"):
        assert pq.read_table(tmp_path / name).select(kept).to_pylist() == pa.table(kept).to_pylist()
        assert pq.read_table(tmp_path / name).schema.field("share").type == pa.float32()
    line = json.loads((tmp_path / "job.jsonl").read_text().splitlines()[0])
    assert [line[name] for name in ("count", "paid", "price", "day", "tags", "code")] == [
        *(2**53 + 1, True, "19.90", "2026-03-05", ["a", "ü"], "007")
    ]
    assert rig.sql("SELECT count(*) FROM reviews") == [(2,)]

    rig.score(rig.submit([review_table(["later"], ["3"], count=["many"])], source="shop"))
    assert [row["count"] for row in exported(rig)] == [str(2**53 + 1), None, "many"]


def test_pages_are_bounded_by_their_size(make_rig, monkeypatch):
    rig = make_rig()
    monkeypatch.setattr(results, "_PAGE_CHARACTERS", 2_500)
    notes = ["x" * 1_000 * (number % 3) for number in range(20)]
    rig.score(job := rig.submit([review_table(reviews(20), notes=notes)], source="shop"))
    for _, pages in (
        results.stream_results(rig.database, rig.job(job.id)),
        stream_current(rig.database, "shop"),
    ):
        parts = [page["notes"].to_pylist() for page in pages]
        assert [note for part in parts for note in part] == notes
        assert max(sum(map(len, part)) for part in parts) <= 2_500 + 2_000


def test_carried_rows_count_for_a_snapshot_and_its_export(rig):
    first = scored(rig, {"a": "one", "b": "two", "c": "three"})
    request = JobRequest(model=rig.model, source="shop", threshold=1)
    earlier = carriable_job(rig.service, first.id, request)
    assert carriable_job(rig.service, first.id, JobRequest(model=rig.model, source="shop")) is None
    parts = [review_table(["four"], ["d"]), Carried(earlier, 2, 3)]
    rig.score(job := rig.submit(parts, source="shop", threshold=1, snapshot=True))
    rig.assert_promise_kept(job, ["four", "two", "three"])
    assert current(rig) == {"b": "two", "c": "three", "d": "four"}
