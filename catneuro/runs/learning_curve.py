"""The figures of the stage that learns a task's data, such as a fighter's policy."""

from collections.abc import Mapping

from catneuro.runs.folder import RunFolder

CURVE = "learning.json"


def read_curve(run: RunFolder) -> dict[int, dict[str, float]]:
    """The figures so far, by the learner's iteration and in that order."""
    stored = run.read(CURVE) or {"iterations": {}}
    return {int(key): figures for key, figures in stored["iterations"].items()}


def extend_curve(run: RunFolder, iteration: int, figures: Mapping[str, float]) -> None:
    """Add a point. Any later ones were lost with the work that a resume repeats."""
    earlier = {step: each for step, each in read_curve(run).items() if step < iteration}
    run.write(CURVE, {"iterations": earlier | {iteration: figures}})
