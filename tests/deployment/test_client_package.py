"""`siftwell-client`, as a service that only enqueues installs it."""

import sys
import tomllib

from tests.support.plain_install import Environment, run
from tests.support.servers import CHECKOUT
from tests.support.serving import receiving

PROGRAM = """
import sys
from siftwell_client import Client, RefusedError, SiftwellError

with Client(sys.argv[1], "token") as client:
    print(client.submit(["good"]), issubclass(RefusedError, SiftwellError))
"""


def test_a_git_url_installs_a_client_that_needs_httpx_alone(repository, tmp_path):
    environment = Environment(tmp_path / "environment")
    environment.install(f"git+{repository.as_uri()}#subdirectory=client")
    (metadata,) = environment.packages.glob("siftwell_client-*/METADATA")
    needed = [
        line for line in metadata.read_text().splitlines() if line.startswith("Requires-Dist")
    ]
    assert needed == ["Requires-Dist: httpx>=0.28"]
    assert not (environment.packages / "siftwell").exists()
    with receiving(lambda _: (202, {}, b'{"id": "job_1"}')) as server:
        variables = environment.variables() | {"no_proxy": "*"}
        command = (environment.bin / "python", "-c", PROGRAM, server.url)
        assert run(*command, cwd=tmp_path, env=variables) == "job_1 True\n"


def test_its_wheel_builds_from_its_sdist_with_the_same_source(repository, tmp_path):
    run(
        sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, repository / "client"
    )
    run(sys.executable, "-m", "zipfile", "--extract", *tmp_path.glob("*.whl"), tmp_path)
    built = (tmp_path / "siftwell_client/client.py").read_text()
    assert built == (repository / "siftwell/client.py").read_text()


def test_every_distribution_has_one_version():
    projects = (CHECKOUT / "pyproject.toml", CHECKOUT / "client/pyproject.toml")
    (version,) = {tomllib.loads(each.read_text())["project"]["version"] for each in projects}
    assert f'appVersion: "{version}"' in (CHECKOUT / "deploy/helm/Chart.yaml").read_text()
