import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import delete, select

from siftwell.store.jobs.tables import scores
from siftwell.store.transfer import insert_table, select_table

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
@given(rows=st.lists(ROWS, min_size=1, max_size=6), cut=st.integers(0, 6))
def test_a_table_comes_back_as_it_went_in(rig, rows, cut):
    rows = [row | {"position": position} for position, row in enumerate(rows)]
    whole = pa.Table.from_pylist(rows)
    in_chunks = pa.concat_tables([whole[:cut], whole[cut:]])
    with rig.database.write() as connection:
        connection.execute(delete(scores))
        insert_table(connection, scores, in_chunks)
        query = select(*scores.c[tuple(rows[0])]).order_by(scores.c.position)
        assert select_table(connection, query).to_pylist() == rows
