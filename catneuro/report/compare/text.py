"""A comparison's result in plain words, for its page and for the terminal."""

import pandas as pd

from catneuro.assessment.text import aligned, counted, number
from catneuro.report.compare.measures import RANDOM, Study
from catneuro.report.compare.verdicts import UNTESTED, clearly_lower
from catneuro.report.words import listed, printable


def method(study: Study) -> str:
    """What was run, and what its loss is."""
    runs = counted(study.plan["runs"], "run")
    trainings = counted(study.plan["trainings"], "candidate")
    text = f"Each method had {runs}, and each run trained {trainings}."
    if study.loss_name:
        text += f" The loss is {study.loss_name}, and lower is better."
    return text


def conclusion(study: Study) -> str:
    """Which arm found the best networks, and whether that could be chance."""
    means = {arm: study.of(arm, "test_loss").mean() for arm in study.arms}
    best, *others = sorted(means, key=means.__getitem__)
    leads = f"the lowest mean test loss, {number(means[best])}"
    if study.plan["runs"] == 1:
        return (
            f"One search of each cannot show which method is best. Here {best} has"
            f" {leads}. Raise --runs to find out."
        )
    lower = clearly_lower(study)
    beaten = [arm for arm in others if (best, arm) in lower]
    level = [arm for arm in others if arm not in beaten]
    if not level:
        return f"The best method is {best}. It has {leads}, clearly below every other."
    advice = "More --runs can show smaller differences."
    if not beaten:
        return (
            f"No method is clearly the best. Here {best} has {leads}, but its lead may"
            f" be chance. {advice}"
        )
    return (
        f"Here {best} has {leads}. It is clearly better than {listed(beaten)}, but its"
        f" lead over {listed(level)} may be chance. {advice}"
    )


def _result_lines(results: pd.DataFrame) -> list[str]:
    table = [["", "Test loss", "Validation loss", "On the validation rows"]]
    for row in results.sort_values("test_loss", kind="stable").itertuples():
        test_loss = number(row.test_loss)
        if pd.notna(row.test_loss_margin):
            test_loss += f" ± {number(row.test_loss_margin)}"
        if row.arm == RANDOM:
            speed = ""
        elif pd.isna(row.share):
            speed = "never matches random search"
        else:
            speed = f"matches random search after {row.share:.0%} of the trainings"
        table.append([printable(row.arm), test_loss, number(row.loss), speed])
    return aligned(table)


def _hypothesis_lines(hypotheses: pd.DataFrame) -> list[str]:
    table = []
    for row in hypotheses[hypotheses.verdict != UNTESTED].itertuples():
        variant = f" ({printable(row.variant)})" if row.variant else ""
        table.append([row.hypothesis, row.verdict, f"{row.claim}{variant}."])
    if not table:
        return []
    return ["", "The dissertation's hypotheses:", *aligned(table)]


def comparison_text(
    study: Study, results: pd.DataFrame, hypotheses: pd.DataFrame
) -> str:
    """What `catneuro compare` prints.

    Args:
        study: The comparison.
        results: Its `summary`.
        hypotheses: Its `verdicts`.
    """
    lines = [method(study), *_result_lines(results), printable(conclusion(study))]
    return "\n".join([*lines, *_hypothesis_lines(hypotheses)])
