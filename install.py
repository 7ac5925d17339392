"""Installs CATNeuro from this folder into a virtual environment. `make` runs it.

On Linux, the PyTorch that pip takes by itself brings gigabytes of CUDA libraries. They
are of no use without an NVIDIA driver, so there this takes PyTorch's CPU build.

It needs only the standard library, and an older Python can run it as far as the message
that asks for a newer one.
"""

from __future__ import annotations

import argparse
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

# The release of PyTorch that CATNeuro is tested with, and the Pythons that it serves.
TESTED_TORCH = "2.13.0"
OLDEST_PYTHON = (3, 11)
NEWEST_PYTHON = (3, 14)

CPU_BUILD = f"{TESTED_TORCH}+cpu"
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
INDEX_PATIENCE_S = 8

PROJECT = Path(__file__).resolve().parent
HELP = "docs/installing.md says more."


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def obstacle(system: str, processor: str, python: tuple[int, int]) -> str | None:
    """Why PyTorch cannot be installed on such a computer, or None if it can."""
    if not OLDEST_PYTHON <= python <= NEWEST_PYTHON:
        versions = (*OLDEST_PYTHON, *NEWEST_PYTHON, *python)
        return (
            "CATNeuro needs Python {}.{} to {}.{}, and this is {}.{}. Name another, as"
            " in: make PYTHON=python3.13".format(*versions)
        )
    if system == "darwin" and processor == "x86_64":
        return (
            "CATNeuro needs a recent PyTorch, and pip has none for Intel Macs. If this"
            " Mac has Apple silicon, use a Python that is built for arm64. If not, use"
            " a Linux container."
        )
    return None


def has_nvidia_driver() -> bool:
    return Path("/proc/driver/nvidia").exists() or bool(shutil.which("nvidia-smi"))


class Environment:
    """A virtual environment, which is made if it is not there.

    Args:
        folder: Where it is.
    """

    def __init__(self, folder: Path) -> None:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        programs = "Scripts" if sys.platform == "win32" else "bin"
        self._pip = [str(folder / programs / "python"), "-m", "pip"]

    def _ask(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        """The answer is needed even if the user has told pip to be quiet."""
        environment = os.environ | {"PIP_QUIET": "0"}
        command = [*self._pip, *arguments]
        return subprocess.run(command, capture_output=True, env=environment)

    def has_torch(self) -> bool:
        return self._ask("show", "torch").returncode == 0

    def finds_cpu_build(self, *options: str) -> bool:
        """Whether pip finds it. An index that does not answer is soon given up."""
        impatient = ("--retries", "0", "--timeout", str(INDEX_PATIENCE_S))
        answer = self._ask("index", "versions", "torch", *impatient, *options)
        return CPU_BUILD.encode() in answer.stdout

    def install(self, *arguments: str) -> None:
        subprocess.run([*self._pip, "install", *arguments], check=True)


def install_torch(environment: Environment, cpu_index: str) -> None:
    """Install the smallest build that can use this computer in full."""
    usual_build = f"torch<={TESTED_TORCH}"  # macOS 13 gets an older release
    if sys.platform != "linux":
        say("Installing PyTorch: about 0.1 GB to download.")
        environment.install("--no-deps", usual_build)
        return
    reason = "This computer has an NVIDIA driver."
    if not has_nvidia_driver():
        # The user's own mirror or folder of wheels comes before PyTorch's index.
        for source in ((), ("--index-url", cpu_index)):
            if environment.finds_cpu_build(*source):
                say("Installing PyTorch's CPU build: 0.2 GB to download.")
                environment.install("--no-deps", f"torch=={CPU_BUILD}", *source)
                return
        reason = f"PyTorch's CPU build cannot be had from {cpu_index}."
    say(f"{reason} Installing PyTorch with CUDA: 2.7 GB to download. {HELP}")
    environment.install(usual_build)


def main() -> None:
    parser = argparse.ArgumentParser(description="Install CATNeuro from this folder.")
    parser.add_argument(
        "--venv", type=Path, default=Path(".venv"), help="default: %(default)s"
    )
    parser.add_argument("--extra", help="dask, pettingzoo, dev or bench")
    parser.add_argument(
        "--cpu-index",
        default=CPU_INDEX,
        metavar="URL",
        help="where PyTorch's CPU build is; default: %(default)s",
    )
    options = parser.parse_args()
    if message := obstacle(sys.platform, platform.machine(), sys.version_info[:2]):
        sys.exit(f"{message}\n{HELP}")
    extra = f"[{options.extra}]" if options.extra else ""
    try:
        environment = Environment(options.venv)
        if not environment.has_torch():
            install_torch(environment, options.cpu_index)
        say("Installing CATNeuro's other libraries: at first, 0.4 GB to download.")
        environment.install("--editable", f"{PROJECT}{extra}")
    except subprocess.CalledProcessError:
        sys.exit(f"The installation failed, for the reason above. {HELP}")
    except KeyboardInterrupt:
        sys.exit("Stopped. Give the same command to go on.")
    say(f"CATNeuro is installed in {options.venv}.")


if __name__ == "__main__":
    main()
