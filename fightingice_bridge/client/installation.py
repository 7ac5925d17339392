"""Checks a user's copy of the game, and finds a Java that can run it."""

import os
import platform
import re
import shutil
import subprocess
import sys
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fightingice_bridge.game.characters import Rules, character_names
from fightingice_bridge.game.errors import GameError

JAR = "FightingICE.jar"
# a person at the game's window; without a window, a fighter that stands still
KEYBOARD = "Keyboard"

_CLASS_VERSION_OF_JAVA_0 = 44
_JAVA_ANSWER_S = 30


@dataclass(frozen=True)
class Installation:
    """A folder with the real game. `Installation.at` checks a folder and makes one.

    `version` is the game's, and `oldest_java` is the first Java that can run it.
    """

    folder: Path
    version: Rules
    oldest_java: int

    @classmethod
    def at(cls, folder: Path | str) -> Self:
        folder = Path(folder).expanduser().resolve()
        if not folder.is_dir():
            raise GameError(f"The game folder {folder} does not exist.")
        if not (folder / JAR).is_file():
            inner = next(folder.glob(f"*/{JAR}"), None)
            hint = "Give the folder of a FightingICE 7 download."
            if inner:
                hint = f"Did you mean {inner.parent}?"
            raise GameError(
                f"{folder} has no {JAR}, so the real game cannot be started from it."
                f" {hint}"
            )
        if not (folder / "data" / "characters").is_dir():
            raise GameError(
                f"{folder} has no data/characters. Unpack the game's resource archive"
                " there as well."
            )
        try:
            with zipfile.ZipFile(folder / JAR) as jar:
                entries = jar.namelist()
                with jar.open("Main.class") as main:
                    class_version = int.from_bytes(main.read(8)[6:], "big")
        except (OSError, KeyError, zipfile.BadZipFile, zlib.error) as error:
            raise GameError(
                f"{folder / JAR} is damaged, or is not the game: {error}"
            ) from None
        if "service/SocketServer.class" not in entries:
            raise GameError(
                f"The game in {folder} is older than 7.0 and has no socket interface."
                " Use 7.0 or 7.1."
            )
        # No release states its number anywhere. The style trackers came with 7.1, in
        # the same release as its rules.
        has_trackers = any(entry.startswith("styletrackers/") for entry in entries)
        version: Rules = "7.1" if has_trackers else "7.0"
        return cls(folder, version, class_version - _CLASS_VERSION_OF_JAVA_0)

    def opponent(self, name: str) -> str:
        """Return the game's own spelling of the name of one of its AIs.

        The game would take any other spelling for an outside player, and wait for it.
        """
        known = [
            *sorted(jar.stem for jar in (self.folder / "data" / "ai").glob("*.jar")),
            KEYBOARD,
        ]
        matches = [
            spelling for spelling in known if spelling.casefold() == name.casefold()
        ]
        if not matches:
            raise GameError(
                f"{self.folder / 'data' / 'ai'} has no opponent {name!r}. Choose from:"
                f" {', '.join(known)}."
            )
        return name if name in matches else matches[0]

    def require_character(self, name: str) -> None:
        known = character_names(self.folder)
        if name not in known:
            raise GameError(
                f"The game in {self.folder} has no character {name!r}. It has:"
                f" {', '.join(known) or 'none'}. A model plays only the characters that"
                " it was learned for: learn one with --game."
            )

    def require_pictures(self) -> None:
        if not (self.folder / "data" / "graphics").is_dir():
            raise GameError(
                f"Watching needs data/graphics in {self.folder}. Unpack the game's"
                " resource archive there."
            )

    def class_path(self) -> str:
        """Return the class path of the game and of its libraries for this system."""
        lib = self.folder / "lib"
        system = {"win32": "windows", "darwin": "macos"}.get(sys.platform, "linux")
        processor = (
            "arm64" if platform.machine().lower() in ("arm64", "aarch64") else "amd64"
        )
        libraries = []
        for jar in sorted(lib.rglob("*.jar")):
            is_native = "natives" in jar.relative_to(lib).parts
            if not is_native or jar.parts[-3:-1] == (system, processor):
                libraries.append(jar)
        if not libraries:
            raise GameError(
                f"{lib} holds none of the game's libraries. Unpack the whole download"
                " again."
            )
        return os.pathsep.join(str(jar) for jar in [self.folder / JAR, *libraries])

    def java(self) -> Path:
        """Find a Java that is new enough: first in JAVA_HOME, and then on PATH."""
        home = os.environ.get("JAVA_HOME")
        commands = [
            shutil.which("java", path=Path(home, "bin")) if home else None,
            shutil.which("java"),
        ]
        found = []
        for command in filter(None, dict.fromkeys(commands)):
            program, version = _ask_java(command)
            if version >= self.oldest_java:
                return program
            found.append(
                f"{command} is Java {version}" if version else f"{command} does not run"
            )
        raise GameError(
            f"The game needs Java {self.oldest_java} or later, but"
            f" {' and '.join(found) or 'no Java was found'}. Install one, and put it on"
            " PATH or set JAVA_HOME."
        )


def _ask_java(command: str) -> tuple[Path, int]:
    """Return the program behind a `java` command, and its version or else 0.

    The command may be only a wrapper, and ending that would leave the game running.
    """
    try:
        answer = subprocess.run(
            [command, "-XshowSettings:properties", "-version"],
            capture_output=True,
            timeout=_JAVA_ANSWER_S,
        )
    except (OSError, subprocess.TimeoutExpired):
        return Path(command), 0
    settings = answer.stderr.decode(errors="replace")
    version = re.search(r"java\.specification\.version = (?:1\.)?(\d+)", settings)
    home = re.search(r"java\.home = (.+)", settings)
    program = shutil.which("java", path=Path(home[1].strip(), "bin")) if home else None
    return Path(program or command).absolute(), int(version[1]) if version else 0
