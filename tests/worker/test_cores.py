"""Workers and threads are counted from what the container may use."""

import builtins
import os

from siftwell.models.devices import core_count
from siftwell.worker.pinning import plan_workers

QUOTA = "/sys/fs/cgroup/cpu.max"


def test_a_quota_of_two_cores_on_a_large_host_gives_two_workers(monkeypatch, tmp_path, siftwell):
    (quota := tmp_path / "cpu.max").write_text("200000 100000\n")
    real_open, real_exists = builtins.open, os.path.exists
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    monkeypatch.setattr(os.path, "exists", lambda path: path == QUOTA or real_exists(path))
    monkeypatch.setattr(
        builtins, "open", lambda path, *a, **k: real_open(quota if path == QUOTA else path, *a, **k)
    )
    monkeypatch.setattr("siftwell.models.devices.gpu_faults", list)
    assert core_count() == len(plan_workers(None, None)) == 2
    monkeypatch.setenv("OMP_NUM_THREADS", "")
    monkeypatch.delenv("OMP_NUM_THREADS")
    siftwell("model", "--help")
    assert os.environ["OMP_NUM_THREADS"] == "2"
    quota.write_text("max 100000\n")
    assert core_count() == 64
