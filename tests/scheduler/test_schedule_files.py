"""What a schedule reads again, and what an erasure makes of its exports."""

import os
import random
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.scheduler.conftest import drop


def test_only_new_and_changed_files_are_read(each_database, make_shop, write_csv):
    shop = make_shop()
    a, b, _ = (write_csv(f"in/{name}.csv", drop(name)) for name in "abd")
    shop.add("--snapshot", "--export-dir", "out", "--model", shop.rig.model)
    assert shop.run() == ["a.csv", "b.csv", "d.csv"]
    first = shop.results()
    assert (shop.run(), shop.results()) == ([], first)
    assert [pq.read_table(path) for path in Path("out").glob("*.parquet")] == [first] * 2

    # The same size, and the same time of change.
    times = (b.stat().st_atime_ns, b.stat().st_mtime_ns)
    b.write_bytes(b.read_bytes().replace(b"b2", b"b3"))
    os.utime(b, ns=times)
    write_csv("in/c.csv", drop("c"))
    a.unlink()
    assert shop.run() == ["b.csv", "c.csv"]
    ids = ["b1", "b3", "c1", "c2", "d1", "d2"]
    assert shop.results()["id"].to_pylist() == ids == [row[0] for row in shop.current()]

    write_csv("in/e.csv", [("too", "many", "cells")])
    assert shop.run(status=1) == ["e.csv"]
    Path("in/e.csv").unlink()
    assert shop.run() == []


def test_a_new_model_reads_every_file_and_an_erasure_only_its_own(make_shop, write_csv):
    shop = make_shop()
    for name in "ab":
        write_csv(f"in/{name}.csv", drop(name))
    shop.add()
    shop.run()
    shop.siftwell("model", "promote", shop.rig.model, "--force")
    assert (shop.run(), shop.run()) == (["a.csv", "b.csv"], [])
    shop.siftwell("erase", "b1")
    assert (shop.run(), shop.run()) == (["b.csv"], [])
    assert shop.results()["error"].to_pylist() == [None, None, "erased", None]


@pytest.mark.parametrize("seed", range(2))
def test_skipping_files_gives_what_reading_them_all_gives(make_shop, write_csv, seed):
    shop, lot = make_shop(), random.Random(seed)
    write_csv("in/z.csv", drop("z"))
    options = ("--model", shop.rig.model, "--keep", "text", *["--snapshot"] * (seed % 2))
    for name in ("shop", "twin"):
        shop.add(*options, name=name)
    for _ in range(8):
        name, action = lot.choice("abc"), lot.choice(["write", "write", "delete", "erase", "prune"])
        if action == "write":
            rows = [(id_, f"{text} {lot.randrange(2)}") for id_, text in drop(lot.choice("ab"))]
            write_csv(f"in/{name}.csv", rows[: lot.randrange(3)])
        elif action == "delete":
            Path(f"in/{name}.csv").unlink(missing_ok=True)
        elif action == "prune":
            shop.siftwell("prune", "--older-than", "0")
        elif len(current := shop.current()) > 1:
            shop.siftwell("erase", lot.choice(current)[0], "--all-sources")
        shop.rig.sql("DELETE FROM schedule_readings WHERE schedule = 'twin'")
        assert len(shop.run("twin")) >= len(shop.run())
        assert shop.results() == shop.results("twin")
        assert shop.current() == shop.current("twin")


def test_in_a_store_too_files_are_skipped_and_exports_are_listed(s3, make_shop):
    shop = make_shop()
    s3.put("in/dt=1/a.csv", "id,text\n1,Good\n")
    shop.add("--model", shop.rig.model, "--export-dir", f"{s3}/out", files=f"{s3}/in")
    shop.run()
    s3.put("in/dt=2/b.csv", "id,text\n2,Poor\n")
    assert shop.run() == ["b.csv"]
    s3.put("in/dt=1/a.csv", "id,text\n3,Good\n")
    assert shop.run() == ["a.csv"]
    [export] = shop.still_exported("3")
    assert export.startswith(f"{s3}/out/shop-")
    assert len(shop.still_exported("2")) == 2
    s3.delete(export.removeprefix(f"{s3}/"))
    assert shop.still_exported("3") == []


@pytest.mark.parametrize(("results", "sheet"), [("csv", "json"), ("parquet", "xlsx")])
def test_an_erasure_lists_the_exports_that_hold_the_review(make_shop, write_csv, results, sheet):
    shop = make_shop()

    def night(*rows):
        before = {*Path("out").glob("*")}
        write_csv("in/a.csv", rows, ("id", "text", "customer"))
        shop.run()
        new = {*Path("out").glob("*")} - before
        return sorted(
            str(p.absolute()) for p in new if p.suffixes[0] != ".manifest" and p.suffix != ".xml"
        )

    options = ("--export-dir", "out", "--export-format", results, "--snapshot", "--threshold", 1)
    options += ("--review-dir", "out", "--review-format", sheet, "--keep", "customer")
    shop.add("--model", shop.rig.model, *options)
    mine, other, nameless = ("=1", "mine", "7"), ("b", "other", "8"), ("", "nameless", "9")
    first, second = night(mine), night(other, nameless)
    assert shop.still_exported("=1", "--dry-run") == first
    assert shop.still_exported("--where", "text=nameless") == second
    assert shop.still_exported("--where", "customer=8") == second
    assert not set(night(other)) & set(shop.still_exported("b"))

    # Only the old exports still know of this review.
    shop.siftwell("prune", "--older-than", "0")
    shop.siftwell("schedule", "remove", "shop")
    assert shop.still_exported("=1", "--source", "shop", status=1) == first
