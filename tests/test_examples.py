"""The manual's examples.

Blocks marked `python` are run. Those marked `py` need pyftg or a cluster, and are not.
"""

import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
import yaml

from catneuro import CATNeuroClassifier, optimize
from catneuro.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: page.read_text("utf-8")
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
}
BRIEF = {"finalists": {"trials": 2, "epochs": 60, "networks": 1}}
COMMANDS = typer.main.get_command(app)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [
        shlex.split(line, comments=True)[1:]
        for line in lines
        if line.startswith("catneuro ")
    ]


def run(page, **names):
    """With each budget cut to a second, and nothing else changed."""
    exec(
        re.sub(r"budget_s=\d+", "budget_s=1", "\n".join(blocks(page, "python"))), names
    )
    return names


@pytest.fixture(autouse=True)
def _users_folder(tmp_path, monkeypatch, model_file):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("runs/zen").mkdir(parents=True)
    shutil.copy(model_file, "runs/zen/model.onnx")
    shutil.copy(model_file, "model.onnx")


@pytest.fixture
def customers():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"age": rng.uniform(18, 80, 300), "plan": rng.choice(["basic", "plus"], 300)}
    )
    return frame.assign(
        churned=np.where((frame["plan"] == "basic") & (frame["age"] < 60), "yes", "no")
    )


def test_the_readmes_example_learns_and_exports():
    names = run("README.md")
    assert names["model"].n_weights_ <= 2000
    assert names["small"].flash_ <= 6000 and Path("rhythms/model.c").is_file()
    assert list(names["load"]("wine.onnx").classes_) == [0, 1, 2]


def test_the_python_page_runs():
    # so that no budget goes on compiling
    CATNeuroClassifier(budget_s=0.1).fit(np.eye(20), np.arange(20) % 2)
    assert run("python.md")["score"].rounds == 100


def test_the_page_on_extending_runs():
    names = run("extending.md")
    assert names["best"].loss == names["search"].best.loss < 0.7
    assert Path("waves.onnx").is_file()


def test_the_page_on_devices_runs():
    model = run("devices.md")["model"]
    assert model.flash_ <= 3000 and model.ram_ <= 400
    assert f"MODEL_FLASH_BYTES {model.flash_}\n" in Path("wine/model.h").read_text()


def test_a_tables_model_runs_in_onnx_runtime(customers):
    CATNeuroClassifier(generations=1, settings=BRIEF, random_state=0).fit(
        customers[["age", "plan"]], customers["churned"]
    ).export("model.onnx")
    assert list(run("serving.md")["label"]) == ["yes"]


def test_the_page_on_signals_runs():
    assert run("signals.md")["model"].n_weights_ <= 1000


def test_the_samplers_example_finds_a_good_classifier():
    assert run("sampler.md")["study"].best_value > 0.97


def test_the_environments_example_runs():
    names = run("fighter.md")
    assert names["observations"].shape == (256, len(names["observation"])) == (256, 178)


def test_the_arenas_examples_and_commands_run():
    pytest.importorskip("pettingzoo")
    Path("my_players.py").write_text(blocks("arena.md", "python")[0])
    sys.path.append(str(Path.cwd()))
    names = run("arena.md")
    assert names["score"].rounds == 20
    assert names["picture"].ndim == 3
    assert names["infos"]["p1"]["hp"].min() < 400
    for arguments in commands("arena.md"):
        if arguments[0] == "play" and "--real" not in arguments:
            assert not COMMANDS(arguments, standalone_mode=False)
    del sys.modules["my_players"]


def test_the_automata_learn():
    assert run("tactic-based-learning.md")["automaton"].belief("Katze").best == "die"


def test_catgames_examples_run_and_its_plugins_work():
    run("catgame.md")
    Path("mine.py").write_text(blocks("catgame.md", "python")[-1])
    plugins = {"distribution": "mine:Imitate", "sources": ["mine:Midpoint"]}
    assert optimize(np.linalg.norm, [(-1, 2)] * 2, 500, seed=0, **plugins).fun < 1e-3


def test_the_knowledge_source_takes_part_in_a_search(customers):
    Path("thrift.py").write_text(blocks("extending.md", "python")[-1])
    settings = BRIEF | {
        "search": {"extra_sources": ["thrift:Thrift"]},
        "training": {"epochs": 2, "racing": False},
    }
    model = CATNeuroClassifier(
        generations=4, settings=settings, random_state=0, out="run"
    )
    model.fit(customers[["age", "plan"]], customers["churned"])
    assert "thrift:Thrift" in set(pd.read_parquet("run/trials.parquet")["source"])


def test_the_page_on_text_runs():
    Path("model.onnx").unlink()
    labels = ["card", "loan"] * 60
    messages = [
        f"my {label} has not arrived in {n} days" for n, label in enumerate(labels)
    ]
    model = CATNeuroClassifier(generations=1, settings=BRIEF, random_state=0)
    model.fit(pd.DataFrame({"message": messages}), labels).export("model.onnx")
    names = run("text.md", messages=messages, labels=labels)
    assert names["label"][0] in labels


def test_the_page_on_several_targets_runs():
    X = np.random.default_rng(0).normal(size=(200, 3))
    parcels = pd.DataFrame(X > 0, columns=["late", "damaged", "lost"])
    names = {"X": X + np.random.default_rng(1).normal(size=X.shape), "parcels": parcels}
    (block,) = blocks("multi-label.md", "python")
    exec(block.replace('metric="f1"', 'metric="f1", budget_s=1'), names)
    assert names["model"].predict(X).shape == parcels.shape


def test_no_page_has_python_that_is_not_run():
    source = Path(__file__).read_text("utf-8")
    assert [
        page for page in PAGES if blocks(page, "python") and f'("{page}"' not in source
    ] == []


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_every_command_is_one_that_the_cli_takes(page):
    for name, *arguments in commands(page):
        assert COMMANDS.commands[name].make_context(name, arguments).params


def test_the_commands_for_a_table_run(customers):
    Path("brief.yaml").write_text(yaml.safe_dump(BRIEF))
    customers.to_csv("customers.csv", index=False)
    customers.tail(50).to_csv("labelled.csv", index=False)
    customers.head().drop(columns="churned").to_csv("new.csv", index=False)
    for arguments in commands("tables.md"):
        limits = {
            "search": ["--config", "brief.yaml", "--generations", "2"],
        }
        COMMANDS([*arguments, *limits.get(arguments[0], [])], standalone_mode=False)
    assert len(pd.read_csv("predictions.csv")) == 5 and Path("small.onnx").is_file()


def test_the_commands_that_play_in_the_simulator_run():
    COMMANDS(
        [
            "play",
            "model.onnx",
            "--opponent",
            "idle",
            "--rounds",
            "2",
            "--log",
            "match.parquet",
        ],
        standalone_mode=False,
    )
    for arguments in commands("fighter.md"):
        if arguments[0] in ("play", "replay", "bundle") and not {
            "--real",
            "--connect",
        } & set(arguments):
            assert not COMMANDS(
                ["4" if each == "1000" else each for each in arguments],
                standalone_mode=False,
            )
    assert Path("round.gif").is_file() and Path("player/main.py").is_file()
