"""Siftwell as a user gets it: the wheel, with no extras, in an environment of its own."""

import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import venv
from hashlib import sha256
from pathlib import Path

from tests.support.rig import descendants, send
from tests.support.servers import CHECKOUT

_FILES = ("pyproject.toml", "README.md", ".gitignore", ".gitattributes")
_FOLDERS = ("siftwell", "models", "scheduler", "worker", "client")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def commit_working_tree(folder):
    """A repository of what the wheels are built from, so building leaves the checkout clean."""
    for name in _FILES:
        shutil.copy(CHECKOUT / name, folder)
    for name in _FOLDERS:
        caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(CHECKOUT / name, folder / name, symlinks=True, ignore=caches)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for step in (("init",), ("add", "."), ("commit", "--no-gpg-sign", "--message=Test")):
        run("git", *identity, *step, cwd=folder, env=outside_variables())
    return folder


def outside_variables():
    """Ours, less those that lead to the checkout."""
    leads = ("PYTHONPATH", "VIRTUAL_ENV", "GIT_DIR", "GIT_INDEX_FILE")
    return {name: value for name, value in os.environ.items() if name not in leads}


class Environment:
    """A virtual environment that holds only what pip puts there."""

    def __init__(self, folder):
        if not (folder / "bin/python").exists():
            venv.create(folder, symlinks=True)
        self.bin = folder / "bin"
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))

    def pip(self, *arguments):
        pip = (sys.executable, "-m", "pip", "--python", self.bin / "python")
        return run(*pip, *arguments, env=outside_variables())

    def install(self, *arguments):
        self.pip("install", "--no-compile", "-c", CHECKOUT / "constraints.txt", *arguments)

    def variables(self):
        return outside_variables() | {"PATH": f"{self.bin}{os.pathsep}{os.defpath}"}


def install_plainly(repository, built):
    """The dependencies are kept under build/ until what is declared or pinned changes."""
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", built, repository)
    (wheel,) = built.glob("*.whl")
    declared = b"".join((CHECKOUT / n).read_bytes() for n in ("pyproject.toml", "constraints.txt"))
    folder = CHECKOUT / "build/plain" / sha256(declared).hexdigest()[:12]
    for outdated in set(folder.parent.glob("*")) - {folder}:
        shutil.rmtree(outdated)
    environment = Environment(folder)
    environment.pip("uninstall", "--yes", "siftwell")
    environment.install(wheel)
    return environment


class Shell:
    """Runs command lines in a folder, with the environment's programs first on PATH."""

    def __init__(self, environment, folder):
        self.environment, self.folder, self.started = environment, folder, []

    def run(self, line, variables=()):
        return run("sh", "-c", line, **self._options(variables))

    def succeeds(self, line, variables=()):
        done = subprocess.run(["sh", "-c", line], capture_output=True, **self._options(variables))
        return done.returncode == 0

    def start(self, line, variables=()):
        with (self.folder / "log").open("ab") as log:
            command = ["sh", "-c", f"exec {line}"]
            process = subprocess.Popen(command, stdout=log, stderr=log, **self._options(variables))
        self.started.append(process)
        return process

    @property
    def log(self):
        return (self.folder / "log").read_text() if self.started else ""

    def close(self):
        children = descendants(process.pid for process in self.started if process.poll() is None)
        for process in self.started:
            process.kill()
            process.wait()
        for pid in children:
            send(pid, signal.SIGKILL)

    def _options(self, variables):
        local = {"no_proxy": "*"}
        return {"cwd": self.folder, "env": self.environment.variables() | local | dict(variables)}
