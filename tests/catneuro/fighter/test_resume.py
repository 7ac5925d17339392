import json
import os
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pandas as pd
import psutil
import pytest

from catneuro.runs import checkpoint
from catneuro.runs import folder as run_folder
from catneuro.runs.folder import existing_run
from catneuro.tasks.fighter import learn
from fightingice_bridge.model import Model

PLUGINS = Path(__file__).parents[2] / "plugins"


def wait_for(path, process):
    while not path.exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.005)


def cut_short(monkeypatch, saves, error):
    """Make the checkpoint after that many fail, once."""
    save = run_folder.RunFolder.save
    count = iter(range(1000))

    def failing(*arguments):
        if next(count) == saves:
            raise error
        save(*arguments)

    monkeypatch.setattr(run_folder.RunFolder, "save", failing)


def copy_as_a_kill_would_leave_it(process, run, copy):
    frozen = psutil.Process(process.pid)
    frozen.suspend()
    try:
        while frozen.status() != psutil.STATUS_STOPPED:
            assert process.poll() is None
        return shutil.copytree(run, copy)
    finally:
        frozen.resume()


def test_a_killed_and_moved_run_resumes_to_the_same_model(
    searched, start, catneuro, tiny_config
):
    process = start("search", tiny_config(), "--out", "run")
    moved = []
    for moment in ("run.json", "learner.safetensors", checkpoint.CHECKPOINT):
        wait_for(Path("run", moment), process)
        moved.append(copy_as_a_kill_would_leave_it(process, "run", Path(moment)))
    wait_for(Path("run/finalists.safetensors"), process)
    process.kill()
    process.wait()
    moved.append(Path("run").rename("moved"))
    unbroken = (searched.run / "model.onnx").read_bytes()
    for run in moved:
        assert not (run / "result.json").exists()
        result = catneuro("resume", run, "--json").json
        assert Path(result["model"]).read_bytes() == unbroken, run
        assert result["evaluated"] == searched.result["evaluated"]


@pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_the_best_model_and_says_how_to_go_on(
    searched, start, tiny_config, stop
):
    process = start(
        "search",
        tiny_config(),
        "--table",
        searched.run / "table.parquet",
        "--budget",
        600,
        "--out",
        "run",
    )
    wait_for(Path("run/model.onnx"), process)
    process.send_signal(stop)
    _, err = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "catneuro resume run" in err
    assert "Traceback" not in err
    assert Model("run/model.onnx").matchup.character.name == "TABBY"


def test_a_full_disk_loses_only_the_generation_in_hand(
    searched, catneuro, tiny_config, monkeypatch
):
    shutil.copy(searched.run / "table.parquet", ".")
    cut_short(monkeypatch, 2, OSError(28, "No space left on device"))
    ended = catneuro(
        "search", tiny_config(), "--table", "table.parquet", "--out", "run"
    )
    assert ended.status == 2
    assert "No space left" in ended.err

    shutil.copy(Path(__file__).parent / "stored/1/searching/table.parquet", ".")
    assert "it has 2,000 rows, not 4,000" in catneuro("resume", "run").err
    assert (
        catneuro("resume", "run", "--table", searched.run / "table.parquet").status == 0
    )
    assert (
        Path("run/model.onnx").read_bytes()
        == (searched.run / "model.onnx").read_bytes()
    )


def test_a_users_game_and_source_work_through_workers_and_resume(
    searched, catneuro, tiny_config, monkeypatch
):
    monkeypatch.syspath_prepend(PLUGINS)
    own = {
        "distribution": "my_plugins:Grudge",
        "extra_sources": ["my_plugins:Thrift"],
        "generations": 6,
    }
    search = (
        "search",
        tiny_config(search=own),
        "--table",
        searched.run / "table.parquet",
    )
    assert catneuro(*search, "--out", "unbroken", "--workers", 1).status == 0
    cut_short(monkeypatch, 3, KeyboardInterrupt())
    assert catneuro(*search, "--out", "broken", "--workers", 3).status == 130
    assert catneuro("resume", "broken").status == 0
    trials = pd.read_parquet("broken/trials.parquet")
    pd.testing.assert_frame_equal(trials, pd.read_parquet("unbroken/trials.parquet"))
    assert "my_plugins:Thrift" in set(trials.source[trials.generation > 0])


def test_only_a_free_run_of_a_known_format_is_resumed(searched, catneuro):
    assert "not a run folder" in catneuro("resume", ".").err
    run = shutil.copytree(searched.run, Path("run"))
    with existing_run(run):
        assert "in use by another process" in catneuro("resume", run).err
    (run / "run.json").write_text(
        json.dumps(json.loads((run / "run.json").read_text()) | {"version": 99})
    )
    assert "run format 99" in catneuro("resume", run).err


def test_what_a_kill_at_the_very_start_leaves_is_no_obstacle(
    searched, catneuro, tiny_config
):
    Path("run").mkdir()
    for name in (".lock", ".run.json.part"):
        Path("run", name).touch()
    assert "give its command again" in catneuro("resume", "run").err
    search = (
        "search",
        tiny_config(),
        "--table",
        searched.run / "table.parquet",
        "--out",
        "run",
    )
    assert catneuro(*search).status == 0
    assert "catneuro resume run" in catneuro(*search).err
    Path("run/finalists/.9.onnx.part").touch()
    assert catneuro("resume", "run").status == 0
    assert not list(Path("run").rglob("*.part"))


def test_a_run_from_a_gpu_goes_on_without_one(
    searched, catneuro, tiny_config, monkeypatch
):
    cut_short(monkeypatch, 2, KeyboardInterrupt())
    assert (
        catneuro(
            "search",
            tiny_config(),
            "--table",
            searched.run / "table.parquet",
            "--out",
            "run",
        ).status
        == 130
    )
    about = json.loads(Path("run/run.json").read_text())
    about["config"]["device"] = "cuda:99"
    Path("run/run.json").write_text(json.dumps(about))
    ended = catneuro("resume", "run")
    assert (ended.status, "began on cuda:99" in ended.err) == (0, True)


def test_learning_alone_goes_on_to_the_same_table(
    searched, catneuro, tiny_config, monkeypatch
):
    monkeypatch.setattr(learn, "_SAVE_EVERY_S", 0)
    cut_short(monkeypatch, 1, KeyboardInterrupt())
    ended = catneuro("learn", "--config", tiny_config(), "--out", "made/t.parquet")
    (run,) = Path("made").iterdir()
    assert (ended.status, f"catneuro resume {run.as_posix()}" in ended.err) == (
        130,
        True,
    )
    assert (run / "learner.safetensors").is_file()
    assert catneuro("resume", run, "--json").json["table"] == str(
        Path("made/t.parquet")
    )
    assert list(Path("made").iterdir()) == [Path("made/t.parquet")]
    assert (
        Path("made/t.parquet").read_bytes()
        == (searched.run / "table.parquet").read_bytes()
    )


def test_two_searches_started_together_in_a_fresh_folder_both_finish(
    searched, start, tiny_config
):
    search = (
        "search",
        tiny_config(tracking={}),
        "--table",
        searched.run / "table.parquet",
        "--json",
    )
    processes = [start(*search, "--workers", workers) for workers in (1, 3)]
    ended = [process.communicate() for process in processes]
    assert [process.returncode for process in processes] == [0, 0], ended
    assert not any("not in MLflow" in err for _, err in ended)
    models = {json.loads(out)["model"] for out, _ in ended}
    assert [Path(model).read_bytes() for model in models] == [
        (searched.run / "model.onnx").read_bytes()
    ] * 2
    with closing(sqlite3.connect("runs/mlflow.db")) as store:
        assert sorted(store.execute("SELECT version FROM model_versions")) == [
            (1,),
            (2,),
        ]
