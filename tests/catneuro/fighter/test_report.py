import html
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from catneuro.runs import delivery, reporting
from fightingice_bridge.arena import BuiltIn
from fightingice_bridge.match_log import write_log
from fightingice_bridge.matches import Match

STORED = Path(__file__).parent / "stored" / "1"
SECTIONS = [
    "Size",
    "Using it",
    "How it fights",
    "The winner",
    "Pareto front",
    "Progress",
    "Knowledge sources",
    "Set-up",
]


def headings(path, level):
    return re.findall(rf"<h{level} [^>]*>(.*?)</h", Path(path).read_text("utf-8"))


def without_commands(path):
    return re.sub(r"<pre>.*?</pre>|<p>Run these.*?</p>", "", path.read_text("utf-8"))


@pytest.fixture
def run(searched):
    return shutil.copytree(searched.run, Path("moved", searched.run.name))


def test_a_search_ends_with_a_report_that_its_moved_folder_rebuilds(
    searched, run, catneuro
):
    page = without_commands(searched.folder / searched.result["report"])
    (run / "report.html").unlink()
    result = catneuro("report", run, "--json").json
    assert without_commands(Path(result["report"])) == page
    assert f"catneuro play {run}/model.onnx" in (run / "report.html").read_text("utf-8")
    assert (
        f"A network of {searched.result['weights']:,} weights plays TABBY"
        in result["runs"][0]["result"]
    )
    assert headings(run / "report.html", 2) == SECTIONS
    assert headings(run / "report.html", 3) == [
        "Against the look-ahead opponent",
        "Against its teacher",
        "Against a player that only jumps",
        "Against a player that runs away",
    ]
    assert Image.open(run / "architecture.png").width > 1000


def test_the_command_to_play_runs_as_pasted(run, catneuro):
    page = Path(catneuro("report", run, "--json").json["report"]).read_text("utf-8")
    command = html.unescape(re.search(r"<pre>catneuro (play .*?)</pre>", page)[1])
    assert catneuro(*shlex.split(command), "--json").json["rounds"] == 100


def test_without_its_table_a_fighter_does_not_play_its_teacher(run, catneuro):
    (run / "table.parquet").unlink()
    page = catneuro("report", run, "--json").json["report"]
    assert headings(page, 3) == [
        "Against the look-ahead opponent",
        "Against a player that only jumps",
        "Against a player that runs away",
    ]
    assert ">dense 43<" in Path(page).read_text("utf-8")


def test_unfinished_runs_of_the_first_format_say_how_far_they_got(catneuro):
    shutil.copytree(STORED, "runs")
    learning, searching = catneuro(
        "report", "runs/learning", "runs/searching", "--json"
    ).json["runs"]
    assert (
        not learning["finished"] and "learning its policy table" in learning["result"]
    )
    assert re.match(
        r"This search is not finished. After \d generations?, its best network",
        searching["result"],
    )
    assert "The best so far" in headings(searching["report"], 2)
    assert (
        headings(catneuro("resume", "runs/searching", "--json").json["report"], 2)
        == SECTIONS
    )


def test_a_failure_to_draw_costs_no_result_and_resume_makes_up_the_report(
    searched, catneuro, tiny_config, monkeypatch
):
    with monkeypatch.context() as broken:
        broken.setattr(delivery, "picture", None)
        broken.setattr(reporting, "search_page", None)
        config = tiny_config(
            finalists={"tuning_rows": 0},
            search={"generations": 1},
            tracking={"enabled": True},
        )
        ended = catneuro(
            "search",
            config,
            "--table",
            searched.run / "table.parquet",
            "--out",
            "run",
            "--json",
        )
    assert (Path(ended.json["model"]).is_file(), ended.json["report"]) == (True, None)
    assert "its report could not be made" in ended.err
    assert "not in MLflow" not in ended.err
    assert "Against its teacher" in headings(
        catneuro("resume", "run", "--json").json["report"], 3
    )


def test_match_logs_are_analysed_alone_or_with_a_run(run, catneuro):
    played = catneuro(
        "play",
        run / "model.onnx",
        "--opponent",
        "random",
        "--rounds",
        4,
        "--log",
        "a.parquet",
        "--json",
    )
    row = (
        'a.parquet</td><td class="number">4</td><td'
        f' class="number">{played.json["wins"]}</td><td'
        f' class="number">{played.json["time_outs"]}</td>'
    )
    for _ in range(2):
        assert (
            catneuro(
                "report",
                "--log",
                "a.parquet",
                "--log",
                STORED / "match.parquet",
                "--out",
                "o.html",
            ).status
            == 0
        )
    assert f'{row}<td class="number">{played.json["mean_hp_difference"]:+.1f}' in Path(
        "o.html"
    ).read_text("utf-8")
    assert catneuro("report", run, "--log", "a.parquet").status == 0
    assert headings(run / "report.html", 3)[0] == "Against the opponent in a.parquet"


def test_long_spells_without_damage_are_flagged_for_each_opponent(catneuro, tabby):
    def late_starter(view):
        return view.legal[
            0 if view.frame < 1500 else int(view.random * len(view.legal))
        ]

    rounds = []
    for players in ((late_starter, BuiltIn.IDLE), (BuiltIn.LOOK_AHEAD, BuiltIn.RANDOM)):
        match = Match(players, (tabby, tabby), "7.1")
        rounds += next(match.groups(1, "p1", 0)).rounds()
    write_log(Path("log"), rounds)
    assert catneuro("report", "--log", "log", "--out", "o.html").status == 0
    assert len(rounds[0].keys) == 3600
    first_hit_s = np.argmax(rounds[0].player("hp")[:, 1] < 400) / 60
    page = Path("o.html").read_text("utf-8")
    assert re.findall(r"Against [^<]* without damage[^<]*", page) == [
        "Against idle (TABBY) in log, 1 of 1 rounds had a spell of 10 s or more without"
        f" damage. The longest lasted {first_hit_s:.0f} s, in round 1. The clock ended"
        " 1 of 1 rounds."
    ]
    assert "Against random (TABBY) in log" in headings("o.html", 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name a run folder"),
        (["nowhere"], "nowhere is not a search's run folder"),
        (["a", "nowhere"], "nowhere is not a search's run folder"),
        (["a", "match.parquet"], "Give a match log with --log"),
        (["a", "b", "--log", "match.parquet"], "one run folder at most"),
        (["a", "--log", "a/run.json"], "neither a match log nor a trace"),
        (["a", "--out", "match.parquet"], "already exists"),
        (["b"], "b is damaged"),
    ],
)
def test_bad_input_is_refused_with_its_cause(catneuro, arguments, message):
    for name in "ab":
        shutil.copytree(STORED / "learning", name)
    shutil.copy(STORED / "match.parquet", ".")
    Path("b/result.json").write_text('{"version": 1}')
    ended = catneuro("report", *arguments)
    assert (ended.status, message in ended.err) == (2, True), ended.err


def test_in_a_browser_reports_and_mlflow_compare_two_searches(
    searched, catneuro, tiny_config, serve_ui, port, chromium, browse
):
    shutil.copytree(searched.folder / "runs", "runs")
    config = tiny_config(tracking={"enabled": True}, finalists={"tuning_rows": 0})
    options = (
        "--table",
        searched.run / "table.parquet",
        "--distribution",
        "majority",
        "--out",
        "runs/second",
        "--json",
    )
    second = catneuro("search", config, *options).json

    own = browse(second["report"])
    lead = own.locator(".lead").inner_text()
    assert f"{second['weights']:,} weights" in lead
    assert f"the yardstick it scores {second['yardstick_hp']:+.0f} ±" in lead
    assert own.get_by_text("The higher-action count is").count() == 4
    both = browse(catneuro("report", *Path("runs").iterdir(), "--json").json["report"])
    assert both.locator("h1").inner_text() == "2 searches side by side"
    assert {"stag-hunt", "majority"} < set(
        both.locator("tr", has_text="search.distribution").inner_text().split()
    )
    assert both.get_by_text("The higher-action count is").count() == 1
    best = max(second, searched.result, key=lambda each: each["yardstick_hp"])
    verdict = both.get_by_text("has the best score against the yardstick").inner_text()
    assert Path(best["run"]).name in verdict.partition(" has ")[0]

    server = serve_ui()
    address = re.search(r"http://\S+", server.stderr.readline())[0]
    page = chromium.new_page(viewport={"width": 1800, "height": 3000})
    outside = []
    page.set_default_timeout(90_000)
    page.route(
        lambda url: not url.startswith(f"http://127.0.0.1:{port}/"),
        lambda route: outside.append(route.request),
    )
    page.goto(address)
    for row in range(2):
        page.locator(f'[row-index="{row}"] input[type=checkbox]').first.check()
    page.get_by_role("button", name="Compare", exact=True).click()
    page.get_by_text("Comparing 2 Runs").wait_for()
    names, distributions = (
        page.locator("tr", has_text=name).first.inner_text().split()[-2:]
        for name in ("Run Name:", "search.distribution")
    )
    assert dict(zip(names, distributions, strict=True)) == {
        "second": "majority",
        searched.run.name: "stag-hunt",
    }
    page.get_by_text("report.html").dispatch_event("click")
    # Each frame appears when its file has loaded, so the second may come first.
    page.locator("iframe").nth(1).wait_for()
    for place, name in enumerate(names):
        weights = (second if name == "second" else searched.result)["weights"]
        assert (
            f"{weights:,} weights"
            in page.frame_locator("iframe").nth(place).locator(".lead").inner_text()
        )
    page.get_by_role("link", name=re.compile(r"^[0-9a-f]{32}$")).first.click()
    page.get_by_role("tab", name="Artifacts").click()
    page.set_viewport_size({"width": 1400, "height": 800})
    page.get_by_text("report.html").first.click()
    frame = page.frame_locator("iframe")
    frame.locator("nav a", has_text="Pareto front").click()
    heading = frame.locator("h2", has_text="Pareto front")
    assert 0 <= heading.evaluate("each => each.getBoundingClientRect().top") < 60
    assert outside == []
    server.terminate()
