"""The pages of real searches, in a browser."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from catneuro.assessment.assess import assess
from catneuro.assessment.record import FIGURE_TITLES, read_assessment
from catneuro.assessment.truth import Truth
from catneuro.cli.app import app
from catneuro.report.search.html import search_page
from catneuro.reports import report
from catneuro.runs.errors import RunError
from catneuro.runs.folder import RunFolder
from catneuro.runs.report_data import read_report_data
from catneuro.tasks.table.kind import KIND

TESTS = Path(__file__).parents[2]
STORED = TESTS / "tables" / "stored"


def cells(row):
    return row.locator("td").all_inner_texts()


def numbers_in(text):
    return [float(each) for each in re.findall(r"-?[\d.]*\d", text.replace(",", ""))]


def finalist_table(page):
    table = page.locator("table", has=page.get_by_text("Finalist", exact=True))
    rows = [cells(row) for row in table.locator("tbody tr").all()]
    return pd.DataFrame(rows, columns=table.locator("th").all_inner_texts())


def test_the_top_gives_each_figure_beside_the_baselines(hostile, browse):
    assessment = read_assessment(hostile)
    page = browse(hostile / "report.html")
    assert f"On {assessment.rows} test rows" in page.locator(".lead").inner_text()
    for verdict in assessment.verdicts:
        assert page.get_by_text(verdict.text).is_visible()
    table = page.locator("table").first
    assert table.locator("th").all_inner_texts()[1:] == [
        "This model",
        "Constant guess",
        "Linear model",
        "Boosted trees",
    ]
    for name in ("accuracy", "roc_auc", "f1", "log_loss"):
        shown = cells(table.locator("tr", has_text=FIGURE_TITLES[name]))[1:]
        for text, scores in zip(shown, assessment.scores.values(), strict=True):
            figure = scores.figures[name].model_dump(exclude_none=True).values()
            assert numbers_in(text) == pytest.approx(list(figure), abs=1e-3)
    assert page.locator("h2").all_inner_texts()[:5] == [
        "Where it errs",
        "Which columns matter",
        "Size and speed",
        "Using it",
        "The winner",
    ]
    counts = page.locator(".heat text").all_text_contents()
    assert list(map(float, counts)) == np.ravel(assessment.confusion.counts).tolist()


def test_names_and_labels_stay_text_and_no_cell_is_shown(
    hostile, hostile_names, browse
):
    page = browse(hostile / "report.html")
    shown = page.locator(".names bdi").all_inner_texts()
    assert set(shown) >= {*hostile_names["columns"], *hostile_names["labels"][:3]}
    assert {"turn\\u202ed\\x07", "city"} <= set(shown)
    assert max(map(len, shown)) == 60
    assert hostile_names["target"] in page.locator("h1").inner_text()
    matters = page.locator("figure", has_text="shuffled").locator("bdi").first
    assert matters.inner_text() == hostile_names["columns"][0]
    page.set_viewport_size({"width": 360, "height": 800})
    assert 100 < page.locator(".heat > svg").bounding_box()["width"] < 360
    private = ["Secretville", "Hiddenham", "731,23", "73123", str(hostile.parents[1])]
    assert [text for text in private if text in page.content()] == []


def as_a_shell_reads(line):
    """The arguments that `sh` gives to the program of that command line."""
    script = f"catneuro() {{ printf '%s\\0' \"$@\"; }}; {line}"
    return subprocess.check_output(["sh", "-c", script], text=True).split("\0")[:-1]


def test_the_commands_run_as_pasted(hostile, project, browse, monkeypatch):
    blocks = browse(hostile / "report.html").locator("pre").all_inner_texts()
    monkeypatch.chdir(project)
    outputs = []
    for block in blocks:
        if block.startswith("catneuro "):
            ended = CliRunner().invoke(app, as_a_shell_reads(block))
            assert ended.exit_code == 0, (block, ended.exception)
            outputs.append(ended.stdout)
        else:
            exec(block, {})
    assert len(pd.read_csv(project / "predictions.csv")) == 400
    assert "Accuracy" in outputs[1]
    assert (project / "model_torch" / "model.py").is_file()


def test_a_model_of_noise_opens_with_a_warning_and_credits_no_column(noise, browse):
    page = browse(noise / "report.html")
    first = page.locator("main > *").first
    assert "no better than a constant guess" in first.inner_text()
    assert page.get_by_text("when a column is shuffled").count() == 0


def test_a_regression_shows_every_loss_in_the_targets_units(regression, browse):
    page = browse(regression / "report.html")
    assert page.get_by_text("Actual against predicted").is_visible()
    lowest = numbers_in(page.get_by_text("The lowest RMSE").inner_text())
    assert 1e3 < lowest[0] < 1e5
    assert 1e3 < numbers_in(finalist_table(page)["Test RMSE"][0])[0] < 1e5


def test_only_finalists_that_were_tuned_are_called_so(regression, browse, tmp_path):
    assert set(finalist_table(browse(regression / "report.html")).Tuned) == {"no"}
    run = shutil.copytree(STORED / "2" / "finished", tmp_path / "run")
    assert "tuned" not in report([run], [], None)["report"].read_text("utf-8").lower()


def test_many_classes_fit_and_their_commonest_mistake_is_named(noise, browse, tmp_path):
    labels = np.arange(2000) % 45
    guesses = np.where(labels == 3, 7, labels)
    names = tuple(f"species number {label}" for label in range(45))
    truth = Truth(np.eye(45)[labels], names, classifies=True)
    assessment = assess(truth, 0.55 * np.eye(45)[guesses] + 0.01, {})
    data = read_report_data(RunFolder(noise), "many", KIND.describe)
    file = tmp_path / "many.html"
    file.write_text(search_page(replace(data, assessment=assessment)), "utf-8")
    mistakes = browse(file).locator("table", has_text="Taken for").locator("tbody tr")
    assert cells(mistakes) == [names[3], names[7], "45", "100%"]


def test_only_searches_on_one_table_are_set_side_by_side(
    search, prices, regression, browse, tmp_path
):
    again = search(prices, "again", "y", "--seed", "1", file="prices.csv")
    other = search(prices.assign(y=prices.b), "other", "y")
    result = report([regression, other, again, regression], [], tmp_path / "all.html")
    page = browse(result["report"])
    titles = page.locator("h2").all_inner_texts()
    assert [title.split()[-1] for title in titles] == ["prices.csv", "other.csv"]
    tables = page.locator("table", has_text="Test RMSE").all()
    names = [table.locator("td:first-child").all_inner_texts() for table in tables]
    assert list(map(sorted, names)) == [["again", "prices"], ["other"]]
    best = min(
        (regression, again),
        key=lambda run: read_assessment(run).scores["model"].figures["rmse"].value,
    )
    assert best.name in page.get_by_text("the best test RMSE").inner_text()[:12]
    assert names[0][0] == best.name
    curves = page.locator(".panels > div", has_text="The lowest loss so far")
    assert curves.locator(".legend bdi").all_inner_texts() == ["prices", "again"]


def test_runs_of_one_name_are_told_apart(noise, tmp_path):
    runs = [shutil.copytree(noise, tmp_path / each / "run") for each in "ab"]
    page = report(runs, [], tmp_path / "both.html")["report"].read_text("utf-8")
    assert "<li>a/run: " in page
    assert "<li>b/run: " in page


def test_section_links_work_in_a_sandbox_on_a_blob_address(regression, chromium):
    page = chromium.new_page()
    page.set_content("<iframe sandbox='allow-scripts' width=900 height=400></iframe>")
    page.evaluate(
        """html => document.querySelector('iframe').src =
            URL.createObjectURL(new Blob([html], {type: 'text/html'}))""",
        (regression / "report.html").read_text("utf-8"),
    )
    frame = page.frame_locator("iframe")
    for title in ("Using it", "Set-up", "Where it errs"):
        frame.locator("nav a", has_text=title).click()
        heading = frame.locator("h2", has_text=title)
        assert 0 <= heading.evaluate("each => each.getBoundingClientRect().top") < 60


def test_a_stored_run_that_has_no_model_yet_gets_a_page(tmp_path):
    run = shutil.copytree(STORED / "2" / "searching", tmp_path / "run")
    assert "Pareto front" in report([run], [], None)["report"].read_text("utf-8")


@pytest.mark.parametrize(
    "stored", ["1/searching", "1/tuning", "1/finished", "2/tuning", "2/finished"]
)
def test_stored_runs_get_a_page_with_their_network(stored, tmp_path):
    run = shutil.copytree(STORED / stored, tmp_path / "run")
    result = report([run], [], None)
    assert result["runs"][0]["finished"] == stored.endswith("finished")
    page = result["report"].read_text("utf-8")
    assert re.search(r">output</text><text[^>]*>dense 2<", page)
    assert re.search(r">module \d</text>.*>dense [4-8]<", page)
    assert "left out" not in page


def test_a_match_log_is_not_for_a_table(noise):
    log = TESTS / "fighter" / "stored" / "1" / "match.parquet"
    with pytest.raises(RunError, match="--log is for a fighter"):
        report([noise], [log], None)


GAIN = """
import torch
from torch import nn


class Gain(nn.Module):
    def __init__(self, in_shape, width):
        super().__init__()
        self.inner = nn.Linear(in_shape[0], 15)
        self.gain = nn.Parameter(torch.tensor(1.0))

    def forward(self, x):
        return (self.gain * self.inner(x).relu()).reshape(-1, 3, 5)
"""
REBUILD = """
import json, pathlib, sys
from catneuro.reports import report

report([pathlib.Path(each) for each in sys.argv[1:]], [], pathlib.Path("all.html"))
print(json.dumps(sorted({"gains", "mlflow", "torch"} & set(sys.modules))))
"""


def test_a_users_layer_is_drawn_without_torch_or_its_code(
    search, numbers, project, tmp_path, monkeypatch
):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (project / "gains.py").write_text(GAIN)
    space = {"widths": [4, 8], "layer_probability": 1}
    finished = search(
        numbers.assign(y=1e5 * numbers.a.abs()),
        "gain",
        "y",
        "--layer",
        "gains:Gain",
        search={"population": 4, "space": space},
    )
    unfinished = shutil.copytree(finished, tmp_path / "unfinished")
    for name in ("result.json", "trials.parquet", "report.html"):
        (unfinished / name).unlink()
    older = shutil.copytree(STORED / "1" / "searching", tmp_path / "older")
    command = [sys.executable, "-c", REBUILD, finished, unfinished, older]
    assert json.loads(subprocess.check_output(command, cwd=project)) == []
    for run in (finished, unfinished):
        page = (run / "report.html").read_text("utf-8")
        assert ">Gain 3 \N{MULTIPLICATION SIGN} 5<" in page
    assert numbers_in(re.search(r"its RMSE is (\S+)", page)[1])[0] > 100
