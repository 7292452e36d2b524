import csv
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siftwell.errors import InputError
from siftwell.files import OUTPUT_FORMATS, check_output, write_results, write_stream

FORMULAS = ["=1+1", "+A1", "-2+3", "-A1(B)", "-a b", "-a\n", "@SUM(A1)", "\t=1", "\r=1", " =1"]
SCORES = pa.table(
    {
        "id": ["007", "NA", "9007199254740993", "-Qx7_b"],
        "p_positive": [0.25, None, 1e-9, 1.0],
        "needs_review": [True, False, False, False],
    }
)

any_text = st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=20)
reviews = st.lists(st.tuples(any_text.filter(bool), st.none() | any_text, any_text), min_size=1)


def written(table, output_format):
    stream = io.BytesIO()
    write_stream([table[:3], table[3:]], table.schema, stream, output_format)
    return stream.getvalue()


def sheet_of(table):
    return openpyxl.load_workbook(io.BytesIO(written(table, "xlsx"))).active


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
@settings(max_examples=50)
@given(reviews)
def test_whatever_is_written_reads_back_unchanged(read, tmp_path, suffix, rows):
    table = pa.table(list(zip(*rows, strict=True)), names=["id", "text", "shop"])
    schema = pa.schema([(name, pa.string()) for name in table.column_names])
    write_results([table], schema, str(tmp_path / f"out.{suffix}"))
    assert read.paths(tmp_path / f"out.{suffix}", text_column="text", keep=["shop"]) == rows


@pytest.mark.parametrize("output_format", OUTPUT_FORMATS)
def test_ids_come_back_unchanged(read, output_format):
    content = written(SCORES, output_format)
    assert read.texts(content, text_column="id") == SCORES["id"].to_pylist()


def test_numbers_and_flags_keep_their_types():
    assert pq.read_table(io.BytesIO(written(SCORES, "parquet"))) == SCORES
    assert list(map(json.loads, written(SCORES, "jsonl").splitlines())) == SCORES.to_pylist()
    assert list(sheet_of(SCORES).values)[1:] == [tuple(row.values()) for row in SCORES.to_pylist()]


def test_no_csv_cell_is_a_formula():
    content = written(pa.table({"=name": [*FORMULAS, "a=b", "-5.5", None]}), "csv").decode()
    cells = [cell for row in csv.reader(io.StringIO(content, newline="")) for cell in row]
    assert cells == [*(f"'{formula}" for formula in ["=name", *FORMULAS]), "a=b", "-5.5"]


def test_sheet_cells_are_text_whatever_they_hold(read):
    texts = [*FORMULAS, "{=1}", "http://a.example", "<r>&</r>", "bell\x07", "_x0041_"]
    table = pa.table({"text": [*texts, "😡" * 20_000]})
    assert {cell.data_type for (cell,) in sheet_of(table).rows} == {"s"}
    assert read.texts(written(table, "xlsx")) == [*texts, "😡" * 16_383 + "…"]


def test_more_rows_than_a_sheet_holds_are_refused():
    table = pa.table({"id": pa.nulls(1_048_576, pa.string())})
    with pytest.raises(InputError, match="CSV or Parquet"):
        written(table, "xlsx")


@pytest.mark.parametrize("output_format", OUTPUT_FORMATS)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, output_format):
    def failing():
        yield SCORES
        raise KeyboardInterrupt

    path = tmp_path / f"out.{output_format}"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_results(failing(), SCORES.schema, str(path))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_dash_is_csv_on_standard_output_with_a_header_even_for_no_rows(capsysbinary):
    write_results([], SCORES.schema, "-")
    assert capsysbinary.readouterr().out == b"id,p_positive,needs_review\n"


@pytest.mark.parametrize(("name", "cause"), [("a.pdf", "which format"), ("no/a.csv", "no folder")])
def test_a_bad_output_is_refused_early(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        check_output(str(tmp_path / name))
