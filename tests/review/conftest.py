import pytest

from tests.support.review_queue import Queue


@pytest.fixture
def make_queue(make_rig):
    return lambda **settings: Queue(make_rig(**{"audit_share": 0, "batch_bytes": 8000} | settings))


@pytest.fixture
def queue(each_database, make_queue):
    return make_queue()


@pytest.fixture
def local_queue(make_queue):
    """On SQLite alone, for tests of files."""
    return make_queue()
