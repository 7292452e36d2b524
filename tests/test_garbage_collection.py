import subprocess
import sys

import pytest


def test_a_process_that_has_used_triton_exits_in_silence():
    pytest.importorskip("triton")
    program = "import siftwell.garbage_collection as c; c.collect_rarely(); import triton.language"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert done.stderr == b""


def test_a_workers_child_loads_no_file_format():
    program = "import sys, siftwell.worker.node; sys.exit('siftwell.files' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
