import gzip
import hashlib
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from siftwell.errors import InputError
from siftwell.files import OUTPUT_FORMATS, ReadOptions, check_output, read_reviews, write_results
from siftwell.files.paths import expand, version_of
from tests.files.test_paths import CSV, zipped
from tests.files.test_typed_formats import parquet

TABLE = pa.table({"id": ["1"], "text": ["Good"]})
TREE = ["a.csv", "b.txt", "logo.png", ".hidden.csv", "d=1/c [1].csv", "d=1/e/f.csv", "d=2/g.csv"]
TREE += ["d=2/_temporary/h.csv"]


@pytest.mark.parametrize("suffix", OUTPUT_FORMATS)
def test_what_is_written_to_a_store_reads_back(s3, read, suffix):
    write_results([TABLE], TABLE.schema, f"{s3}/new/a.{suffix}")
    assert s3.names() == [f"new/a.{suffix}"]
    assert read.paths(f"{s3}/new/a.{suffix}") == [("1", "Good")]


def test_packed_objects_and_partitions_are_read(s3, read):
    s3.put("market=de/a.csv.gz", gzip.compress(CSV))
    s3.put("market=fr/b.parquet", parquet({"id": [2], "text": ["Bad"]}))
    assert read.paths(s3, keep=["market"]) == [("1", "Good", "de"), ("2", "Bad", "fr")]
    assert read.paths(s3.put("c.zip", zipped({"a.csv": CSV}))) == [("1", "Good")]


def test_a_pattern_names_the_same_files_as_on_a_disk(s3, read):
    for name in TREE:
        s3.put(name, CSV)
        read.save(CSV, f"in/{name}")

    def named(root, pattern):
        return [path.removeprefix(str(root)) for path in expand([f"{root}/{pattern}"], print)]

    for pattern in ("", "*.csv", "d=*", "d=?/*.csv", "**/*.csv", "d=[2-9]/", "d=1/c [1].csv"):
        assert named(s3, pattern) == named(read.folder / "in", pattern), pattern
    with pytest.raises(InputError, match="no such file"):
        named(s3, "z*")


def test_a_large_object_streams_and_a_replaced_one_is_refused(s3, read):
    rows = "".join(f"{number},{'word ' * 200}\n" for number in range(20_000))
    table = pa.table({"text": rows.splitlines()})
    write_results([table], table.schema, address := f"{s3}/a.csv")
    assert len(read.paths(address)) == 20_000
    before, tables = version_of(address), read_reviews([address], ReadOptions(), print)
    assert len(next(tables)) < 10_000
    s3.put("a.csv", s3.get("a.csv").replace(b"word", b"ward"))
    with pytest.raises(InputError, match="replaced while"):
        list(tables)
    assert version_of(address) != before


def test_a_failed_write_leaves_the_old_object(s3):
    def failing():
        yield TABLE
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_results(failing(), TABLE.schema, s3.put("a.csv", "old"))
    assert (s3.names(), s3.get("a.csv")) == (["a.csv"], b"old")


def test_a_missing_bucket_or_a_wrong_key_is_named_before_the_work(s3, read, monkeypatch):
    with pytest.raises(InputError, match="no bucket s3://absent"):
        check_output("s3://absent/a.csv")
    address = s3.put("a.csv", CSV)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wr0ng")
    for attempt in (check_output, read.paths):
        with pytest.raises(InputError, match=r"ACCESS_DENIED.*credentials") as refused:
            attempt(address)
        assert "wr0ng" not in refused.value.in_full


@pytest.mark.parametrize("folder", ["az://a/b", "s3a://lake/b", "s3:/lake/b", "s3://k:s3cret@lake"])
def test_any_other_scheme_is_refused(s3, make_rig, siftwell, read, monkeypatch, folder):
    monkeypatch.chdir(read.folder)
    file, model = read.save(CSV), ("--model", make_rig().model)
    adding = ("schedule", "add", "shop", "--cron", "0 0 1 1 *", "--files")
    for command in [
        (*adding, file, "--export-dir", folder, *model),
        (*adding, file, "--review-dir", folder, *model),
        (*adding, folder, *model),
        ("score", file, "-o", f"{folder}/a.csv", *model),
        ("score", f"{folder}/a.csv", *model),
        ("review", "export", "-o", f"{folder}/a.csv"),
        ("train", file, "-o", folder),
        ("evaluate", file, "-o", f"{folder}/a.html"),
    ]:
        refusal = siftwell(*command, status=1).stderr
        assert "cannot be read or written" in refusal and "s3cret" not in refusal
    assert not list(read.folder.glob("*:"))


def test_results_never_replace_an_input_that_a_pattern_names(s3, read, siftwell):
    for file in (s3.put("a.csv", CSV), read.save(CSV, "a.csv")):
        refusal = siftwell("score", file.replace("a.csv", "*.csv"), "-o", file, status=1)
        assert "also an input" in refusal.stderr


def test_a_schedule_reads_and_writes_a_store(s3, make_rig, siftwell):
    s3.put("in/a.csv", CSV)
    adding = ("schedule", "add", "shop", "--cron", "0 0 1 1 *", "--model", make_rig().model)
    adding += ("--export-dir", f"{s3}/out/", "--review-dir", f"{s3}/sheets", "--threshold", 1)
    assert "also match" in siftwell(*adding, "--files", s3, status=1).stderr
    siftwell(*adding, "--files", f"{s3}/in/*.csv")
    assert f"Manifest: {s3}/out/shop-" in siftwell("schedule", "run", "shop").stdout
    _, manifest, results, sheet = s3.names()
    described, content = json.loads(s3.get(manifest)), s3.get(results)
    assert (f"out/{described['file']}", described["bytes"]) == (results, len(content))
    assert described["sha256"] == hashlib.sha256(content).hexdigest()
    assert pq.read_table(io.BytesIO(content))["id"].to_pylist() == ["1"]
    assert "1 blank" in siftwell("review", "import", f"{s3}/{sheet}").stdout


def test_a_model_is_trained_evaluated_and_kept_in_a_store(s3, siftwell, tmp_path):
    sides = {"negative": "awful,broke", "positive": "lovely,works"}
    rows = [f"{words} {n},{label}\n" for label, words in sides.items() for n in range(30)]
    labelled = (s3.put("a.csv", "head,rest,label\n" + "".join(rows)), "--text-column", "head,rest")
    vectors = s3.put("vectors.txt", "awful 1 0 0 0\nworks 0 1 0 0\n")
    small = ("--epochs", 1, "--units", 16, "--layers", 1, "--embedding", 4, "--vectors", vectors)
    trained = siftwell("train", *labelled, *small, "-o", f"{s3}/model")
    assert "joined 'head' + 'rest'" in trained.stderr
    assert not list((tmp_path / "home/training").iterdir())
    assert "exists" in siftwell("train", *labelled, "-o", f"{s3}/model", status=1).stderr

    options = ("--model", f"{s3}/model", "--no-baselines", "-o", f"{s3}/report.html")
    assert "joined 'head' + 'rest'" in siftwell("evaluate", *labelled, *options).stderr
    assert b"</html>" in s3.get("report.html")
    model = trained.stdout.split()[2]
    assert model in siftwell("model", "add", "mine", f"{s3}/model").stdout
