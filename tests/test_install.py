"""The installer's choice of PyTorch, against indexes on this computer."""

import os
import socket
import sys

import pytest

import install


class Recorder(install.Environment):
    """Asks the real pip what can be had, but installs nothing."""

    def __init__(self):
        self._pip = [sys.executable, "-m", "pip"]
        self.installed = []

    def install(self, *arguments):
        self.installed.append(arguments)


@pytest.fixture
def environment(monkeypatch, tmp_path):
    """On Linux without a GPU, where pip's own index is an empty folder."""
    for name in ("PIP_FIND_LINKS", "PIP_EXTRA_INDEX_URL", "PIP_NO_INDEX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_QUIET", "1")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "own").as_uri())
    monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
    monkeypatch.setattr(install, "INDEX_PATIENCE_S", 0.2)
    monkeypatch.setattr(install, "has_nvidia_driver", lambda: False)
    monkeypatch.setattr(sys, "platform", "linux")
    return Recorder()


def index_with_the_cpu_build(folder):
    wheel = f"torch-{install.CPU_BUILD}-py3-none-any.whl"
    (folder / "torch").mkdir(parents=True)
    (folder / "torch/index.html").write_text(f'<a href="{wheel}">{wheel}</a>')
    return folder.as_uri()


@pytest.mark.parametrize("place", ["own", "pytorch"])
def test_without_a_driver_the_cpu_build_is_taken(environment, tmp_path, place):
    index_with_the_cpu_build(tmp_path / place)
    address = (tmp_path / "pytorch").as_uri()
    install.install_torch(environment, address)
    (arguments,) = environment.installed
    assert f"torch=={install.CPU_BUILD}" in arguments
    assert (address in arguments) == (place == "pytorch")


def test_a_silent_index_is_given_up_and_the_large_download_is_told(environment, capsys):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}/cpu"
        install.install_torch(environment, address)
    assert environment.installed == [(f"torch<={install.TESTED_TORCH}",)]
    assert f"from {address}. Installing PyTorch with CUDA: " in capsys.readouterr().err


def test_with_a_driver_the_cuda_build_is_taken(environment, tmp_path, monkeypatch):
    monkeypatch.setattr(install, "has_nvidia_driver", lambda: True)
    install.install_torch(environment, index_with_the_cpu_build(tmp_path / "own"))
    assert environment.installed == [(f"torch<={install.TESTED_TORCH}",)]


@pytest.mark.parametrize(
    ("computer", "said"),
    [
        (("darwin", "x86_64", (3, 12)), "Intel Macs"),
        (("darwin", "arm64", (3, 9)), "3.11 to 3.14, and this is 3.9"),
        (("linux", "x86_64", (3, 15)), "this is 3.15"),
    ],
)
def test_a_computer_that_has_no_pytorch_is_told_why(computer, said):
    assert said in install.obstacle(*computer)
    assert install.obstacle("darwin", "arm64", (3, 12)) is None
