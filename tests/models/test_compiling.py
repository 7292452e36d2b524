import importlib
import sys

import pytest

import siftwell.models
from siftwell.models import compiling

KERNEL = """
from siftwell.models.compiling import compiled
from siftwell.models.trial_part import step

@compiled
def kernel(x):
    return step(x)
"""
PART = """
from siftwell.models.compiling import vectorised

@vectorised
def step(x):
    return x + {}
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Imports a kernel as a new process would, and gives its result and if it was compiled."""
    monkeypatch.setattr(siftwell.models, "__path__", [*siftwell.models.__path__, str(tmp_path)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(compiling.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    (tmp_path / "trial_kernel.py").write_text(KERNEL)

    def run(added=1):
        (tmp_path / "trial_part.py").write_text(PART.format(added))
        importlib.invalidate_caches()
        compiling._stamp_of.cache_clear()
        kernel = importlib.import_module("siftwell.models.trial_kernel").kernel
        result = kernel(1)
        del sys.modules["siftwell.models.trial_kernel"], sys.modules["siftwell.models.trial_part"]
        return result, bool(kernel.stats.cache_misses)

    return run


def test_a_kernel_is_compiled_again_only_when_a_module_that_it_inlines_changes(start):
    assert [start(), start(), start(added=20), start(added=20)] == [
        (2, True),
        (2, False),
        (21, True),
        (21, False),
    ]


def test_a_kernel_is_read_from_a_folder_that_cannot_be_written(start, monkeypatch):
    start()

    def refuse(*_arguments, **_options):
        raise PermissionError

    # Root may write anywhere, whatever a folder's mode.
    monkeypatch.setattr("pathlib.Path.write_bytes", refuse)
    monkeypatch.setattr("pathlib.Path.mkdir", refuse)
    assert [start(), start(added=20)] == [(2, False), (21, True)]


def test_the_users_cache_serves_where_the_package_takes_no_files(start, tmp_path):
    (tmp_path / "__pycache__").touch()
    assert [start(), start()] == [(2, True), (2, False)]
    assert list((tmp_path / "home").rglob("*.kernel"))


def test_a_kernel_runs_for_a_user_with_no_home_and_nowhere_to_write(start, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()

    def homeless(_name):
        raise RuntimeError

    monkeypatch.setattr(compiling, "user_cache_path", homeless)
    assert start() == (2, True)


def test_a_damaged_kernel_is_compiled_again(start, tmp_path):
    start()
    (kept,) = tmp_path.rglob("*.kernel")
    kept.write_bytes(kept.read_bytes()[:-9])
    assert [start(), start()] == [(2, True), (2, False)]
