import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from catneuro import CATNeuroClassifier, CATNeuroRegressor
from catneuro.reports import report
from catneuro.runs.errors import RunError

NAMES = ["<script>alert(1)</script>", "$\\frac{x}$ & {{ y }}", "年齢層", "דירוג"]
LABELS = ["</svg><img src=x onerror=alert(1)>", "低い", '" onload="x']
TARGET = "<b>risk</b>"
SETTINGS = {
    "search": {"population": 4, "space": {"widths": (8, 32)}},
    "training": {"epochs": 6},
    "finalists": {"trials": 3, "folds": 1, "networks": 3},
}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            name: rng.normal(size=300)
            for name in [*NAMES, "long" * 500, "turn\u202ed\x07"]
        }
    )
    return frame.assign(
        city=rng.choice(["Secretville", "Hiddenham"], 300),
        salary=rng.choice([731_234, 731_238], 300),
    )


@pytest.fixture(scope="module")
def models(frame, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    value = frame[NAMES[0]] + frame[NAMES[2]]
    labels = pd.Series(np.array(LABELS)[np.digitize(value, [-0.5, 0.5])], name=TARGET)
    options = {"generations": 2, "random_state": 0, "settings": SETTINGS}
    return (
        CATNeuroClassifier(out=folder / "a" / "run", **options).fit(frame, labels),
        CATNeuroRegressor(out=folder / "b" / "run", **options).fit(frame, 1e7 * value),
    )


def test_names_and_labels_stay_text_in_a_browser(models, browse):
    page = browse(models[0].run_ / "report.html")
    shown = page.locator(".names bdi").all_inner_texts()
    assert set(shown) >= {*NAMES, *LABELS, "turn\\u202ed\\x07"}
    assert max(map(len, shown)) == 60
    assert TARGET in page.locator("h1").inner_text()
    assert f"{models[0].n_weights_:,} weights" in page.locator(".lead").inner_text()
    assert (
        "on the validation rows, which chose it"
        in browse(models[1].run_ / "report.html").content()
    )


def test_a_page_holds_no_cell_of_the_table(models):
    page = (models[0].run_ / "report.html").read_text("utf-8")
    assert ">city<" in page
    assert [
        text for text in ("Secretville", "Hiddenham", "731,23", "73123") if text in page
    ] == []


def test_runs_of_one_name_are_told_apart_and_other_targets_are_not_compared(
    models, tmp_path
):
    result = report(
        [each.run_ for each in (*models, models[0])], [], tmp_path / "both.html"
    )
    page = result["report"].read_text("utf-8")
    assert (len(result["runs"]), page.count("<h2 ")) == (2, 2)
    assert "<li>a/run: " in page and "<li>b/run: " in page


def test_a_match_log_is_not_for_a_table(models, request):
    log = request.path.parents[1] / "fighter" / "stored" / "1" / "match.parquet"
    with pytest.raises(RunError, match="--log is for a fighter"):
        report([models[0].run_], [log], None)


def test_rebuilding_loads_no_heavy_library(models):
    code = "import sys, pathlib; from catneuro.reports import report; "
    code += (
        "report([pathlib.Path(sys.argv[1])], [], None); print({'matplotlib', 'mlflow',"
        " 'torch'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output(
            [sys.executable, "-c", code, models[1].run_], text=True
        ).strip()
        == "set()"
    )
