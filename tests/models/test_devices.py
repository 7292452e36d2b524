import pytest
import torch

import siftwell
from siftwell.errors import DeviceError
from siftwell.models import devices

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="The GPU here works")


@pytest.fixture(autouse=True)
def a_gpu_that_pytorch_counts_but_cannot_use(monkeypatch):
    monkeypatch.setattr(devices, "_has_gpu_driver", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    devices._default_device.cache_clear()
    yield
    devices._default_device.cache_clear()


def test_with_no_device_named_the_cpu_scores_after_one_line(caplog):
    assert devices.choose_device(None) == "cpu"
    assert siftwell.load().score(["Lovely."])["error"].null_count == 1
    (line,) = caplog.messages
    assert line.startswith("The GPU cannot be used (")
    assert "\n" not in line


@pytest.mark.parametrize("name", ["cuda", "cuda:0"])
def test_a_named_gpu_is_refused_with_the_cause(name):
    with pytest.raises(DeviceError, match=r"cannot be used \(.*(CUDA|NVIDIA)"):
        siftwell.load(device=name)


def test_the_launchers_look_at_the_cards_is_taken_in_another_process():
    assert devices.gpu_faults() == []
