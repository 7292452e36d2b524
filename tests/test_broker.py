"""Redis as people run it: behind TLS, behind Sentinels, as a cluster, and full."""

import subprocess
from contextlib import suppress

import pytest
from celery import Celery
from redis import ResponseError

from siftwell.broker import Broker
from siftwell.errors import InputError, UnavailableError
from siftwell.settings import Settings
from tests.support.rig import reviews
from tests.support.servers import RedisServer, SentinelServer, find_program, free_port, wait_until


def each_way_to_connect(url):
    """Our own calls, Celery's publishing, and Celery's consuming."""
    broker = Broker(Settings(broker_url=url))

    def consume():
        with broker._reaching(), broker.app.connection_for_read() as link:
            link.ensure_connection(max_retries=0).default_channel.basic_get("live", True)

    return broker.ping, lambda: broker.publish("live", [1]), consume


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    """A server whose certificate is its own, made out to 127.0.0.1."""
    folder, port = tmp_path_factory.mktemp("tls"), free_port()
    request = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    command = [find_program("openssl"), *request.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    files = ["--tls-cert-file", folder / "cert", "--tls-key-file", folder / "key"]
    with RedisServer("--tls-port", port, "--tls-auth-clients", "no", *files) as server:
        server.tls_url = f"rediss://:{server.password}@127.0.0.1:{port}/0"
        server.certificate = folder / "cert"
        yield server


@pytest.mark.parametrize(
    "query", ["", "ssl_cert_reqs=required", "ssl_cert_reqs=CERT_REQUIRED", "socket_keepalive=true"]
)
def test_no_connection_trusts_an_unknown_certificate(tls, query):
    for connect in each_way_to_connect(f"{tls.tls_url}?{query}"):
        with pytest.raises(UnavailableError, match="certificate verify failed"):
            connect()


def test_no_connection_trusts_a_certificate_for_another_host(tls):
    url = f"{tls.tls_url.replace('127.0.0.1', 'localhost')}?ssl_ca_certs={tls.certificate}"
    for connect in each_way_to_connect(url):
        with pytest.raises(UnavailableError, match="mismatch"):
            connect()


@pytest.mark.parametrize(
    "query",
    [
        "ssl_ca_certs={}",
        "ssl_ca_certs={}&ssl_cert_reqs=CERT_REQUIRED&socket_keepalive=True&health_check_interval=9",
        "ssl_cert_reqs=none",
        "ssl_cert_reqs=CERT_NONE",
    ],
)
def test_options_hold_on_every_connection(tls, query):
    ping, publish, consume = each_way_to_connect(f"{tls.tls_url}?{query.format(tls.certificate)}")
    ping()
    publish()
    assert tls.client().llen("live") == 1
    consume()
    assert tls.client().llen("live") == 0


def test_a_worker_scores_over_tls(tls, make_rig):
    rig = make_rig(broker_url=f"{tls.tls_url}?ssl_ca_certs={tls.certificate}".replace("/0", "/1"))
    rig.start("worker", "--cpus", 1)
    rig.assert_promise_kept(rig.enqueue(reviews(3)), reviews(3))


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("rediss://:secret@host?ssl_cert_reqs=maybe", "required, optional or none"),
        ("rediss://:secret@host?ssl_ca_certs=/no/such/file", "a file that exists"),
        ("redis://:secret@host?ssl_cert_reqs=required", "rediss://"),
        ("redis://:secret@host?health_check_interval=often", "seconds"),
        ("redis://:secret@host?decode_responses=true", "'decode_responses'"),
        ("redis://:secret@host/first", "not a Redis URL"),
        ("redis://:se/secret@host", "percent-encoded"),
        ("sentinel://:secret@host", "master_name"),
        ("rediscluster://:secret@host", "cluster mode"),
    ],
)
def test_a_url_that_cannot_work_is_refused_with_its_cause(url, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        Broker(Settings(broker_url=url))
    assert "secret" not in str(refusal.value)


def test_a_password_may_hold_any_character():
    with RedisServer("--requirepass", "p@ss;/:?#é%") as server:
        url = server.url.replace(server.password, "p%40ss;%2F%3A%3F%23%C3%A9%25")
        for connect in each_way_to_connect(url):
            connect()


@pytest.mark.parametrize("database", [0, 1])
def test_cluster_mode_is_refused_by_name(siftwell, monkeypatch, database):
    with RedisServer("--cluster-enabled", "yes", "--cluster-port", free_port()) as server:
        monkeypatch.setenv("SIFTWELL_BROKER_URL", f"{server.url[:-1]}{database}")
        for command in ("worker --cpus 1", "worker --check", "scheduler", "serve --port 0"):
            assert "cluster mode" in siftwell(*command.split(), status=1).stderr


def test_work_follows_a_failover_by_sentinel(redis, make_rig):
    following = ["--replicaof", "127.0.0.1", redis.port, "--masterauth", redis.password]
    redis.client().config_set("repl-diskless-sync-delay", 0)
    with RedisServer(*following, "--requirepass", redis.password) as replica:
        wait_until(lambda: redis.client().info()["connected_slaves"], "the replica")
        with SentinelServer(redis) as sentinel:
            dead, alive = f"127.0.0.1:{free_port()}", f"127.0.0.1:{sentinel.port}"
            query = f"master_name=main&sentinel_password={sentinel.password}"
            url = f"sentinel://:{redis.password}@{dead};sentinel://{alive}/2?{query}"
            rig = make_rig(broker_url=url, rescue_seconds=0.3)
            rig.start("worker", "--cpus", 1)
            rig.assert_promise_kept(rig.enqueue(reviews(3)), reviews(3))

            sentinel.client().execute_command("SENTINEL FAILOVER main")
            wait_until(
                lambda: sentinel.client().sentinel_master("main")["port"] == replica.port,
                "the failover",
            )
            redis.stop()
            rig.assert_promise_kept(rig.enqueue(reviews(30)), reviews(30))
            assert redis.password not in rig.log and sentinel.password not in rig.log


def test_a_worker_drains_a_full_redis(redis, make_rig, siftwell):
    rig = make_rig(rescue_seconds=0.3)
    job, client = rig.enqueue(reviews(30)), redis.client()
    with Celery(broker=redis.url, set_as_current=False) as app:
        for key in "abc":
            request = {"key": key, "reviews": [{"text": "good", "padding": "x" * 2_000_000}]}
            app.send_task("siftwell.submit", [request])
    client.config_set("maxmemory", 1)
    with pytest.raises(ResponseError, match="maxmemory"):
        client.lpush("bulk", "more")

    rig.start("worker", "--cpus", 1)
    rig.assert_promise_kept(job, reviews(30))
    wait_until(lambda: not rig.service.broker.requests.count(), "the requests to be taken")
    rig.wait_for_workers(1)
    assert "exited" not in rig.log
    # It is still full, of nothing that a worker could take.
    wait_until(lambda: not client.llen("spare"), "the last message")
    assert "maxmemory" in siftwell("worker", "--check", status=1).stderr

    client.config_set("maxmemory", 0)
    for key in "abc":
        rig.assert_promise_kept(rig.job(key), ["good"])
    siftwell("worker", "--check")


def test_requests_that_may_not_be_taken_fail_the_health_check(redis, siftwell):
    redis.client().lpush("celery", "a request")
    redis.client().execute_command("ACL SETUSER default -@scripting")
    assert "evalsha" in siftwell("worker", "--check", status=1).stderr


def test_a_kept_connection_outlives_a_restart(redis):
    _, publish, _ = each_way_to_connect(redis.url)
    publish()
    redis.stop()
    with suppress(UnavailableError):
        publish()
    redis.start()
    publish()
    redis.stop()
    redis.start()
    publish()
    assert redis.client().llen("live") == 1
