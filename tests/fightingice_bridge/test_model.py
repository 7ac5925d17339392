import subprocess
import sys

import onnx
import pytest

from fightingice_bridge.controller import Controller
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.model import METADATA_KEY, Model


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: {}, "not a FightingICE player"),
        (lambda text: {METADATA_KEY: text[:100]}, "damaged"),
        (
            lambda text: {METADATA_KEY: text.replace('"version": 1', '"version": 9')},
            "format 9.*Upgrade",
        ),
        (
            lambda text: {METADATA_KEY: text.replace("[-60, 0, 40, ", "[-60, 40, ")},
            "does not fit",
        ),
    ],
)
def test_a_model_with_other_metadata_is_refused(model_file, change, message):
    model = onnx.load(model_file)
    onnx.helper.set_model_props(model, change(model.metadata_props[0].value))
    with pytest.raises(GameError, match=message):
        Model(model.SerializeToString())


def test_a_file_that_is_not_a_model_is_refused(tmp_path):
    with pytest.raises(GameError, match="no model file"):
        Model(tmp_path / "model.onnx")
    (tmp_path / "model.onnx").write_text("notes")
    with pytest.raises(GameError, match="not an ONNX model"):
        Model(tmp_path / "model.onnx")


def test_a_model_does_not_play_another_character(model_file):
    with pytest.raises(GameError, match="learned for TABBY and cannot play as ZEN"):
        Controller(model_file).start_game(1, ["TABBY", "ZEN"])


def test_playing_needs_only_the_bundles_libraries(model_file):
    heavy = {
        "torch",
        "mlflow",
        "pyarrow",
        "pandas",
        "pydantic",
        "lazy_loader",
        "gymnasium",
        "catneuro",
        "onnx",
    }
    code = (
        "import sys; from fightingice_bridge import PyftgAgent;"
        " PyftgAgent(sys.argv[1]); print(*sys.modules)"
    )
    loaded = subprocess.check_output(
        [sys.executable, "-c", code, model_file], text=True
    ).split()
    assert "onnxruntime" in loaded
    assert heavy.isdisjoint(loaded)
