import os
import signal
import subprocess
import sys

import pytest

# A native call that never returns stands for a compile, in the main thread or in a
# worker.
STUCK = """
import hashlib, signal, sys
from pathlib import Path
from catneuro.runs.folder import new_run
from catneuro.runs.session import resumable
from catneuro.runs.stopping import stopping_promptly
from catneuro.runs.workers import worker_pool

def stuck():
    print(flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)

signal.signal(signal.SIGTERM, signal.default_int_handler)
say = lambda status: print(status, flush=True)
about = {"config": {"budget_s": None}}
with stopping_promptly(), new_run(Path("run"), "", about) as run:
    with resumable(run, say), worker_pool(1) as pool:
        pool.submit(stuck).result() if sys.argv[1] == "worker" else stuck()
"""


@pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")
@pytest.mark.parametrize("thread", ["main", "worker"])
def test_a_signal_ends_a_command_that_is_stuck_in_native_code(tmp_path, thread):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", STUCK, thread], cwd=tmp_path, **pipes
    ) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGTERM)
            out, err = process.communicate(timeout=30)
        finally:
            process.kill()
    assert (process.returncode, out, err) == (
        130,
        "KILLED\n",
        "Stopped. To go on: catneuro resume run\n",
    )
