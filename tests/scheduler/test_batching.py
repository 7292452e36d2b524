import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from siftwell.scheduler.batching import ROW_BYTES, BatchCutter

chunks_of_rows = st.lists(
    st.lists(st.tuples(st.integers(0, 900), st.booleans()), max_size=20), max_size=5
)


def cut(chunks, budget):
    cutter = BatchCutter(budget)
    for rows in chunks:
        texts = pa.chunked_array([["x" * size or None for size, _ in rows]], pa.string())
        cutter.add(texts, np.array([waits for _, waits in rows], bool))
    return cutter.ranges


@given(chunks_of_rows, st.integers(1, 2000))
def test_batches_hold_each_waiting_row_once_and_within_budget(chunks, budget):
    rows = [row for chunk in chunks for row in chunk]
    ranges = cut(chunks, budget)
    assert ranges == cut([rows], budget)
    sizes = {position: size for position, (size, waits) in enumerate(rows, 1) if waits}
    batches = [[at for at in range(first, last + 1) if at in sizes] for first, last in ranges]
    assert [position for batch in batches for position in batch] == list(sizes)
    for batch in batches:
        assert batch
        assert sum(sizes[position] + ROW_BYTES for position in batch[:-1]) < budget
