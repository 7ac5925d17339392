import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from catneuro import load
from catneuro.studies.compare import job as compare

SETTINGS = {
    "search": {"population": 6, "brood": 3, "space": {"widths": [4, 24]}},
    "training": {"epochs": 3},
}
COMPARE = [
    "compare",
    "t.csv",
    "--target",
    "y",
    "--config",
    "c.yaml",
    "--runs",
    2,
    "--trainings",
    15,
    "--json",
]
ARMS = ["stag-hunt", "weighted-majority", "random search", "NEAT"]


@pytest.fixture(autouse=True)
def frame(_in_a_folder_of_its_own):
    rng = np.random.default_rng(0)
    made = pd.DataFrame(rng.normal(size=(400, 2)).round(3), columns=["a", "b"])
    made.assign(y=made.a * made.b).to_csv("t.csv", index=False)
    Path("c.yaml").write_text(json.dumps(SETTINGS))
    return made


def tables(folder):
    return {path.stem: pd.read_parquet(path) for path in Path(folder).glob("*.parquet")}


def test_every_arm_gets_the_same_trainings_and_leaves_its_figures_and_its_winner(
    catneuro, frame, browse
):
    Path("<b>$few^$.yaml").write_text(
        "{max_weights: 90, seed: 5, search: {brood: 1, space: {widths: [4, 4]}}}"
    )
    ended = catneuro(*COMPARE, "--variant", "<b>$few^$.yaml", "--out", "run")
    result = ended.json
    made = tables("run")
    assert [each["arm"] for each in result["results"]] == [
        *ARMS,
        *(f"{arm}, <b>$few^$" for arm in ARMS[:2]),
    ]
    assert (
        "are not used: seed" in ended.err
        and "<b>" not in Path(result["report"]).read_text()
    )
    page = browse(result["report"])
    best = min(result["results"], key=lambda each: each["test_loss"])
    assert best["arm"] in page.locator(".lead").inner_text()
    assert page.locator("h2").last.inner_text() == "The dissertation's hypotheses"
    assert "The loss is RMSE" in page.locator("header").inner_text()
    trials = made["trials"]
    searches = made["searches"].set_index(["arm", "run"])
    trained = trials[
        (trials.trained_as == trials.number) & (trials.rows_trained > 0)
    ].groupby(["arm", "run"])
    assert len(trained) == 12 and set(trained.fingerprint.nunique()) == set(
        trained.size()
    ) == {15}
    assert trained.loss.min().to_dict() == searches.loss.to_dict()
    first = trials[(trials.generation == 0) & trials.arm.isin(ARMS)]
    assert (
        first.groupby(["run", "number"]).loss.nunique().eq(1).all()
        and first.loss.nunique() == 12
    )
    assert (made["models"].groupby("arm").weights.max() <= 90).to_dict() == {
        arm: "few" in arm for arm in searches.index.levels[0]
    }
    assert (searches.test_loss != searches.loss).all() and made["searches"].attrs[
        "version"
    ] == 1
    assert [
        each["verdict"] for each in result["hypotheses"] if each["hypothesis"] == "9-1"
    ] == ["not tested"] * 2
    assert np.isfinite(load(Path("run") / searches.model.iloc[-1]).predict(frame)).all()


def test_a_stopped_comparison_keeps_its_searches_and_ends_as_an_unbroken_one(
    catneuro, monkeypatch
):
    catneuro(*COMPARE, "--workers", 2, "--out", "whole")
    seeds = []
    real = compare.search_once

    def counted(task, trainings, rounds, config):
        seeds.append(config.seed)
        if stopping and len(seeds) > 5:
            raise KeyboardInterrupt
        return real(task, trainings, rounds, config)

    monkeypatch.setattr(compare, "search_once", counted)
    stopping = True
    stopped = catneuro(*COMPARE, "--workers", 1, "--out", "cut")
    assert (
        stopped.status == 130
        and "catneuro resume cut" in stopped.err
        and seeds[:5] == [0, 0, 0, 0, 1]
    )
    so_far = catneuro("report", "cut", "--json").json
    assert (so_far["runs"], so_far["finished"]) == (1, False)

    shutil.move("cut", "moved")
    stopping = False
    seeds = []
    assert (
        "takes no --budget or --generations"
        in catneuro("resume", "moved", "--generations", 50).err
    )
    assert catneuro("resume", "moved", "--json").json["finished"] and seeds == [1, 1, 1]
    for name, expected in tables("whole").items():
        found = tables("moved")[name]
        pd.testing.assert_frame_equal(
            *(each.drop(columns="cpu_s", errors="ignore") for each in (found, expected))
        )

    Path("t.csv").unlink()
    Path("moved/report.html").unlink()
    assert (
        "matches random search" in catneuro("report", "moved").out
        and Path("moved/report.html").exists()
    )
    for text, message in (('{"version": 99}', "99"), ('{"version": 1}', "damaged")):
        Path("moved/searches/arm0-run0.json").write_text(text)
        ended = catneuro("report", "moved")
        assert (
            ended.status == 2 and "arm0-run0.json" in ended.err and message in ended.err
        )


def test_a_search_that_runs_out_of_new_candidates_ends(catneuro):
    recipes = {
        "dropouts": [0],
        "weight_decays": [0.1] * 2,
        "schedules": ["anneal"],
        "bin_steps": [1],
        "bin_widths": [1, 1],
    }
    space = {
        "widths": [4, 4],
        "activations": ["relu"],
        "gate_probability": 0,
        "scales": [1, 1],
        "recipes": recipes,
    }
    only = {"operations": ["mutate_parameter"]}
    search = {
        "population": 4,
        "brood": 1,
        "start": "minimal",
        "blueprint": only,
        "modules": [only],
    }
    Path("c.yaml").write_text(
        json.dumps(
            {"search": search | {"space": space | {"learning_rates": [0.01] * 2}}}
        )
    )
    assert {
        each["trainings"] for each in catneuro(*COMPARE, "--runs", 1).json["results"]
    } == {1}


def test_a_fighters_winners_play_and_inheritance_can_be_switched_off(catneuro):
    learn = {
        "rows": 3000,
        "table_rows": 2000,
        "episodes": 2,
        "teacher": [16],
        "value": [],
    }
    Path("f.yaml").write_text(
        json.dumps(SETTINGS | {"learn": learn, "max_weights": 1500})
    )
    options = (
        "--runs",
        2,
        "--trainings",
        8,
        "--rounds",
        2,
        "--no-inheritance",
        "--out",
        "run",
        "--json",
    )
    result = catneuro("compare", "f.yaml", *options).json
    made = tables("run")
    plan = json.loads(Path("run/run.json").read_text())["plan"]
    assert [arm["settings"]["training"]["inheritance"] for arm in plan["arms"]] == [
        False
    ] * 4
    assert len(made["play"]) == 4 * 2 * 2 and made["play"].hits_taken.gt(0).all()
    assert set(made["hypotheses"].hypothesis) == {
        each["hypothesis"] for each in result["hypotheses"]
    }
    played = catneuro(
        "play",
        "run/searches/arm0-run0.onnx",
        "--opponent",
        "look-ahead",
        "--rounds",
        2,
        "--json",
    ).json
    assert played["mean_hp_difference"] == made["play"].relative_score[0]


@pytest.mark.parametrize(
    ("variant", "options", "message"),
    [
        ("{}", ["--distribution", "stag"], "stag-hunt"),
        ("{}", ["--game", "."], "--game is for a fighter"),
        ("{}", ["--config", "untested.yaml"], "needs test rows"),
        ("seed: 1", ["--variant", "v.yaml"], "changes none of"),
        (
            "search: {populaton: 9}",
            ["--variant", "v.yaml"],
            "Did you mean 'population'",
        ),
        (
            "search: {blueprint: {max_nodes: 3}}",
            ["--variant", "v.yaml"],
            "max_nodes is 3",
        ),
        (
            "search: {brood: 1}",
            ["--variant", "v.yaml", "--variant", "./v.yaml"],
            "must differ",
        ),
    ],
)
def test_bad_input_is_refused_before_any_folder_is_made(
    catneuro, variant, options, message
):
    Path("v.yaml").write_text(variant)
    Path("untested.yaml").write_text("test_share: 0")
    ended = catneuro(*COMPARE, *options, "--out", "run")
    assert ended.status == 2 and message in ended.err and not Path("run").exists()
