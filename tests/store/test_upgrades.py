"""What an earlier release stored opens whole."""

import pyarrow.parquet as pq
import pytest
from sqlalchemy import text

from siftwell.errors import ConflictError
from siftwell.review.sheets.export import export_queue
from siftwell.review.verdicts import labelled_reviews
from siftwell.service import Service
from siftwell.settings import read_settings
from siftwell.store import migrations
from siftwell.store.dialects import make_engine
from siftwell.store.review.selection import EVERYTHING

LONG_TEXT = "Ça va. " * 5_000
AT_SCHEMA_0006 = [
    """INSERT INTO review_models (model, labels, question, first_used_at)
       VALUES ('m', '["negative", "positive"]', 0, '2027-01-01 00:00:00.000000')""",
    f"""INSERT INTO review_items (item, rank, verdict_id, queued_at, reason, model, text) VALUES
       (-7, 0.6, NULL, '2027-01-01 00:00:00.000000', 'audit', 'm', '{LONG_TEXT}'),
       (8, 0.5, NULL, '2027-01-01 00:00:00.000000', 'audit', 'm', 'waiting'),
       (9, 0.5, 1, '2027-01-01 00:00:00.000000', 'audit', 'm', 'judged')""",
    """INSERT INTO review_entries (job_number, position, item, reason, model) VALUES
       (1, 1, -7, 'audit', 'm'), (1, 2, 8, 'audit', 'm'), (1, 3, 9, 'audit', 'm')""",
    """INSERT INTO verdicts (item, verdict, reviewer, judged_at)
       VALUES (9, 'negative', 'reviewer', '2027-01-01 00:00:00.000000')""",
]


@pytest.fixture
def from_schema_0006(each_database):
    with Service() as service:
        engine = make_engine(service.settings)
        with engine.begin() as connection:
            migrations.upgrade(connection, "0006")
            for statement in AT_SCHEMA_0006:
                connection.execute(text(statement))
        engine.dispose()
        yield service.database


def test_waiting_items_keep_their_texts_and_order(from_schema_0006, tmp_path):
    export_queue(from_schema_0006, str(tmp_path / "sheet.parquet"))
    assert pq.read_table(tmp_path / "sheet.parquet")["text"].to_pylist() == ["waiting", LONG_TEXT]


def test_judged_items_keep_their_texts_and_verdicts(from_schema_0006):
    (judged,) = labelled_reviews(from_schema_0006, EVERYTHING)
    assert judged.select(["text", "label"]).to_pylist() == [{"text": "judged", "label": "negative"}]


def test_a_view_on_the_moved_column_is_named_and_nothing_is_lost(from_schema_0006):
    engine = make_engine(read_settings())
    with engine.begin() as connection:
        connection.execute(text("CREATE VIEW mine AS SELECT item, text FROM review_items"))
    with pytest.raises(ConflictError, match="the view mine reads"):
        from_schema_0006.read()
    with engine.begin() as connection:
        connection.execute(text("DROP VIEW mine"))
    engine.dispose()
    (judged,) = labelled_reviews(from_schema_0006, EVERYTHING)
    assert judged["text"].to_pylist() == ["judged"]
