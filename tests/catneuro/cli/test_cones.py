import json
import os
import shutil
import signal
import sys
import threading
import time
from pathlib import Path

import pandas as pd
import pytest

from catneuro.cli.app import main
from catneuro.kinds import resume
from catneuro.runs.errors import RunError
from catneuro.studies import cones as job
from catneuro.studies.cones import plan_from, run_cones, run_study

SMALL = ["--runs", "2", "--landscapes", "22", "--generations", "60"]


@pytest.fixture
def cones(monkeypatch, capsys, tmp_path):
    def run(*arguments):
        monkeypatch.setattr(
            sys,
            "argv",
            ["catneuro", "cones", "--out", str(tmp_path / "out"), *arguments],
        )
        monkeypatch.setattr(signal, "signal", lambda *_: None)
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run


def test_a_study_prints_its_results_and_leaves_tables_and_a_whole_report(
    cones, tmp_path, browse
):
    games = ["--distribution", "stag-hunt", "--distribution", "weighted-majority"]
    code, output, _ = cones(*games, "--a", "3.9", "--a", "1", *SMALL, "--json")
    results = json.loads(output)["results"]
    folder = tmp_path / "out"
    assert code == 0
    assert [(row["a"], row["distribution"]) for row in results] == [
        (a, game) for a in (1, 3.9) for game in games[1::2]
    ]
    stored = pd.read_parquet(folder / "landscapes.parquet")
    assert (
        stored.attrs["version"],
        stored.attrs["plan"]["generations"],
        len(stored),
    ) == (1, 60, 2 * 2 * 2 * 22)
    last = stored.query("distribution == 'weighted-majority' and a == 3.9")
    for cost in ("generations_to_solution", "evaluations_to_solution"):
        assert results[-1][cost] == pytest.approx(
            last.query("landscape >= 21")[cost].mean()
        )
    assert results[-1]["segregation"] == pytest.approx(last.segregation.mean())
    ranks = (
        pd.read_parquet(folder / "communities.parquet")
        .groupby(["distribution", "a", "run"])
        .importance.sum()
    )
    assert ranks.tolist() == pytest.approx([1] * 8)
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert browse(folder / "report.html").locator("figure:has(.panels)").count() == 11
    assert page.count("Hy\N{NO-BREAK SPACE}7") == 13


@pytest.mark.usefixtures("my_plugins")
def test_the_smallest_study_works_with_a_users_game_and_source(cones, tmp_path):
    own = [
        "--distribution",
        "my_plugins:Imitate",
        "--source",
        "my_plugins:Midpoint",
        "--population",
        "5",
    ]
    code, output, _ = cones(
        *own,
        "--a",
        "3.9",
        "--runs",
        "1",
        "--landscapes",
        "1",
        "--generations",
        "53",
        "--json",
    )
    assert code == 0
    assert json.loads(output)["results"][0]["margin"] is None
    assert "U" in set(
        pd.read_parquet(tmp_path / "out" / "communities.parquet").community
    )


@pytest.mark.usefixtures("my_plugins")
def test_results_do_not_depend_on_the_workers_even_with_a_users_game_and_source():
    plan = plan_from(
        distributions=["stag-hunt", "my_plugins:Grudge"],
        sources=["my_plugins:Midpoint"],
        a_values=[3.9],
        runs=3,
        landscapes=2,
        generations=55,
    )
    alone = run_study(plan, 1)
    together = run_study(plan, 3)
    for name, table in alone.items():
        pd.testing.assert_frame_equal(table, together[name])
    assert alone["transitions"].origin.str.contains("U").any()


def test_ctrl_c_stops_the_workers_and_leaves_no_partial_file(tmp_path):
    plan = plan_from(runs=2, generations=10**9)
    sent = []

    def interrupt():
        while not any(
            thread.name.startswith("catneuro") for thread in threading.enumerate()
        ):
            time.sleep(0.05)
        time.sleep(0.1)
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        run_cones(plan, 2, tmp_path)
    assert time.monotonic() - sent[0] < 3
    assert {path.name for path in tmp_path.rglob("*")} <= {
        ".lock",
        "run.json",
        "worlds",
    }


def test_a_study_that_is_cut_short_loses_no_finished_world(tmp_path, monkeypatch):
    plan = plan_from(
        distributions=["stag-hunt", "majority"],
        a_values=[3.9, 1],
        runs=2,
        landscapes=2,
        generations=55,
    )
    expected = run_study(plan)
    world = job._world
    save = job._save
    begun = []
    monkeypatch.setattr(job, "cones_page", lambda study: "")
    with monkeypatch.context() as patch:
        patch.setattr(
            job,
            "_save",
            lambda *given: (
                save(*given) if given[1] < 3 else signal.raise_signal(signal.SIGINT)
            ),
        )
        with pytest.raises(KeyboardInterrupt):
            run_cones(plan, 1, tmp_path)
    with pytest.raises(RunError, match="takes no --budget"):
        resume(tmp_path, generations=5)
    monkeypatch.setattr(
        job, "_world", lambda *given: begun.append(given[2:]) or world(*given)
    )
    assert "from landscape" in resume(tmp_path).text
    assert begun == [(3.9, 1)]
    for name, table in expected.items():
        pd.testing.assert_frame_equal(
            pd.read_parquet(tmp_path / f"{name}.parquet"), table
        )
    assert {path.suffix for path in tmp_path.iterdir()} == {".parquet", ".html"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--distribution", "stag-hnut"], "Did you mean 'stag-hunt'?"),
        (["--a", "7"], "at most 4"),
        (["--topology", "star"], "no topology 'star'"),
        (["--population", "2"], "at least 4"),
        (["--domain", "newton"], "gradient and differential"),
    ],
)
def test_bad_input_exits_2_before_any_folder_is_made(
    cones, tmp_path, arguments, message
):
    code, output, errors = cones(*arguments)
    assert (code, output) == (2, "")
    assert message in errors
    assert not (tmp_path / "out").exists()


def test_a_stored_study_goes_on_from_its_saved_world(tmp_path, monkeypatch):
    stored = Path(__file__).parent / "stored/2/cones"
    run = shutil.copytree(stored, tmp_path / "run")
    world = job._world
    begun = []
    monkeypatch.setattr(
        job, "_world", lambda *given: begun.append(given[2:]) or world(*given)
    )
    assert resume(run)["report"].is_file()
    assert begun == [(3.9, 0)]
    assert pd.read_parquet(run / "landscapes.parquet")["run"].nunique() == 2
