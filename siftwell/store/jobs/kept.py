"""Kept columns. A row stores them as text in one JSON object, and their job knows their types."""

import base64
import json
from collections.abc import Collection, Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from siftwell.records import without_nul
from siftwell.store.transfer import pack_json, unpack_json


def pack_kept(columns: pa.Table) -> pa.Array:
    return pack_json(pa.table(list(map(_as_text, columns.columns)), columns.column_names))


def unpack_kept(objects: pa.ChunkedArray, schema: pa.Schema) -> list[pa.Array]:
    texts = unpack_json(objects, pa.schema((name, pa.string()) for name in schema.names))
    return [_as_type(texts[field.name], field.type) for field in schema]


def pack_types(schema: pa.Schema) -> str | None:
    """The value of `jobs.kept_types`. A column that held only nulls has the null type."""
    if all(kind == pa.string() for kind in schema.types):
        return None
    return base64.b64encode(schema.remove_metadata().serialize()).decode()


def kept_schema(names: Sequence[str], packed_types: str | None) -> pa.Schema:
    if packed_types is None:
        return pa.schema((name, pa.string()) for name in names)
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(packed_types)))


def merge_kept(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Every column of any of them, in a type that holds all of its values."""
    kinds: dict[str, pa.DataType] = {}
    for schema in schemas:
        for field in schema:
            kinds[field.name] = _common_type(kinds.get(field.name, pa.null()), field.type)
    return pa.schema(kinds.items())


def beside(own: pa.Schema, kept: pa.Schema) -> pa.Schema:
    """Our columns and then the kept ones, of which any that repeats a name gets `input_`."""
    fields = list(own)
    for field in kept:
        name = _free_name(field.name, own.names, kept.names)
        fields.append(pa.field(name, pa.string() if field.type == pa.null() else field.type))
    return pa.schema(fields)


def _free_name(name: str, own: Collection[str], kept: Collection[str]) -> str:
    if name.casefold() not in own:
        return name
    while (name := f"input_{name}") in kept:
        pass
    return name


def _common_type(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    # A decimal cannot always be widened by a float's digits, nor a date be given a zone.
    if pa.null() not in (first, second) and _family(first) != _family(second):
        return pa.string()
    try:
        both = [pa.schema([("", kind)]) for kind in (first, second)]
        return pa.unify_schemas(both, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return pa.string()


def _family(kind: pa.DataType) -> object:
    if pa.types.is_signed_integer(kind) or pa.types.is_floating(kind):
        return "number"
    return kind.id if pa.types.is_decimal(kind) or pa.types.is_timestamp(kind) else kind


def _as_text(column: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_nested(column.type):
        lists = column.to_pylist()
        spelled = (None if each is None else json.dumps(each, ensure_ascii=False) for each in lists)
        return pa.array(spelled, pa.string())
    if pa.types.is_floating(column.type):  # pandas writes a missing number as NaN.
        column = pc.if_else(pc.is_finite(column), column, None)
    return without_nul(column.cast(pa.string()))


def _as_type(texts: pa.ChunkedArray, kind: pa.DataType) -> pa.Array:
    if pa.types.is_nested(kind):
        return pa.array([each and json.loads(each) for each in texts.to_pylist()], kind)
    return texts if kind == pa.null() else texts.cast(kind)
