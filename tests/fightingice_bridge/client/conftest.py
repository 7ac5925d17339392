import dataclasses
import os
from pathlib import Path

import pytest

from fightingice_bridge.client.installation import Installation
from fightingice_bridge.controller import Controller
from fightingice_bridge.game.characters import load_character


@pytest.fixture(scope="session")
def fake_zen_model(make_model, tabby):
    """For the fake game, whose every character has the built-in fighter's moves."""
    return make_model(dataclasses.replace(tabby, name="ZEN"))


@pytest.fixture
def controller(fake_zen_model):
    return Controller(fake_zen_model, seed=0)


@pytest.fixture(scope="session")
def zen(shared_game):
    return load_character(shared_game, "ZEN")


@pytest.fixture(scope="session")
def real_game():
    if not os.environ.get("FIGHTINGICE_HOME"):
        pytest.skip("FIGHTINGICE_HOME does not name a folder with the real game")
    return Installation.at(Path(os.environ["FIGHTINGICE_HOME"]))
