import gzip
import io
import subprocess
import sys
import zipfile

import click
import pytest
from click.testing import CliRunner

from siftwell.cli.options import read_options
from siftwell.errors import InputError
from siftwell.files import ReadOptions
from tests.files.test_typed_formats import parquet

CSV = b"id,text\n1,Good\n"


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def test_a_folder_or_a_glob_reads_each_review_file_once_in_order(read, tmp_path):
    read.save('{"body": "Third"}', "in/sub/c.jsonl")
    read.save(gzip.compress(b"review\nSecond\n"), "in/b.csv.gz")
    read.save("text\nFirst\n", "in/a [1].CSV")
    assert [text for _, text in read.paths(tmp_path / "in/**")] == ["First", "Second", "Third"]
    for clutter in ("~$a.xlsx", ".hidden.csv", "_temporary/a.csv", "logo.png"):
        read.save("junk", f"in/{clutter}")
    assert [text for _, text in read.paths(tmp_path / "in")] == ["First", "Second", "Third"]
    assert "logo.png" in read.notes
    assert read.paths(tmp_path / "in/a [1].CSV") == [(None, "First")]


@pytest.mark.parametrize("name", ["missing.csv", "*.csv", "."])
def test_a_path_that_names_no_file_is_refused(read, tmp_path, name):
    with pytest.raises(InputError, match=r"no such file|holds no"):
        read.paths(tmp_path / name)


@pytest.mark.parametrize(
    "content", [CSV, gzip.compress(CSV), parquet({"id": [1], "text": ["Good"]})], ids=len
)
def test_standard_input_takes_any_format(read, monkeypatch, content):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert read.paths("-") == [("1", "Good")]


def test_a_zip_of_one_review_file_is_that_file(read):
    assert read(zipped({"a.csv": CSV, "__MACOSX/a.csv": "x"}), "a.zip") == [("1", "Good")]
    assert "2 review files" in read.refusal(zipped({"a.csv": CSV, "b.csv": CSV}), "a.zip")


def test_a_gzip_file_that_was_cut_short_is_refused(read):
    assert "cut short" in read.refusal(gzip.compress(CSV)[:-4], "a.csv.gz")


@pytest.mark.parametrize(
    "lines",
    [
        ['"Premium" it is not', "Good, but late", '"Never again'],
        ["Good, but late", "Cheap, and it shows"],
        ["Pictures, text, all fine", "Broke at once", "Lovely"],
    ],
)
def test_plain_text_is_a_review_a_line(read, lines):
    assert read.texts("\r\n\r\n".join(lines), "a.txt") == lines


def test_a_table_without_a_header_is_not_taken_for_plain_text(read):
    content = "Good\t1\nBad\t0\n"
    assert "--no-header" in read.refusal(content, "a.txt")
    assert read.texts(content, "a.txt", no_header=True, text_column="1") == ["Good", "Bad"]
    assert read.texts(content, "a.txt", input_format="lines") == ["Good\t1", "Bad\t0"]


def test_the_command_line_options_arrive_as_read_options():
    @click.command()
    @read_options
    @click.argument("file")
    def command(file, options):
        return file, options

    arguments = ["a.csv", "--keep", "sku, day", "--keep", "shop", "--delimiter", "tab"]
    result = CliRunner().invoke(command, arguments, standalone_mode=False)
    expected = ReadOptions(keep=("sku", "day", "shop"), delimiter="\t")
    assert result.return_value == ("a.csv", expected)


def test_declaring_the_options_does_not_load_arrow():
    code = "import sys, siftwell.cli.options; sys.exit('pyarrow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_hive_partitions_are_columns(read, tmp_path):
    read.save(CSV, "lake/market=de/dt=2026-03-01/a.csv")
    read.save("text,market\nBad,own\n", "lake/market=fr/dt=__HIVE_DEFAULT_PARTITION__/a.csv")
    read.save("text\nFine\n", "lake/market=u%2Fk/dt=2026-03-02/id=5/a.csv")
    assert read.paths(tmp_path / "lake", keep=["market", "DT"]) == [
        ("1", "Good", "de", "2026-03-01"),
        (None, "Bad", "own", None),
        (None, "Fine", "u/k", "2026-03-02"),
    ]
