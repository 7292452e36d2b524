import csv
import os
import secrets
import sys
from unittest import mock

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from siftwell.cli import main
from tests.support.object_store import Folder, S3Server
from tests.support.rig import Rig
from tests.support.servers import PostgresServer, RedisServer
from tests.support.stand_ins import scorer

settings.register_profile(
    "siftwell",
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("siftwell")


@pytest.fixture(autouse=True)
def own_home(monkeypatch, tmp_path):
    """No test reaches the developer's own database, broker or cloud."""
    for name in list(os.environ):
        if name.startswith(("SIFTWELL_", "CELERY_", "AWS_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("SIFTWELL_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def postgres_server():
    with PostgresServer() as server:
        yield server


@pytest.fixture
def postgres(own_home, postgres_server, monkeypatch):
    """The shared server, with SIFTWELL_DATABASE_URL set to a new, empty database on it."""
    url = postgres_server.create_database()
    monkeypatch.setenv("SIFTWELL_DATABASE_URL", url)
    yield postgres_server
    postgres_server.start()  # The test may have left it stopped.
    # Files that have not reached the disk yet are far quicker to delete.
    postgres_server.drop_database(url)


@pytest.fixture(params=["sqlite", "postgres"])
def each_database(request):
    if request.param == "postgres":
        request.getfixturevalue("postgres")


@pytest.fixture
def redis(own_home, monkeypatch):
    """A server of the test's own, with SIFTWELL_BROKER_URL set to it."""
    with RedisServer() as server:
        monkeypatch.setenv("SIFTWELL_BROKER_URL", server.url)
        yield server


@pytest.fixture(scope="session")
def s3_server():
    if not os.environ.get("CI") and not S3Server.is_installed():
        pytest.skip("SeaweedFS is missing. `make servers` fetches it with micromamba or conda.")
    # It is set up before any test's own variables are.
    with mock.patch.dict(os.environ, AWS_EC2_METADATA_DISABLED="true"), S3Server() as server:
        yield server


@pytest.fixture
def s3(own_home, s3_server, monkeypatch):
    """An empty folder on the shared S3 server, which the AWS_ variables now name."""
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    return Folder(s3_server.client(), f"lake/{secrets.token_hex(6)}")


@pytest.fixture
def make_rig(own_home, monkeypatch, tmp_path):
    """Call it once the servers are chosen. Settings reach child processes too."""
    rigs = []

    def make(stand_in=True, **settings):
        # About ten of the tests' reviews to a batch.
        for name, value in ({"batch_bytes": 800} | settings).items():
            monkeypatch.setenv(f"SIFTWELL_{name.upper()}", str(value))
        if stand_in:
            monkeypatch.setenv("STAND_IN_FOLDER", str(tmp_path))
            monkeypatch.setitem(sys.modules, "siftwell.models.scorer", scorer)
        rigs.append(Rig(tmp_path))
        return rigs[-1]

    yield make
    for rig in rigs:
        rig.close()
    if (tmp_path / "log").exists():
        print((tmp_path / "log").read_text())  # Pytest shows it when the test has failed.


@pytest.fixture
def rig(each_database, make_rig):
    return make_rig()


@pytest.fixture
def siftwell():
    """Runs a command in this process, and checks its exit status."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def write_csv(tmp_path):
    def write(name, rows, header=("id", "text")):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([header, *rows])
        return path

    return write
