"""Plain sentences on how good a model is, and what to do about it."""

import numpy as np

from catneuro.assessment.record import (
    LOWER_IS_BETTER,
    Predictor,
    Standing,
    Summary,
    Verdict,
)
from catneuro.assessment.text import counted, rows_of
from catneuro.assessment.truth import Truth

_FEW_ROWS = 100
_FEW_RARE_ROWS = 20
_FEW_GROUPS = 20
_NAMES: dict[Predictor, str] = {
    "constant": "a constant guess",
    "linear": "a linear model",
    "boosting": "boosted trees",
}
_MORE_TIME = "Give the search a larger budget"


def _listed(predictors: list[Predictor]) -> str:
    *others, last = (_NAMES[each] for each in predictors)
    return f"{', '.join(others)} and {last}" if others else last


def verdicts_on(summary: Summary, truth: Truth) -> list[Verdict]:
    """How the model stands against each baseline, with the warnings first."""
    by_standing: dict[Standing, list[Predictor]] = {
        "better": [],
        "level": [],
        "worse": [],
    }
    for predictor, scores in summary.scores.items():
        if predictor != "model":
            standing = scores.difference.standing if scores.difference else "level"
            by_standing[standing].append(predictor)
    if _leads_without_interval(summary):
        text = (
            "This model scores better than a constant guess, but with under five"
            " independent rows or groups that may be luck. Measure it on more labelled"
            " rows with `catneuro evaluate`."
        )
        verdicts = [Verdict(code="too_few_rows", warning=True, text=text)]
    elif "constant" in summary.scores and "constant" not in by_standing["better"]:
        verdicts = [_no_better_than_constant(summary, truth)]
    else:
        verdicts = _against_the_others(summary, by_standing)
    if summary.part == "validation":
        text = (
            "These rows also chose the model, so they flatter it. To hold out test"
            " rows, set test_share."
        )
        verdicts.append(Verdict(code="no_test_rows", warning=False, text=text))
    return verdicts


def _leads_without_interval(summary: Summary) -> bool:
    constant = summary.scores.get("constant")
    difference = constant and constant.difference
    if not difference or difference.figure.low is not None:
        return False
    if difference.name in LOWER_IS_BETTER:
        return difference.figure.value < 0
    return difference.figure.value > 0


def _shortage(truth: Truth) -> str | None:
    """What there is too little of to see a real difference, if anything."""
    if truth.groups is not None and len(np.unique(truth.groups)) < _FEW_GROUPS:
        return "So few groups"
    if len(truth) < _FEW_ROWS:
        return "So few rows"
    if truth.has_one_class:
        rare = len(truth) - np.unique(truth.labels, return_counts=True)[1].max()
        if rare < _FEW_RARE_ROWS:
            return f"With {counted(int(rare), 'row')} outside the commonest class, they"
    return None


def _no_better_than_constant(summary: Summary, truth: Truth) -> Verdict:
    text = f"This model is no better than a constant guess on the {rows_of(summary)}."
    area = summary.scores["model"].figures.get("roc_auc")
    if shortage := _shortage(truth):
        text += (
            f" {shortage} may hide a real difference: measure it on more labelled rows"
            " with `catneuro evaluate` before you rely on it."
        )
    elif area and area.low is not None and area.low > 0.5:
        text += (
            " It may rank rows better than chance, but do not take its probabilities"
            " at their word."
        )
    elif summary.part == "given":
        text += " Check that they are like those that it was trained on."
    else:
        text += (
            " Do not use it. Check the target, and add columns that say more about it,"
            " or more rows."
        )
    return Verdict(code="no_better_than_constant", warning=True, text=text)


def _against_the_others(
    summary: Summary, by_standing: dict[Standing, list[Predictor]]
) -> list[Verdict]:
    verdicts = []
    if worse := by_standing["worse"]:
        text = (
            f"This model is worse than {_listed(worse)}. {_MORE_TIME} or a higher limit"
            f" on its size, or use {_NAMES[worse[-1]]} instead."
        )
        verdicts.append(Verdict(code="worse_than_baseline", warning=True, text=text))
    if better := by_standing["better"]:
        text = f"This model is better than {_listed(better)}."
        verdicts.append(Verdict(code="better_than_baseline", warning=False, text=text))
    if level := by_standing["level"]:
        text = (
            f"It is no better than {_listed(level)}, as far as {rows_of(summary)} can"
            " tell. To gain more, give it more data, or search for longer."
        )
        verdicts.append(Verdict(code="level_with_baseline", warning=False, text=text))
    return verdicts


def too_little_time(candidates: int, generations: int, budget_s: float) -> Verdict:
    """For a search that the clock stopped before it had got going."""
    text = (
        f"The search had too little time: it tried {counted(candidates, 'candidate')}"
        f" in {counted(generations, 'generation')}. {_MORE_TIME}, such as"
        f" {max(60, round(4 * budget_s))} seconds."
    )
    return Verdict(code="too_little_time", warning=True, text=text)


def with_verdict(summary: Summary, verdict: Verdict) -> list[Verdict]:
    """The verdicts with one more, and still with the warnings first."""
    return sorted([*summary.verdicts, verdict], key=lambda each: not each.warning)
