"""Runs a command for only as long as the process that asked for it lives.

Usage: python watchdog.py FOLDER COMMAND...

Standard input is a pipe from that process, which every system closes however the
process dies. When the pipe closes or brings a byte, the command is killed, and FOLDER,
its scratch folder, is removed. This file imports only the standard library.
"""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import threading

_PR_SET_PDEATHSIG = 1


def _die_with_the_watchdog() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def supervise(folder: str, command: list[str]) -> int:
    """Run the command in the folder, and return its exit status."""
    before_start = _die_with_the_watchdog if sys.platform == "linux" else None
    child = subprocess.Popen(
        command, cwd=folder, stdin=subprocess.DEVNULL, preexec_fn=before_start
    )

    def kill_when_released() -> None:
        os.read(sys.stdin.fileno(), 1)
        child.kill()

    signal.signal(signal.SIGTERM, lambda *_: child.kill())
    threading.Thread(target=kill_when_released, daemon=True).start()
    status = child.wait()
    shutil.rmtree(folder, ignore_errors=True)
    return status


if __name__ == "__main__":
    sys.exit(supervise(sys.argv[1], sys.argv[2:]))
