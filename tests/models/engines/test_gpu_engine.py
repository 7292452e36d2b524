import json
import os
import subprocess
import sys

import pytest
import torch

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Triton is built for Linux only")


def check(name, argument, **environment):
    command = [sys.executable, "-m", "tests.support.gpu_checks", name, argument]
    return json.loads(subprocess.check_output(command, env=os.environ | environment))


def test_the_kernels_agree_with_the_reference_on_a_gpu_or_else_in_the_interpreter():
    if torch.cuda.is_available():
        errors = check("errors", "cuda")
    else:
        errors = check("errors", "cpu", TRITON_INTERPRET="1")
    assert errors == pytest.approx([0, 0, 0], abs=2e-3)


@pytest.mark.parametrize(("capability", "kibibytes"), [("80", 163), ("90", 227)])
def test_the_kernels_compile_and_fit_in_shared_memory(capability, kibibytes, tmp_path):
    needs = check("shared_bytes", capability, TRITON_CACHE_DIR=str(tmp_path))
    assert max(needs) <= kibibytes * 1024
