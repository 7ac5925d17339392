import json
import subprocess
import sys
from dataclasses import replace

import onnx
import pytest

from fightingice_bridge.controller import Controller
from fightingice_bridge.game.characters import roster_of
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.model import METADATA_KEY, Matchup, Model


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: {}, "not a FightingICE player"),
        (lambda text: {METADATA_KEY: text[:100]}, "damaged"),
        (
            lambda text: {METADATA_KEY: text.replace('"version": 2', '"version": 9')},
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


def test_a_matchup_keeps_all_its_opponents(model_file, tabby):
    others = (replace(tabby, name="Tom"), replace(tabby, name="Felix", width=300))
    matchup = replace(Model(model_file).matchup, further_opponents=others)
    read = Matchup.from_json(matchup.to_json(), "a file")
    assert read.opponents == (tabby, *others)
    assert read.opponent_names == "TABBY, Tom and Felix"
    assert read.against(others[1]).opponents == (others[1],)
    assert read.against(others[1]).layout == matchup.layout


def test_a_matchup_of_version_1_has_one_opponent(model_file, tabby):
    fields = json.loads(Model(model_file).matchup.to_json())
    del fields["further_opponents"]
    read = Matchup.from_json(json.dumps(fields | {"version": 1}), "a file")
    assert read.opponents == (tabby,)


def test_opponents_that_a_model_could_not_tell_apart_are_refused(model_file, tabby):
    with pytest.raises(GameError, match="TABBY and tabby apart"):
        replace(
            Model(model_file).matchup, further_opponents=(replace(tabby, name="tabby"),)
        )


def test_a_characters_identity_is_fixed_by_its_name(tabby):
    zen = replace(tabby, name="Zen")
    assert zen.identity == replace(tabby, name="ZEN").identity == 2668
    assert list(roster_of(tabby, zen)["builds"]["identity"]) == [tabby.identity, 2668]
