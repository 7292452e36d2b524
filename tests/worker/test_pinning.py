import pytest

from siftwell.errors import DeviceError, InputError
from siftwell.models import devices
from siftwell.worker.pinning import plan_workers


@pytest.fixture
def pretend(monkeypatch):
    def machine(gpus, visible=None, cores=3, faults=()):
        monkeypatch.setattr(devices, "gpu_faults", lambda: [*faults, *[None] * gpus])
        monkeypatch.setattr(devices, "core_count", lambda: cores)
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


@pytest.mark.parametrize(
    ("cores", "gpus", "cards"),
    [(8, None, "0101"), (8, [1], "1111"), (8, [1, 1], "11"), (64, [0], "0" * 8)],
)
def test_a_card_gets_as_many_workers_as_the_cores_can_feed(pretend, cores, gpus, cards):
    pretend(2, cores=cores)
    pins = plan_workers(gpus, None)
    assert "".join(pin.environment["CUDA_VISIBLE_DEVICES"] for pin in pins) == cards


def test_a_gpu_that_does_not_work_is_passed_over_unless_it_is_named(pretend, caplog):
    pretend(0, faults=["The driver is too old"] * 2)
    assert [pin.device for pin in plan_workers(None, None)] == ["cpu"] * 3
    assert caplog.messages == [
        "A GPU cannot be used (The driver is too old), so the CPU does the work."
    ]
    pretend(1, faults=["The driver is too old"])
    assert [pin.name for pin in plan_workers(None, None)] == ["gpu1.0"]
    with pytest.raises(DeviceError, match=r"GPU 0 cannot be used \(The driver is too old"):
        plan_workers([0], None)


def test_missing_gpus_and_contradictory_options_are_refused(pretend):
    pretend(2)
    for index in (2, -1):
        with pytest.raises(DeviceError, match=f"no GPU {index}"):
            plan_workers([index], None)
    with pytest.raises(InputError, match="Choose one"):
        plan_workers([0], 1)
