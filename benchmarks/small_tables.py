"""A table's model of 1,000 weights: in ONNX Runtime beside LightGBM, in int8, and as C.

    python benchmarks/small_tables.py TABLE...

The target is each table's last column. LightGBM gets as many leaves and thresholds as
we have weights, and is converted by onnxmltools. Both files take one float matrix, and
are timed on one row, by turns. The C runs on an emulated Cortex-M4.
"""

import argparse
import tempfile
import timeit
from pathlib import Path
from typing import Any

import cortex_m4
import lightgbm
import numpy as np
import pandas as pd
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType
from tables import Problem, problem_of

from catneuro import CATNeuroClassifier, CATNeuroRegressor
from catneuro.export.runtime import session_of

WEIGHTS = 1000
LEAVES = 16
EMULATED_ROWS = 2000


def fitted(problem: Problem, int8: bool) -> Any:
    """Without a budget, both searches are the same up to the rounding."""
    kind = CATNeuroClassifier if problem.classes else CATNeuroRegressor
    finalists = {"trials": 0, "folds": 1, "most_accurate": True}
    settings = {"search": {"population": 8}, "finalists": finalists}
    model = kind(generations=2, max_weights=WEIGHTS, int8=int8, settings=settings)
    return model.set_params(random_state=0).fit(problem.x, problem.y)


def outputs(model: Any, x: pd.DataFrame) -> np.ndarray:
    return getattr(model, "predict_proba", model.predict)(x)


def as_numbers(model: Any, x: pd.DataFrame) -> np.ndarray:
    codes = {
        each["name"]: x[each["name"]].fillna("").map(each["codes"]).fillna(0)
        for each in model.to_torch().description["columns"]
        if "codes" in each
    }
    return x.assign(**codes).apply(pd.to_numeric, errors="coerce").to_numpy(np.float32)


def boosted(problem: Problem, x: np.ndarray) -> bytes:
    kind = lightgbm.LGBMClassifier if problem.classes else lightgbm.LGBMRegressor
    trees_a_round = problem.classes if problem.classes > 2 else 1
    rounds = max(WEIGHTS // (2 * LEAVES * trees_a_round), 1)
    model = kind(n_estimators=rounds, num_leaves=LEAVES, n_jobs=1, verbose=-1)
    types = [("input", FloatTensorType([None, x.shape[1]]))]
    converted = convert_lightgbm(model.fit(x, problem.y), None, types, zipmap=False)
    return converted.SerializeToString()


def microseconds(files: list[bytes]) -> np.ndarray:
    timers = []
    for session in map(session_of, files):
        feed = {"input": np.ones((1, session.get_inputs()[0].shape[1]), np.float32)}
        timers.append(timeit.Timer(lambda run=session.run, feed=feed: run(None, feed)))
    return np.min([[each.timeit(20) for each in timers] for _ in range(200)], 0) * 5e4


def report(table: Path, folder: Path) -> None:
    problem = problem_of(table, 0)
    model = fitted(problem, int8=False)
    floats = model.export(folder / "floats.onnx", float_inputs=True).read_bytes()
    peer = boosted(problem, as_numbers(model, problem.x))
    ours_us, theirs_us = microseconds([floats, peer])
    print(
        f"{table.name}: {model.n_weights_:,} weights in {len(model.model_.content):,}"
        f" bytes. One row takes {ours_us:.1f} us, {ours_us / theirs_us:.1f} times"
        " LightGBM's."
    )
    small = fitted(problem, int8=True)
    losses = [problem.loss(outputs(each, problem.test_x)) for each in (small, model)]
    small.export(folder, format="c")
    files = {name: (folder / name).read_bytes() for name in ("model.c", "model.h")}
    x = problem.test_x[:EMULATED_ROWS]
    expected = outputs(small, x).reshape(len(x), -1)
    measured = cortex_m4.measure(files, as_numbers(small, x), expected.shape[1])
    difference = np.abs(measured.outputs - expected).max() / expected.std()
    print(
        f"  In int8: {losses[0] / losses[1]:.4f} of the loss; flash {measured.flash:,}"
        f" (stated {small.flash_:,}); RAM {measured.ram:,} (stated {small.ram_:,});"
        f" C differs from ONNX by at most {difference:.0e} of the outputs' spread.",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    for table in parser.parse_args().tables:
        with tempfile.TemporaryDirectory() as folder:
            report(table, Path(folder))


if __name__ == "__main__":
    main()
