"""Connecting to the database, and what happens when it is too old, too busy or gone."""

import ctypes
import socket
import sqlite3
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from siftwell.errors import InputError, UnavailableError
from siftwell.store import dialects
from siftwell.store.clock import database_time
from siftwell.store.dialects import parse_database_url
from tests.support.serving import serving

SO_ATTACH_FILTER = 26
POOL_SIZE = 15


def socket_of(connection):
    return socket.fromfd(
        connection.connection.driver_connection.fileno(), socket.AF_INET, socket.SOCK_STREAM
    )


def drop_all_that_arrives(link):
    """To this socket the server has vanished: not even an acknowledgement comes."""
    return_nothing = ctypes.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, 0))
    program = struct.pack("HP", 1, ctypes.addressof(return_nothing))
    link.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, program)


def test_unacknowledged_data_has_a_timeout_by_default(postgres, make_rig):
    with make_rig().database.read() as connection, socket_of(connection) as link:
        assert link.getsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT) == 25_000


def test_a_call_to_a_vanished_server_ends_at_that_timeout(postgres, make_rig, monkeypatch):
    monkeypatch.setitem(dialects._POSTGRESQL_DEFAULTS, "tcp_user_timeout", "500")
    database = make_rig().database
    with pytest.raises(UnavailableError, match="timed out"), database.read() as connection:
        with socket_of(connection) as link:
            drop_all_that_arrives(link)
        database_time(connection)
    assert database.fetch(database_time)


def test_a_busy_pool_sheds_requests_with_503_and_writes_wait(postgres, make_rig, monkeypatch):
    monkeypatch.setattr(dialects, "_POOL_SECONDS", 0.05)
    rig = make_rig()
    with serving(rig.service) as url, ThreadPoolExecutor() as threads:
        with ExitStack() as held:
            for _ in range(POOL_SIZE):
                held.enter_context(rig.database.read())
            writing = threads.submit(rig.database.commit, database_time)
            for path in ("/readyz", "/v1/jobs"):
                bearer = {"Authorization": "Bearer unchecked"}
                answer = httpx.get(url + path, headers=bearer, trust_env=False)
                assert (answer.status_code, answer.headers["retry-after"]) == (503, "2")
            time.sleep(0.1)
            assert not writing.done()
        assert writing.result(30)


def test_an_old_sqlite_is_named(siftwell, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    assert "needs 3.35 or later" in siftwell("status", status=1).stderr


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+psycopg2"])
def test_every_spelling_of_postgresql_is_one(scheme):
    assert parse_database_url(f"{scheme}://me:pw@db/shop", "It").drivername == "postgresql"


@pytest.mark.parametrize(
    "url", ["sqlite://", "sqlite:///:memory:", "mysql://db/x", "postgres://me:se@cret@db/x", "db"]
)
def test_a_url_that_cannot_work_is_refused_without_being_shown(url):
    with pytest.raises(InputError, match=r"^It is not a URL") as refusal:
        parse_database_url(url, "It")
    assert "cret" not in str(refusal.value)
