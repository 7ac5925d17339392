import re
import sys
from pathlib import Path

import numpy as np

from catneuro import optimize


def test_the_examples_run_as_pasted(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[3] / "docs" / "catgame.md").read_text(encoding="utf-8")
    *examples, plugins = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    exec("\n".join(examples), {})
    (tmp_path / "mine.py").write_text(plugins)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", sys.path.copy())
    result = optimize(
        np.linalg.norm, [(-1, 2)] * 2, 500, distribution="mine:Imitate", sources=["mine:Midpoint"], seed=0
    )
    assert result.fun < 1e-3
