"""PostgreSQL's binary COPY format, put together by Arrow. The server need not parse it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from siftwell.records import utf8_of

# The signature, no flags, and no extension.
HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
TRAILER = b"\xff\xff"

_NULL_LENGTH = -1


def binary_rows(rows: pa.RecordBatch) -> NDArray[np.uint8]:
    """Each row is its number of cells, then each cell's length and bytes.

    Numbers must have the very widths of the table's columns.
    """
    parts = [_big_endian(np.full(len(rows), rows.num_columns, np.int16))]
    for column in rows.columns:
        cells = _cells(column)
        lengths = pc.binary_length(cells).fill_null(_NULL_LENGTH)
        parts += [_big_endian(np.asarray(lengths, np.int32)), cells]
    nothing = pa.scalar(b"", pa.large_binary())
    joined = pc.binary_join_element_wise(*parts, nothing, null_handling="replace")
    return utf8_of(joined.view(pa.large_string()))[0]


def _cells(column: pa.Array) -> pa.Array:
    if column.type == pa.string():
        return column.cast(pa.large_binary())
    values = column.fill_null(pa.scalar(0).cast(column.type)).to_numpy(zero_copy_only=False)
    cells = _big_endian(values)
    return pc.if_else(column.is_valid(), cells, None) if column.null_count else cells


def _big_endian(values: NDArray[np.generic]) -> pa.Array:
    swapped = pa.py_buffer(values.astype(values.dtype.newbyteorder(">")))
    cells = pa.Array.from_buffers(pa.binary(values.itemsize), len(values), [None, swapped])
    return cells.cast(pa.large_binary())
