"""Every fault once, on real processes and servers. `make chaos` runs hundreds."""

import pytest

from tests.support import faults
from tests.support.cluster import HASTY_SETTINGS, INVARIANTS, Cluster, deserved_outcome
from tests.support.rig import review_table, reviews


def survive(rig, redis, postgres, chosen):
    cluster = Cluster(rig, redis, postgres, rows_per_fault=90, seed=0)
    for fault in cluster.random.sample(chosen, len(chosen)):
        print(fault.__name__)
        fault(cluster)
        cluster.check()
    cluster.settle()


def test_the_promise_survives_every_fault(postgres, redis, make_rig):
    survive(make_rig(**HASTY_SETTINGS, max_attempts=3), redis, postgres, list(faults.FAULTS))


def test_the_promise_survives_with_several_workers_on_sqlite(redis, make_rig):
    chosen = [
        faults.every_message_doubled,
        faults.redis_emptied,
        faults.row_that_makes_the_scorer_raise,
        faults.cancel_during_rescue,
    ]
    survive(make_rig(**HASTY_SETTINGS), redis, None, chosen)


@pytest.mark.parametrize(
    ("damage", "noticed"),
    [
        ("UPDATE scores SET p_positive = 0.5 WHERE position = 2", 0),
        ("UPDATE scores SET error = 'scoring_failed' WHERE position = 2", 0),
        ("DELETE FROM scores WHERE position = 2", 1),
        ("UPDATE batches SET scored = scored + 1", 2),
        ("DELETE FROM reviews WHERE position = 2", 3),
        ("UPDATE batches SET state = 'waiting'", 4),
        ("UPDATE batches SET state = 'running'", 5),
    ],
)
def test_each_invariant_notices_damage(make_rig, damage, noticed):
    rig, texts = make_rig(), reviews(3)
    job = rig.submit([review_table(texts, list(map(deserved_outcome, texts)))])
    rig.score(job)
    statement = list(INVARIANTS.values())[noticed].replace(":job", str(job.number))
    assert not rig.sql(statement)
    rig.sql(damage)
    assert rig.sql(statement)
