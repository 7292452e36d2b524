from datetime import UTC, date, datetime

import pyarrow as pa

from siftwell.review.verdicts import labelled_reviews
from tests.support.retention_walk import every_table
from tests.support.review_queue import Queue
from tests.support.rig import review_table


def test_old_text_goes_from_jobs_and_the_queue_and_its_scores_stay(rig, siftwell):
    texts = ["Zanzibar waits", "Zanzibar was judged", "recent"]
    days = pa.array([date(2020, 1, 1), date(2020, 1, 1), datetime.now(UTC).date()])
    table = review_table(texts, ["a", "b", "c"], shop=["x"] * 3).append_column("_date", days)
    rig.score(job := rig.submit([table], source="shop", threshold=1))
    [judged] = [each for each in Queue(rig).take("ann", 5) if "judged" in each.text]
    Queue(rig).give(judged, "mixed", "ann", note="a remark")
    columns = "id, date, kept ->> 'shop', p_positive, final_label"
    before = rig.sql(f"SELECT {columns} FROM current_reviews ORDER BY id")

    assert "of 2 stored" in siftwell("prune", "--text-older-than", 365, "--dry-run").stdout
    assert "Zanzibar" in every_table(rig)
    siftwell("prune", "--text-older-than", 365)
    rig.submit([table], source="shop", threshold=1)
    assert "Zanzibar" not in every_table(rig) and "recent" in every_table(rig)
    assert rig.sql(f"SELECT {columns} FROM current_reviews ORDER BY id") == before
    assert rig.sql("SELECT count(*) FROM review_items WHERE verdict_id IS NULL") == [(1,)]
    assert sum(map(len, labelled_reviews(rig.database))) == 0
    rig.assert_promise_kept(job, texts)

    siftwell("erase", "b", "--source", "shop")
    siftwell("prune", "--text-older-than", 0)
    assert "a remark" not in every_table(rig) and "recent" not in every_table(rig)
