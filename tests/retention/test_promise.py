"""When `erase` exits with 0, no table holds that review, and no other review has lost anything."""

import os
import subprocess
import sys

from tests.support.retention_walk import Walk, every_table
from tests.support.servers import CHECKOUT

SEEDS = range(int(os.environ.get("WALKS", 1)))


def assert_nothing_is_left_over(rig):
    assert "Timbuktu" not in every_table(rig)
    unasked = "verdict_id IS NULL AND item NOT IN (SELECT item FROM review_entries)"
    assert rig.sql(f"SELECT item FROM review_items WHERE {unasked}") == []
    assert rig.sql("SELECT item FROM review_entries EXCEPT SELECT item FROM review_items") == []
    assert rig.sql("SELECT source FROM current_reviews WHERE text IS NULL OR tokens IS NULL") == []


def test_the_promise_holds_whatever_happens_before_and_after(rig):
    for seed in SEEDS:
        Walk(rig, seed).run(60)
        assert_nothing_is_left_over(rig)


def test_the_promise_holds_with_two_processes_at_once(rig):
    paths = os.pathsep.join(map(str, [CHECKOUT, CHECKOUT / "tests/support/stand_ins"]))
    for seed in SEEDS:
        walkers = [
            subprocess.Popen(
                [sys.executable, "-m", "tests.support.retention_walk", str(number), "50"],
                env=os.environ | {"PYTHONPATH": paths},
            )
            for number in (100 + seed, 200 + seed)
        ]
        rig.processes += walkers
        assert [walker.wait(300) for walker in walkers] == [0, 0]
        assert_nothing_is_left_over(rig)
