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
# pyftg 2.3 insists on this series. Our own client also works with later ones.
_PROTOBUF = "4.25.9"

_README = """\
A FightingICE player for {character}, made with CATNeuro (MIT licence).

    pip install -r requirements.txt
    python main.py --host 127.0.0.1 --port 31415

Or, in a pyftg script in this folder:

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
    pins.append(f"protobuf=={_PROTOBUF}\n")
    (folder / "requirements.txt").write_text("".join(pins), "utf-8")
    (folder / "README.md").write_text(_README.format(character=character), "utf-8")
    return {"bundle": folder, "character": character}
