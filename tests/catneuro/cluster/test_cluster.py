import subprocess
import sys
from pathlib import Path

import pytest

ISOLATED = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def test_real_dask_processes_in_a_network_that_has_only_loopback(tmp_path):
    """Whoever reaches a Dask port can run code there, so the tests in isolated.py get a
    network of their own.
    """
    pytest.importorskip("distributed")
    try:
        subprocess.run([*ISOLATED, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        pytest.skip(
            "a network namespace cannot be made here:"
            f" {getattr(error, 'stderr', error)}"
        )
    tests = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        f"--basetemp={tmp_path}",
        Path(__file__).with_name("isolated.py"),
    ]
    ended = subprocess.run(
        [*ISOLATED, *tests], capture_output=True, text=True, timeout=500
    )
    assert ended.returncode == 0 and "skipped" not in ended.stdout, (
        ended.stdout + ended.stderr
    )
