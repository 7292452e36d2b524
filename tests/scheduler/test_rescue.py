from contextlib import closing

import psycopg
import pytest

from siftwell.errors import UnavailableError
from siftwell.scheduler.rescue import rescue
from siftwell.store.jobs.claims import claim_batch
from tests.support.rig import reviews
from tests.support.servers import wait_until


@pytest.fixture
def rig(each_database, redis, make_rig):
    return make_rig(live_bytes=800, broker_timeout_seconds=0.3)


def rescue_later(rig):
    rig.sql("UPDATE batches SET published_at = '2001-01-01 00:00:00'")
    rescue(rig.service)


def batch_ids(rig):
    return {row.id for row in rig.sql("SELECT id FROM batches")}


def test_small_jobs_are_live_large_ones_bulk_and_local_ones_never_published(rig, redis):
    rig.enqueue(["private"] * 10)
    [live] = batch_ids(rig)
    rig.enqueue(["private"] * 50)
    bulk = batch_ids(rig) - {live}
    rig.add(reviews(5))
    rescue_later(rig)
    assert rig.service.broker.held_batches("live") == {live}
    assert rig.service.broker.held_batches("bulk") == bulk


def test_only_lost_messages_are_published_again(rig, redis):
    rig.enqueue(reviews(100))
    client, everything = redis.client(), batch_ids(rig)
    client.rpop("bulk", 3)
    client.lpush("bulk", "not JSON")
    rescue(rig.service)  # They were published a moment ago, so a worker may be about to claim them.
    assert client.llen("bulk") == len(everything) - 2
    rescue_later(rig)
    rescue_later(rig)
    assert rig.service.broker.held_batches("bulk") == everything
    assert client.llen("bulk") == len(everything) + 1


@pytest.mark.parametrize(("fault", "cure"), [("stop", "start"), ("freeze", "thaw")])
def test_a_job_submitted_while_redis_is_out_is_published_later(rig, redis, caplog, fault, cure):
    getattr(redis, fault)()
    rig.enqueue(reviews(30))
    assert "The job is stored" in caplog.text
    assert redis.password not in caplog.text
    with pytest.raises(UnavailableError):
        rescue_later(rig)
    getattr(redis, cure)()
    rescue_later(rig)
    assert rig.service.broker.held_batches("bulk") == batch_ids(rig)


def test_a_worker_frozen_in_the_middle_of_writing_loses_its_locks(postgres, redis, make_rig):
    rig = make_rig(lease_seconds=0.5)
    job = rig.add(reviews(3))
    [batch_id] = batch_ids(rig)
    rig.database.commit(claim_batch, batch_id, -1)
    url = rig.service.settings.database_url
    with closing(psycopg.connect(url, application_name="siftwell")) as frozen:
        frozen.execute("UPDATE batches SET state = 'closed'")
        frozen.pgconn.exec_(b"COPY scores FROM STDIN")

        def is_rescued():
            rescue(rig.service)
            return rig.sql("SELECT state FROM batches") == [("waiting",)]

        wait_until(is_rescued, "the batch to be taken back")
    rig.score(job)
    rig.assert_promise_kept(job, reviews(3))
