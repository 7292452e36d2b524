import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import delete, select

from siftwell.store.jobs.tables import scores
from siftwell.store.transfer import insert_table, select_table, select_texts, texts_end_to_end

TEXTS = st.none() | st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
ROWS = st.fixed_dictionaries(
    {
        "job_number": st.integers(-(2**63), 2**63 - 1),
        "label": TEXTS | st.sampled_from(["", "\\N", "\\.", 'a,"b"\r\n']),
        "confidence": st.none() | st.floats(allow_nan=False),
        "needs_review": st.booleans(),
        "tokens": st.integers(-(2**31), 2**31 - 1),
        "reused_from": st.none() | st.integers(0, 2**40),
    }
)


@settings(max_examples=40)
@given(
    rows=st.lists(ROWS, min_size=1, max_size=6),
    cut=st.integers(0, 6),
    times=st.sampled_from([1, 70]),
)
def test_a_table_comes_back_as_it_went_in(rig, rows, cut, times):
    rows = [row | {"position": position} for position, row in enumerate(rows * times)]
    whole = pa.Table.from_pylist(rows)
    in_chunks = pa.concat_tables([whole[:cut], whole[cut:]])
    with rig.database.write() as connection:
        connection.execute(delete(scores))
        insert_table(connection, scores, in_chunks)
        query = select(*scores.c[tuple(rows[0])]).order_by(scores.c.position)
        assert select_table(connection, query).to_pylist() == rows
        query = texts_end_to_end(connection, scores.c.position, scores.c.label)
        found = select_texts(connection, query.where(scores.c.position >= cut), {})
        labels = [{"number": row["position"], "text": row["label"] or ""} for row in rows]
        assert found.sort_by("number").to_pylist() == labels[cut:]
