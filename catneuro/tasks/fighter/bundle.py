"""Writes a folder that plays models in the real game without CATNeuro installed."""

import json
import re
import shutil
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import catneuro_base
import fightingice_bridge
from catneuro.runs.files import new_folder
from fightingice_bridge.game.characters import Character
from fightingice_bridge.model import load_models, names_in_words

_LONGEST_NAME = 40
_LIBRARIES = ("numpy", "numba", "onnxruntime")
# pyftg 2.3 insists on the 4.25 series, which crashes on import in Python 3.14. Our own
# client works with either.
_PROTOBUF = (
    'protobuf==4.25.9;python_version<"3.14"',
    'protobuf==7.37.1;python_version>="3.14"',
)

_README = """\
A FightingICE player for {character}, made with CATNeuro (MIT licence).

    pip install -r requirements.txt
    python main.py --host 127.0.0.1 --port 31415

That asks the game for a match against MctsAi23i. --character and --opponent-character
choose the characters. If an organiser starts the game:

    python main.py --join --rounds 3

The player then waits for as long as that takes, plays the side and the character that
it is given, and exits after that many rounds. To find its side it takes both places,
which disconnects a program that has joined before it. So if the opponent is an outside
program too, and not one of the game's own AIs, add --side p1 or --side p2.

Or, in a pyftg script in this folder (pyftg 2.3 needs a Python before 3.14):

    from fightingice_bridge import PyftgAgent
    gateway.register_ai("CATNeuro", PyftgAgent({files}))

The first start compiles for some seconds, before it joins the game.
Later ones reuse the result.
"""


def _file_names(characters: Sequence[Character]) -> list[str]:
    """Where the models go. Sorting them by name keeps the first one first."""
    if len(characters) == 1:
        return ["model.onnx"]
    names = []
    for place, character in enumerate(characters, 1):
        plain = re.sub(r"[^A-Za-z0-9]", "_", character.name)[:_LONGEST_NAME]
        names.append(f"models/{place}-{plain}.onnx")
    return names


def bundle(models: Sequence[Path], out: Path) -> dict[str, Any]:
    """Copy the models and the code that plays them into `out`, a new or empty folder.

    Each model must play another character.
    """
    characters = [model.matchup.character for model in load_models(models)]
    folder = new_folder(out, "bundle")
    for package in (fightingice_bridge, catneuro_base):
        source = package.__path__[0]
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(
            source,
            folder / package.__name__,
            ignore=ignore,
            copy_function=shutil.copyfile,
        )
    for inner in folder.glob("**/"):  # an installation's folders may be read-only
        inner.chmod(inner.stat().st_mode | 0o200)
    (folder / "fightingice_bridge" / "client" / "main.py").rename(folder / "main.py")
    files = _file_names(characters)
    for model, file in zip(models, files, strict=True):
        (folder / file).parent.mkdir(exist_ok=True)
        shutil.copyfile(model, folder / file)
    pins = [f"{name}=={metadata.version(name)}\n" for name in _LIBRARIES]
    pins += [f"{pin}\n" for pin in _PROTOBUF]
    (folder / "requirements.txt").write_text("".join(pins), "utf-8")
    readme = _README.format(
        character=names_in_words(characters),
        files=json.dumps(files if len(files) > 1 else files[0]),
    )
    (folder / "README.md").write_text(readme, "utf-8")
    names = [character.name for character in characters]
    return {"bundle": folder, "character": names[0], "characters": names}
