import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from siftwell.errors import DeviceError
from siftwell.models.engines.card import turn_on
from siftwell.models.engines.cudnn import CudnnEngine
from tests.support.networks import BUCKET, random_network, weights_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Triton is built for Linux only")


def check(*arguments, **environment):
    command = [sys.executable, "-m", "tests.support.gpu_checks", *arguments]
    return json.loads(subprocess.check_output(command, env=os.environ | environment))


def test_the_kernels_agree_with_the_reference_on_a_gpu_or_else_in_the_interpreter():
    if torch.cuda.is_available():
        errors = check("errors", "cuda")
    else:
        errors = check("errors", "cpu", TRITON_INTERPRET="1")
    assert errors == pytest.approx([0, 0, 0], abs=2e-3)


def test_every_shipped_model_compiles_and_fits_on_every_card():
    needs = check("needs")
    assert len({name.split()[0] for name in needs}) == 6
    assert [name for name, (taken, limit) in needs.items() if taken > limit] == []


def test_the_number_of_rows_makes_no_binary_of_its_own():
    from siftwell.models.engines.gpu_kernel import attend, run_layer

    for kernel in (attend, run_layer):
        numbers = [each for each in kernel.params if each.annotation in ("int", "i32")]
        assert [(each.name, each.do_not_specialize) for each in numbers] == [("rows", True)]


@pytest.mark.parametrize(
    "settings", [{}, {"cell": "gru", "pooling": "last"}, {"bidirectional": False}], ids=str
)
def test_the_cudnn_engine_agrees_with_the_reference_past_its_longest_sequence(
    settings, monkeypatch
):
    monkeypatch.setattr("siftwell.models.engines.cudnn.CUDNN_STEPS", 32)
    network = random_network(**settings)
    engine = CudnnEngine(weights_of(network), "cuda" if torch.cuda.is_available() else "cpu")
    np.testing.assert_allclose(engine.logits(BUCKET), network(BUCKET), atol=0.01)
    np.testing.assert_allclose(
        engine.token_weights(BUCKET), network.token_weights(BUCKET), atol=0.01
    )


@pytest.mark.parametrize(
    ("raised", "told"),
    [(torch.OutOfMemoryError, MemoryError), (torch.AcceleratorError, DeviceError)],
)
def test_a_cards_errors_become_those_that_a_scorer_acts_on(raised, told):
    with pytest.raises(told), turn_on(torch.device("cpu")):
        raise raised
