import pytest
from filelock import FileLock

from tests.support.plain_install import Environment, Shell, commit_working_tree, install_plainly


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    return commit_working_tree(tmp_path_factory.mktemp("repository"))


@pytest.fixture(scope="session")
def installed(repository, tmp_path_factory, worker_id):
    """Made once for all of pytest's processes."""
    own = tmp_path_factory.getbasetemp()
    made = (own if worker_id == "master" else own.parent) / "plain-install"
    with FileLock(f"{made}.lock"):
        if not made.exists():
            made.symlink_to(install_plainly(repository, tmp_path_factory.mktemp("dist")).bin.parent)
    return Environment(made.resolve())


@pytest.fixture
def shell(installed, tmp_path):
    shell = Shell(installed, tmp_path)
    yield shell
    shell.close()
    print(shell.log)  # Pytest shows it when the test has failed.
