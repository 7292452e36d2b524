"""Parquet, a batch of the chosen columns at a time."""

import os
from collections.abc import Iterator
from itertools import pairwise
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from siftwell.errors import InputError
from siftwell.files.cells import cell_text
from siftwell.files.columns.choice import ColumnChoice, numbered
from siftwell.files.limits import BLOCK_BYTES, MAX_ROW_BYTES, MB, TABLE_ROWS
from siftwell.files.paths import check_unpacked
from siftwell.records import string_array

PARQUET_MAGIC = b"PAR1\x15"


def read_parquet(stream: IO[bytes], choice: ColumnChoice) -> Iterator[pa.Table]:
    file = pq.ParquetFile(stream)
    schema = _flat(pa.Table.from_batches([], file.schema_arrow)).schema
    chosen = {name: schema.names[at] for name, at in choice.choose(schema.names).items()}
    for key, source in chosen.items():
        if (column := choice.holding_words(key)) and pa.types.is_nested(schema.field(source).type):
            raise InputError(f"{source!r} holds lists, not text; {column.remedy}")
    sources = list(dict.fromkeys(chosen.values()))
    row = 1
    for table in _tables(stream, file.metadata, sources):
        columns = {
            key: table[name] if choice.keeps_type(key, table[name].type) else _strings(table[name])
            for key, name in chosen.items()
        }
        yield numbered(columns, np.arange(row, row + len(table)))
        row += len(table)


def _tables(stream: IO[bytes], metadata: pq.FileMetaData, names: list[str]) -> Iterator[pa.Table]:
    size, unpacked = stream.seek(0, os.SEEK_END), 0
    for group in range(metadata.num_row_groups):
        rows = metadata.row_group(group)
        chunks = [rows.column(at) for at in range(rows.num_columns)]
        chunks = [chunk for chunk in chunks if chunk.path_in_schema in names]
        stored = sum(chunk.total_uncompressed_size for chunk in chunks)
        check_unpacked(unpacked + stored, size)
        # A small chunk may be one long text a million times over: leave it coded until it is cut.
        coded = [c.path_in_schema for c in chunks if c.total_uncompressed_size <= 2 * MAX_ROW_BYTES]
        file = pq.ParquetFile(
            stream, metadata=metadata, read_dictionary=coded, buffer_size=MB, pre_buffer=False
        )
        batch_rows = min(TABLE_ROWS, 1 + rows.num_rows * BLOCK_BYTES // max(stored, 1))
        for batch in file.iter_batches(batch_rows, [group], names, use_threads=False):
            table = _flat(pa.table(batch))
            sizes = sum(map(_cell_sizes, table.columns))
            if np.max(sizes, initial=0) > MAX_ROW_BYTES:
                raise InputError(f"has a row of over {MAX_ROW_BYTES // MB} MB; leave that row out")
            unpacked += int(np.sum(sizes))
            check_unpacked(unpacked, size)
            cuts = [0, *(np.flatnonzero(np.diff(np.cumsum(sizes) // BLOCK_BYTES)) + 1), len(table)]
            yield from (table.slice(start, end - start) for start, end in pairwise(cuts))


def _cell_sizes(column: pa.ChunkedArray) -> NDArray[np.int64]:
    cells = column.combine_chunks()
    if pa.types.is_dictionary(cells.type):
        sizes = pc.binary_length(cells.dictionary.cast(pa.large_binary())).take(cells.indices)
    elif cells.type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        sizes = pc.binary_length(cells)
    else:
        return np.ones(len(cells), np.int64)
    return np.asarray(sizes.fill_null(0), np.int64)


def _flat(table: pa.Table) -> pa.Table:
    """Nested fields get dotted names, as in JSON."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def _strings(column: pa.ChunkedArray) -> pa.Array:
    kind = column.type
    if pa.types.is_floating(kind) or pa.types.is_nested(kind) or kind == pa.uuid():
        return string_array(map(cell_text, column.to_pylist()))
    strings = column.cast(pa.string())
    strings.validate(full=True)
    return strings
