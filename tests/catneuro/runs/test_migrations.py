import json
from pathlib import Path

import pytest

from catneuro.runs.folder import RUN, RunFolder

STORED = Path(__file__).parents[1] / "fighter/stored"
RUNS = sorted(
    path.parent.relative_to(STORED) for path in STORED.glob(f"[123]/**/{RUN}")
)


@pytest.mark.parametrize("name", RUNS, ids=Path.as_posix)
def test_an_older_fighter_loses_its_hardening_share_and_keeps_its_format(name):
    run = RunFolder(STORED / name)
    stored = json.loads((run / RUN).read_bytes())
    finalists = run.read_about()["config"]["finalists"]
    assert stored["config"]["finalists"].keys() - finalists.keys() == {
        "hardening_share"
    }
    assert run.began_in_format == stored["version"]
