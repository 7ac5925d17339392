"""The search states that releases stored go on where they stopped."""

import json
from pathlib import Path

import pytest
from safetensors import safe_open

from catneuro.genome.lowering import Lowering
from catneuro.network.values import Input
from catneuro.runs.graph_search import graph_evolution
from catneuro.runs.migrations import lifted_texts
from catneuro.runs.search_settings import SearchSettings
from catneuro.search.ranking import Score

TESTS = Path(__file__).parents[1]
SAMPLES = [
    "tables/stored/1/searching",
    "tables/stored/2/tuning",
    "fighter/stored/1/searching",
    "fighter/stored/2/finalists",
]


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_stored_search_asks_for_what_it_had_bred_and_goes_on(sample):
    with safe_open(TESTS / sample / "search.safetensors", "np") as file:
        texts = file.metadata()
    stored = json.loads(texts["evolution"])
    bred = stored["populations"][0]["individuals"]
    about = json.loads((TESTS / sample / "run.json").read_text())
    settings = SearchSettings(**about["config"]["search"])
    inputs = tuple(Input(f"x{at}", (2,)) for at in range(bred[0]["graph"]["inputs"]))
    lowering = Lowering(inputs, 1, 1024)
    lifted = lifted_texts(texts, int(texts["version"]))["evolution"]
    evolution = graph_evolution(settings, lowering, 0).restore(lifted)

    assert evolution.generation == stored["generation"]
    assert [(each.number, each.loss, each.size) for each in evolution.best] == [
        (each["number"], each["loss"], each["size"]) for each in stored["best"]
    ]
    asked = evolution.ask_generation()
    assert asked[0].number == stored["generation"] * len(bred)
    assert [(each.donor, each.assembly.blueprint.learning_rate) for each in asked] == [
        (each["trial"], each["graph"]["learning_rate"]) for each in bred
    ]
    for _ in range(3):
        for each in asked:
            size = lowering(each.assembly).weight_count
            evolution.tell(each.number, Score((-each.number, size)))
        asked = evolution.ask_generation()
    assert evolution.best[0].number == asked[0].number - 1
