"""Starts the real game on loopback for a `with` block, and cleans up after it."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from fightingice_bridge.client import watchdog
from fightingice_bridge.client.installation import Installation
from fightingice_bridge.client.java_failures import JavaFailures
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.game.state import COMPETITION_HP, ROUND_FRAMES

LOOPBACK = "127.0.0.1"

_READY = "Waiting to launch a game"
_PORT_TAKEN = "java.net.BindException"
_START_S = 60.0
_PICTURES_AND_SOUNDS = {".png", ".jpg", ".gif", ".wav", ".ogg", ".mp3"}


def _quoted(lines: deque[str]) -> str:
    # Copied first, because the reading thread may still append.
    return "".join(f"\nThe game said: {line}" for line in list(lines))


class _Output:
    """Drains what the game prints, and keeps the little that explains a failure."""

    def __init__(self, process: subprocess.Popen[str], failures: JavaFailures) -> None:
        self.ready = False
        self._failures = failures
        self.settled = threading.Event()  # ready, or never going to be
        self._last_lines: deque[str] = deque(maxlen=3)
        self._exceptions: deque[str] = deque(maxlen=3)
        self.reader = threading.Thread(
            target=self._read, args=(process.stdout,), daemon=True
        )
        self.reader.start()

    def _read(self, lines: Iterator[str]) -> None:
        for raw_line in lines:
            line = raw_line.strip()
            if not line:
                continue
            self._last_lines.append(line)
            self._failures.read(line)
            if ("Exception" in line or "Error" in line) and not line.startswith("at "):
                self._exceptions.append(line)
            if not self.settled.is_set() and (_READY in line or _PORT_TAKEN in line):
                self.ready = _READY in line
                self.settled.set()
        self.settled.set()

    def complaints(self) -> str:
        """Quote the game's latest exceptions."""
        return _quoted(self._exceptions)

    def explanation(self) -> str:
        """Quote the game's latest exceptions, or else its last lines."""
        return _quoted(self._exceptions or self._last_lines)


@contextlib.contextmanager
def launch(
    installation: Installation,
    *,
    rounds_per_game: int = 3,
    round_frames: int = ROUND_FRAMES,
    watch: bool = False,
    failures: JavaFailures | None = None,
) -> Iterator[int]:
    """Run the game with the competition's 400 HP, and yield its port.

    It runs headless and in lockstep, or with `watch` in a window and in real time. The
    game writes logs where it runs, so it runs in a scratch folder, and the installation
    is only read. `failures` is given the game's output to read.
    """
    if watch:
        installation.require_pictures()
    failures = failures or JavaFailures()
    port = _free_port()
    command = [str(installation.java())]
    if watch and sys.platform == "darwin":
        command.append("-XstartOnFirstThread")
    command.append("-XX:-UsePerfData")  # a killed Java would leave that file behind
    command += ["-cp", installation.class_path(), "Main"]
    command += ["--pyftg-mode", "--port", str(port)]
    command += ["--limithp", str(COMPETITION_HP), str(COMPETITION_HP)]
    command += ["-r", str(rounds_per_game), "-f", str(round_frames)]
    if watch:
        command.append("--grey-bg")
    else:
        command += ["--lightweight-mode", "--input-sync"]
    with tempfile.TemporaryDirectory(
        prefix="fightingice-", ignore_cleanup_errors=True
    ) as scratch:
        _copy_data(installation.folder, Path(scratch), with_media=watch)
        try:
            with _supervised(command, scratch, failures) as output:
                output.settled.wait(_START_S)
                if output.ready:
                    yield port
                    return
        except GameError as error:
            # The game has stopped by now, so all that it printed has been read.
            if failures.found:
                raise GameError(failures.explanation()) from None
            raise GameError(f"{error}{output.complaints()}") from error.__cause__
    raise GameError(
        f"The game in {installation.folder} did not start.{output.explanation()}"
    )


@contextlib.contextmanager
def _supervised(
    command: list[str], scratch: str, failures: JavaFailures
) -> Iterator[_Output]:
    # A process group of its own keeps Ctrl-C, and a signal to our whole group, away
    # from the watchdog.
    with subprocess.Popen(
        [sys.executable, "-I", "-S", watchdog.__file__, scratch, *command],
        env=os.environ | {"SERVER_HOST": LOOPBACK},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    ) as process:
        assert process.stdin is not None
        output = _Output(process, failures)
        try:
            yield output
        finally:
            # the watchdog has gone already if the game has
            with contextlib.suppress(OSError):
                # closing is not enough if a fork of ours holds the pipe too
                os.write(process.stdin.fileno(), b"\n")
            process.wait()
            output.reader.join()


def _free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as holder:
        port: int = holder.getsockname()[1]
        return port


def _copy_data(game: Path, scratch: Path, with_media: bool) -> None:
    """Copy the game's data folder into the scratch folder.

    Links would need privileges on Windows, and would let an AI write into the
    installation.
    """
    (scratch / "data" / "ai").mkdir(parents=True)
    try:
        for folder, _, names in os.walk(game / "data", followlinks=True):
            target = scratch / Path(folder).relative_to(game)
            target.mkdir(exist_ok=True)
            for name in names:
                if with_media or Path(name).suffix.lower() not in _PICTURES_AND_SOUNDS:
                    shutil.copyfile(Path(folder, name), target / name)
    except OSError as error:
        raise GameError(
            f"The data of the game in {game} could not be copied to {scratch}: {error}"
        ) from None
