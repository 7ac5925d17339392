import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from scipy.special import log_softmax

from catneuro.runs.config import shipped_configs
from catneuro.tasks.fighter.config import FighterConfig, fighter_config
from catneuro.tasks.fighter.task import problem_of
from catneuro.tasks.fighter.yardstick import yardstick_figures
from fightingice_bridge.game.characters import BUILT_IN_GAME
from fightingice_bridge.model import Model
from policy.table import read_table


def test_the_job_leaves_a_model_whose_size_and_loss_are_as_reported(searched):
    result = searched.result
    model = searched.folder / searched.result["model"]
    numbers = [
        onnx.numpy_helper.to_array(tensor)
        for tensor in onnx.load(model).graph.initializer
    ]
    assert (
        sum(array.size for array in numbers if array.dtype == np.float32)
        == result["weights"]
        <= 3000
    )

    table = read_table(searched.run / "table.parquet")
    split = problem_of(table, FighterConfig()).split
    assert all(
        set(table.episodes[split.test]).isdisjoint(table.episodes[part])
        for part in split[:2]
    )
    targets = table.probabilities[split.test]
    logits = (
        Model(model)
        .logits(table.slots[split.test], table.values[split.test])
        .astype(float)
    )
    log_odds = log_softmax(np.where(np.isnan(targets), -np.inf, logits), axis=1)
    assert np.nansum(
        targets * (np.log(targets) - log_odds), axis=1
    ).mean() == pytest.approx(result["test_loss"], abs=1e-4)

    trials = pd.read_parquet(searched.run / "trials.parquet")
    assert (result["generations"], len(trials)) == (3, 18)
    assert result["evaluated"] == trials[trials.rows_trained > 0].fingerprint.nunique()


def test_the_winner_is_the_finalist_that_played_best(searched):
    finalists = json.loads((searched.run / "result.json").read_text())["finalists"]
    scores = [each["metrics"]["mean_hp_difference"] for each in finalists]
    assert (len(scores), scores[0]) == (2, max(scores))
    assert (searched.run / "model.onnx").read_bytes() == (
        searched.run / finalists[0]["model"]
    ).read_bytes()


def test_the_output_names_the_built_in_fighter_and_how_to_learn_a_real_one(searched):
    assert "TABBY is CATNeuro's built-in fighter" in searched.err
    assert "--game DIR" in searched.err


def test_learning_first_and_searching_on_one_thread_gives_the_same_model(
    searched, catneuro, tiny_config
):
    assert (
        catneuro(
            "learn", "--config", tiny_config(), "--out", "new/table.parquet", "--json"
        ).json["rows"]
        == 4000
    )
    assert (
        catneuro(
            "search",
            tiny_config(),
            "--table",
            "new/table.parquet",
            "--workers",
            1,
            "--out",
            "run",
        ).status
        == 0
    )
    assert (
        Path("run/model.onnx").read_bytes()
        == (searched.run / "model.onnx").read_bytes()
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"training": {"engine": "torch"}},
        {"search": {"distribution": "weighted-majority", "ranking": "pareto"}},
        {"search": {"generations": None}, "budget_s": 0.5},
    ],
    ids=["on PyTorch", "weighted majority", "with a budget too small for anything"],
)
def test_other_settings_give_a_player_too(searched, catneuro, tiny_config, changes):
    result = catneuro(
        "search",
        tiny_config(**changes),
        "--table",
        searched.run / "table.parquet",
        "--json",
    ).json
    assert Model(result["model"]).matchup.character.name == "TABBY"
    assert 0 < result["distilled_test_loss"] < 1


def test_the_dissertations_set_up_runs_with_its_72_inputs(catneuro, tmp_path):
    config = fighter_config(
        "thesis",
        {"learn.rows": 1, "learn.episodes": 2, "learn.table_rows": 2000},
        generations=2,
    )
    assert not (config.training.racing or config.training.inheritance)
    fields = config.model_dump(mode="json") | {
        "tracking": {"enabled": False},
        "finalists": {"count": 1, "rounds": 2, "tuning_rows": 0},
    }
    (tmp_path / "small.yaml").write_text(json.dumps(fields))
    assert (
        Model(catneuro("search", "small.yaml", "--json").json["model"]).layout.width
        == 72
    )


def test_the_shipped_configs_are_valid():
    assert shipped_configs() == ["fighter", "quick", "thesis"]
    assert [fighter_config(name, {}).budget_s for name in shipped_configs()] == [
        570,
        None,
        None,
    ]
    assert fighter_config("fighter", {}, generations=3).budget_s is None
    assert fighter_config("quick", {}, budget_s=30).search.generations is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_wieghts: 5", "unknown key 'max_wieghts'. Did you mean 'max_weights'?"),
        (
            "search: {modules: [{max_node: 3}]}",
            "unknown key 'search.modules.0.max_node'. Did you mean 'max_nodes'?",
        ),
        ("seed: 1\nseed: 2", "the key 'seed' is repeated"),
        ("search:\n\tpopulation: 5", "not valid YAML"),
        ("- fighter", "not a config"),
        ("budget_s: ten", "budget_s is 'ten'"),
        ("budget_s: .nan", "budget_s is nan"),
        ("search: {distribution: stag}", "stag-hunt"),
        ("search: {space: {widths: [9, 3]}}", "widths must be [lowest, highest]"),
        ("", "Nothing would end this search"),
        ("budget_s: 9\nmax_weights: 100", "the smallest player needs"),
        ("budget_s: 9\ndevice: tpu", "no device 'tpu'"),
        ("budget_s: 9\ngame: nowhere", "not a FightingICE folder"),
        ("budget_s: 9\ncharacter: ZEN", "--game"),
        ("budget_s: 9\ntable: my.yaml", "not a policy table"),
    ],
)
def test_a_bad_config_is_refused_before_anything_is_written(
    catneuro, tmp_path, text, message
):
    (tmp_path / "my.yaml").write_text(text)
    ended = catneuro("search", "my.yaml")
    assert (ended.status, ended.out) == (2, "")
    assert message in ended.err
    assert [path.name for path in tmp_path.iterdir()] == ["my.yaml"]


def test_nothing_is_overwritten(searched, catneuro, tiny_config):
    assert (
        "already exists" in catneuro("search", tiny_config(), "--out", searched.run).err
    )
    assert (
        "already exists"
        in catneuro("learn", "--out", searched.run / "table.parquet").err
    )


def test_a_table_of_another_character_is_refused(searched, catneuro, tiny_config):
    shutil.copytree(BUILT_IN_GAME / "data/characters/TABBY", "game/data/characters/ZEN")
    table = searched.run / "table.parquet"
    ended = catneuro(
        "search",
        tiny_config(),
        "--table",
        table,
        "--game",
        "game",
        "--character",
        "ZEN",
    )
    assert ended.status == 2
    assert "is for TABBY against TABBY, not for ZEN" in ended.err


def test_a_search_whose_candidates_all_diverge_says_so(searched, catneuro, tiny_config):
    config = tiny_config(
        search={"space": {"learning_rates": [1e30, 1e30], "activations": ["none"]}}
    )
    ended = catneuro("search", config, "--table", searched.run / "table.parquet")
    assert ended.status == 2
    assert "diverged" in ended.err


def test_the_least_flash_that_a_refusal_names_gives_a_player_in_int8(
    searched, catneuro, tiny_config
):
    search = ("search", tiny_config(), "--table", searched.run / "table.parquet")
    refused = catneuro(*search, "--int8", "--max-flash", 100)
    assert (refused.status, list(Path().iterdir())) == (2, [])
    least = int(refused.err.split("needs ")[1].strip(".\n").replace(",", ""))
    result = catneuro(*search, "--int8", "--max-flash", least, "--json").json
    assert result["flash"] <= least
    model = Model(result["model"])
    assert yardstick_figures(model, 8).items() <= result.items()
