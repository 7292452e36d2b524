"""The wheel, installed with no extras and run away from the checkout."""

import ast
import csv
import os
import re
import shutil
import sys
import tomllib
from importlib import metadata

import httpx
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from siftwell.models.bundle import find_bundle, read_bundle, shipped_names
from tests.support.plain_install import outside_variables, run
from tests.support.servers import CHECKOUT, wait_until

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
PIP_INSTALL = (sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-compile")
# PyTorch's GPU builds bring these along, and only GPU code imports them.
COMES_WITH_CUDA = {"triton"}
NO_NETWORK = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        raise SystemExit(f"used the network: {event} {arguments}")

sys.addaudithook(refuse)
"""


def contents(package):
    files = (path for path in package.rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(package): path.read_bytes() for path in files if path.is_file()}


def readme_blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / "README.md").read_text(), re.S)


def test_the_installed_command_scores_offline(shell, tmp_path):
    (tmp_path / "in.csv").write_text("id,text\n007,I love it!\n7,Terrible. It broke at once.\n")
    (tmp_path / "sitecustomize.py").write_text(NO_NETWORK)
    shell.run("siftwell score in.csv -o out.csv", {"PYTHONPATH": str(tmp_path)})
    rows = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert [(row["id"], row["label"]) for row in rows] == [("007", "positive"), ("7", "negative")]


def test_every_command_in_the_readme_runs(shell, postgres, redis, tmp_path):
    shutil.copy(CHECKOUT / "examples/reviews.csv", tmp_path)
    servers = {name: os.environ[name] for name in ("SIFTWELL_DATABASE_URL", "SIFTWELL_BROKER_URL")}
    variables, commands = dict.fromkeys(servers, ""), set()
    for shown in "".join(readme_blocks("sh")).splitlines():
        match (line := shown.partition("#")[0].strip()).split():
            case ["make", *_] | ["pip", "install", *_]:  # How this environment came to be.
                continue
            case ["export", *settings]:
                variables |= {n: servers[n] for n in (each.split("=")[0] for each in settings)}
            case ["siftwell", "serve"]:
                shell.start(f"{line} --port 0", variables)
                link = wait_until(lambda: re.search(r"http\S+sign-in\S+", shell.log), "the link")
                page = httpx.get(link[0], trust_env=False)
                assert (page.status_code, bool(page.cookies)) == (303, True)
            case [*_, "&"]:
                shell.start(line.removesuffix("&"), variables)
            case _:
                shell.run(f"timeout 200 {line}", variables)
        commands.add(line.split()[1])
    assert {"score", "worker", "submit", "serve"} <= commands
    for program in readme_blocks("python"):
        (tmp_path / "example.py").write_text(program)
        shell.run("python example.py")


def test_every_command_can_be_imported(shell):
    listing = shell.run("siftwell --help").partition("Commands:")[2]
    names = re.findall(r"^  (\w+)", listing, re.M)
    program = "import sys; from siftwell.cli import main\nfor name in sys.argv[1:]: "
    shell.run(f"python -c '{program}main.get_command(None, name).name' {' '.join(names)}")
    assert "train" in names


def test_the_wheel_holds_every_file_under_one_name(installed, repository):
    expected = set(contents(repository / "siftwell"))
    for name in ("models", "scheduler", "worker"):
        expected |= {name / path for path in contents(repository / name)}
        assert not (installed.packages / name).exists()
    assert set(contents(installed.packages / "siftwell")) == expected


def test_a_git_url_installs_the_same_package(installed, repository, tmp_path):
    run(*PIP_INSTALL, "--no-build-isolation", "--target", tmp_path, f"git+{repository.as_uri()}")
    assert contents(tmp_path / "siftwell") == contents(installed.packages / "siftwell")
    assert (tmp_path / "bin/siftwell").exists()


def test_a_checkout_with_autocrlf_has_the_same_models(repository, tmp_path):
    run("git", "clone", "-c", "core.autocrlf=true", repository, tmp_path, env=outside_variables())
    for name in shipped_names():
        assert read_bundle(tmp_path / "models/shipped" / name).hash == find_bundle(name).hash


def test_every_import_is_declared(installed):
    imported = set()
    for source in (installed.packages / "siftwell").rglob("*.py"):
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                imported.add(node.module.partition(".")[0])
    declared = {canonicalize_name(Requirement(each).name) for each in PROJECT["dependencies"]}
    providers = metadata.packages_distributions()
    assert [
        name
        for name in imported - sys.stdlib_module_names - COMES_WITH_CUDA - {"siftwell"}
        if declared.isdisjoint(map(canonicalize_name, providers.get(name, [])))
    ] == []
