"""The last lines that a search on a table prints."""

from collections.abc import Mapping
from typing import Any

from catneuro.assessment.record import Summary
from catneuro.assessment.text import counted, describe, number
from catneuro_base import shell


def result_text(fields: Mapping[str, Any]) -> str:
    """`fields` are the summary of `result.json`, and the path of the `model`."""
    part = "test" if "test_loss" in fields else "validation"
    lines = [_what_was_found(fields)]
    metric = fields["metric"]
    for place, member in enumerate(fields["front"][1:], 2):
        size = counted(member["weights"], "weight")
        if member.get("linear"):
            size += ", linear"
        lines.append(f"Member {place}: {size}, {metric} {_score(member, part)}.")
    usual = "rmse" if fields["task"] == "regression" else "log_loss"
    if "assessment" in fields:
        lines += ["", describe(Summary.model_validate(fields["assessment"]))]
        if metric != usual:
            lines.append(f"The search aimed at {_aim(fields)}: {_score(fields, part)}.")
        lines.append("")
    else:  # a run of an earlier release
        scores = {usual: number(fields[f"{part}_loss"]), metric: _score(fields, part)}
        listed = ", ".join(f"{name} {score}" for name, score in scores.items())
        lines.append(f"On the {part} rows: {listed}.")
    predict = shell.command("catneuro", "predict", fields["model"])
    lines.append(f"Use it: {predict} TABLE")
    return "\n".join(lines)


def _what_was_found(fields: Mapping[str, Any]) -> str:
    size = counted(fields["weights"], "weight")
    if fields["networks"] > 1:
        size += f" in {fields['networks']} networks"
    size += f" ({fields['bytes']:,} bytes)"
    candidates = counted(fields["evaluated"], "candidate")
    searched = f"{candidates} in {counted(fields['generations'], 'generation')}"
    if fields.get("linear"):
        return (
            f"{fields['model']} is a linear model of {size}. The search tried"
            f" {searched}, and no network did clearly better."
        )
    return f"{fields['model']} has {size}, from {searched}."


def _aim(fields: Mapping[str, Any]) -> str:
    if fields["metric"] != "f1":
        return fields["metric"]
    outputs = "targets" if fields["task"] == "multi-label" else "classes"
    return f"the mean F1 of all {outputs}"


def _score(figures: Mapping[str, Any], part: str) -> str:
    score = figures[f"{part}_score"]
    return "undefined" if score is None else number(score)
