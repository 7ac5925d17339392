"""Writes a folder that plays a model in the real game without CATNeuro installed."""

import shutil
from importlib import metadata
from pathlib import Path
from typing import Any

import catneuro_base
import fightingice_bridge
from catneuro.runs.files import new_folder
from fightingice_bridge.model import Model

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

That asks the game for a match against MctsAi23i. If an organiser starts the game:

    python main.py --join --rounds 3

The player then waits for as long as that takes, plays the side that it is given, and
exits after that many rounds. To find its side it takes both places, which disconnects
a program that has joined before it. So if the opponent is an outside program too, and
not one of the game's own AIs, add --side p1 or --side p2.

Or, in a pyftg script in this folder (pyftg 2.3 needs a Python before 3.14):

    from fightingice_bridge import PyftgAgent
    gateway.register_ai("CATNeuro", PyftgAgent("model.onnx"))

The first start compiles for some seconds, before it joins the game.
Later ones reuse the result.
"""


def bundle(model: Path, out: Path) -> dict[str, Any]:
    """Copy the model and the code that plays it into `out`, a new or empty folder."""
    character = Model(model).matchup.character.name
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
    shutil.copyfile(model, folder / "model.onnx")
    pins = [f"{name}=={metadata.version(name)}\n" for name in _LIBRARIES]
    pins += [f"{pin}\n" for pin in _PROTOBUF]
    (folder / "requirements.txt").write_text("".join(pins), "utf-8")
    (folder / "README.md").write_text(_README.format(character=character), "utf-8")
    return {"bundle": folder, "character": character}
