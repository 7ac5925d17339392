"""A user's own `policy.py` hides CATNeuro's package of that name."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

SETTINGS = {
    "search": {"generations": 1, "population": 4},
    "training": {"epochs": 2},
    "finalists": {"trials": 0, "folds": 1, "networks": 1},
}
COMMANDS = [
    "report run",
    "resume run",
    "predict run t.csv --out predictions.csv",
    "export run --float-inputs --out floats.onnx",
    "compare t.csv --target risk --config t.yaml --distribution stag-hunt --runs 2"
    " --trainings 4 --out compared",
    "cones --distribution stag-hunt --a 3.9 --runs 2 --landscapes 2 --generations 6"
    " --sample-every 5 --out cones",
]
NEEDING_POLICY = [
    "search quick",
    "learn --out table.parquet",
    "exploit run/model.onnx",
    "truth-table",
]
SCRIPT = f"""
import json, sys
import pandas as pd
from catneuro import CATNeuroClassifier, CATNeuroError
from catneuro.cli.app import app

X = pd.read_csv("t.csv")
y = X.pop("risk")
CATNeuroClassifier(settings={SETTINGS}, out="run", tracking=True).fit(X, y)
for command in {COMMANDS}:
    app(command.split(), standalone_mode=False)
refusals = []
for command in {NEEDING_POLICY}:
    try:
        app(command.split(), standalone_mode=False)
    except CATNeuroError as error:
        refusals.append(str(error))
print(json.dumps(refusals))
"""


def run_python(folder, *arguments):
    environment = dict(os.environ)
    environment.pop("MLFLOW_TRACKING_URI", None)
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
    )


def test_a_users_policy_file_breaks_only_what_needs_the_policy_package(tmp_path):
    shadow = tmp_path.resolve() / "policy.py"
    shadow.write_text("raise SystemExit('the file of the user was run')")
    shutil.copy(Path(__file__).parent / "stored/1/t.csv", tmp_path)
    (tmp_path / "t.yaml").write_text(json.dumps(SETTINGS))
    (tmp_path / "script.py").write_text(SCRIPT)

    ended = run_python(tmp_path, "script.py")
    assert ended.returncode == 0, ended.stderr
    made = ["run", "compared", "cones"]
    assert all((tmp_path / name / "report.html").is_file() for name in made)
    assert json.loads((tmp_path / "run/mlflow.json").read_text())["complete"]
    assert (tmp_path / "predictions.csv").is_file()
    assert (tmp_path / "floats.onnx").is_file()
    refusals = json.loads(ended.stdout.splitlines()[-1])
    assert len(refusals) == len(NEEDING_POLICY)
    assert all(each.startswith(f"{shadow} hides") for each in refusals)

    ended = run_python(tmp_path, "-m", "catneuro", "search", "quick")
    assert ended.returncode == 2
    assert ended.stderr.startswith(f"Error: {shadow} hides")
