import sys
from types import SimpleNamespace

import pytest

import siftwell.models
from siftwell.errors import DeviceError, InputError
from siftwell.worker.pinning import plan_workers


@pytest.fixture
def pretend(monkeypatch):
    def machine(gpus, visible=None):
        devices = SimpleNamespace(gpu_count=lambda: gpus, core_count=lambda: 3)
        monkeypatch.setitem(sys.modules, "siftwell.models.devices", devices)
        monkeypatch.setitem(vars(siftwell.models), "devices", devices)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        if visible:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)

    return machine


@pytest.mark.parametrize(
    ("count", "visible", "gpus", "cpus", "cards"),
    [
        (2, None, None, None, ["0", "1"]),
        (0, None, None, None, ["", "", ""]),
        (2, None, None, 1, [""]),
        (4, None, [3, 3, 1], None, ["3", "3", "1"]),
        (2, "5, GPU-abc", None, None, ["5", "GPU-abc"]),
        (2, "5,7", [1], None, ["7"]),
    ],
)
def test_each_worker_sees_only_its_own_card(pretend, count, visible, gpus, cpus, cards):
    pretend(count, visible)
    pins = plan_workers(gpus, cpus)
    assert [pin.environment["CUDA_VISIBLE_DEVICES"] for pin in pins] == cards
    assert [pin.device for pin in pins] == ["cuda" if card else "cpu" for card in cards]
    assert len({pin.name for pin in pins}) == len(pins)


def test_missing_gpus_and_contradictory_options_are_refused(pretend):
    pretend(2)
    for index in (2, -1):
        with pytest.raises(DeviceError, match=f"no GPU {index}"):
            plan_workers([index], None)
    with pytest.raises(InputError, match="Choose one"):
        plan_workers([0], 1)
