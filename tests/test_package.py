"""The package as users get it: an sdist, the wheel that is built from that, and that
wheel outside the checkout.
"""

import json
import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ("catneuro", "catneuro_base", "fightingice_bridge", "policy")

IN_A_SPAWNED_PROCESS = """
import json, multiprocessing, sys

def use():
    import catneuro
    from catneuro.cli.app import main
    heavy = sorted({"torch", "mlflow", "numpy"} & sys.modules.keys())
    from catneuro.tasks.fighter.config import configured_matchup, fighter_config
    fighter = configured_matchup(fighter_config("quick", {})).character.name
    print(json.dumps([catneuro.__file__, heavy, fighter]))
    sys.argv[1:] = "search t.csv --target y --config tiny.yaml --json".split()
    main()

if __name__ == "__main__":
    multiprocessing.get_context("spawn").Process(target=use).start()
"""
TINY = {
    "search": {"generations": 1, "population": 6},
    "training": {"engine": "torch", "epochs": 1},  # which needs no compiling
    "finalists": {"trials": 0, "folds": 1, "networks": 1},
    "tracking": {"enabled": False},
}


def build(target, source, out):
    command = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target",
        target,
        "--directory",
        out,
    ]
    subprocess.run(command, cwd=source, check=True, capture_output=True)
    return next(out.iterdir())


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    pytest.importorskip("hatchling")
    folder = tmp_path_factory.mktemp("package")
    with tarfile.open(build("sdist", ROOT, folder / "sdist")) as sdist:
        sdist.extractall(folder / "source", filter="data")
    return zipfile.ZipFile(
        build("wheel", next((folder / "source").iterdir()), folder / "wheel")
    )


def test_the_wheel_holds_the_sources_their_data_and_the_configs_alone(wheel):
    paths = [
        path.relative_to(ROOT)
        for package in PACKAGES
        for path in (ROOT / package).rglob("*.*")
    ]
    wanted = {path.as_posix() for path in paths if "__pycache__" not in path.parts}
    wanted |= {
        f"catneuro/configs/{path.name}" for path in (ROOT / "configs").glob("*.yaml")
    }
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == wanted


def test_the_wheel_starts_light_and_searches_outside_the_checkout(wheel, tmp_path):
    wheel.extractall(tmp_path / "site")
    (tmp_path / "use.py").write_text(IN_A_SPAWNED_PROCESS)
    (tmp_path / "tiny.yaml").write_text(json.dumps(TINY))
    (tmp_path / "t.csv").write_text(
        "x,y\n" + "".join(f"{row / 7},{row % 9 / 2}\n" for row in range(60))
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    ended = subprocess.run(
        [sys.executable, "use.py"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert ended.stdout.count("\n") == 2, ended.stderr
    facts, result = map(json.loads, ended.stdout.splitlines())
    assert facts == [str(tmp_path / "site/catneuro/__init__.py"), [], "TABBY"]
    assert all((tmp_path / result[key]).is_file() for key in ("model", "report"))
