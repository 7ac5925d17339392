"""A comparison's tables and page, made from its stored searches alone."""

from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from catneuro.report.compare.html import comparison_page
from catneuro.report.compare.measures import LOSSES, Study, summary
from catneuro.report.compare.properties import shape_of
from catneuro.report.compare.text import comparison_text
from catneuro.report.compare.verdicts import evidence, tests, verdicts
from catneuro.report.losses import FIGHTER_LOSS, loss_of
from catneuro.runs.config import validated
from catneuro.runs.errors import RunError
from catneuro.runs.files import write_bytes, write_frame
from catneuro.runs.folder import REPORT, RUN, RunFolder
from catneuro.runs.result import Result
from catneuro.studies.compare.plan import Plan
from catneuro.studies.compare.search import Searched

FORMAT = {"format": "catneuro-compare", "version": 1}
SEARCHES = "searches"

_SEARCHED = TypeAdapter(Searched)


def plan_in(run: RunFolder) -> Plan:
    """The plan that the comparison was begun with."""
    return validated(Plan, run.read_about().get("plan", {}), str(run / RUN))


def _file(arm: int, number: int, suffix: str = "json") -> str:
    return f"{SEARCHES}/arm{arm}-run{number}.{suffix}"


def save_search(
    run: RunFolder, arm: int, number: int, searched: Searched, model: bytes
) -> None:
    """Write one search. Its record comes last, since that marks it as done."""
    (run / SEARCHES).mkdir(exist_ok=True)
    write_bytes(run / _file(arm, number, "onnx"), model)
    run.write(_file(arm, number), _SEARCHED.dump_python(searched, mode="json"))


def unsaved(run: RunFolder, plan: Plan) -> list[tuple[int, int]]:
    """The arm and the number of each search that is still to do.

    They come run by run, so that the arms are level whenever the comparison stops.
    """
    places = (
        (arm, number) for number in range(plan.runs) for arm in range(len(plan.arms))
    )
    return [place for place in places if not (run / _file(*place)).exists()]


def _rows(run: RunFolder, arm: int, number: int) -> dict[str, list[Any]]:
    """One search's rows of each table."""
    try:
        searched = _SEARCHED.validate_python(run.read(_file(arm, number)))
    except ValidationError:
        raise RunError(
            f"{run / _file(arm, number)} is damaged. Delete it, and resume to search"
            " again."
        ) from None
    generation_of = {
        record.number: record.generation + 1 for record in searched.records
    }
    models = [
        {
            "place": place,
            "loss": each.loss,
            "weights": each.size,
            **shape_of(each.assembly)._asdict(),
            "discovery": generation_of[each.number],
        }
        for place, each in enumerate(searched.best, 1)
    ]
    rows = sum(
        each.outcome.rows_trained for each in searched.records if each.was_trained
    )
    search = searched.curve[-1] | {
        "rows_trained": rows,
        "cpu_s": searched.cpu_s,
        "model": _file(arm, number, "onnx"),
    }
    trials = [record.row for record in searched.records]
    return {
        "searches": [search],
        "curves": searched.curve,
        "models": models,
        "trials": trials,
        **searched.play,
    }


def _study(run: RunFolder, plan: Plan) -> Study:
    """The tables of the runs that every arm has finished."""
    unfinished = {number for _, number in unsaved(run, plan)}
    whole = [number for number in range(plan.runs) if number not in unfinished]
    if not whole:
        raise RunError(
            f"{run.path} has no run that is finished in every arm. Go on with `catneuro"
            " resume`."
        )
    tables: dict[str, list[dict[str, Any]]] = {}
    for place, arm in enumerate(plan.arms):
        for number in whole:
            for name, rows in _rows(run, place, number).items():
                tables.setdefault(name, []).extend(
                    {"arm": arm.name, "run": number} | row for row in rows
                )
    frames = {name: pd.DataFrame(rows) for name, rows in tables.items()}
    frames["trials"] = frames["trials"].astype({"donor": "Int64"})
    metric = run.read_about()["config"].get("metric")
    loss = loss_of(metric, plan.loss_scale) if metric else FIGHTER_LOSS
    for frame in frames.values():
        for column in frame.columns.intersection(list(LOSSES)):
            frame[column] *= loss.scale
    return Study(plan.model_dump() | {"runs": len(whole)}, frames, loss.name)


def _plain(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def write_results(run: RunFolder, page: Path | None = None) -> Result:
    """Write the tables and the page, from the runs that every arm has finished."""
    plan = plan_in(run)
    page = page or run / REPORT
    study = _study(run, plan)
    derived = {
        "summary": summary(study),
        "tests": tests(study),
        "hypotheses": evidence(study),
    }
    for name, frame in {**study.tables, **derived}.items():
        write_frame(run / f"{name}.parquet", frame, FORMAT | {"loss": study.loss_name})
    write_bytes(page, comparison_page(study).encode(errors="replace"))
    judged = verdicts(derived["hypotheses"])
    fields = {
        "run": run.path,
        "report": page,
        "runs": study.plan["runs"],
        "finished": study.plan["runs"] == plan.runs,
        "trainings": plan.trainings,
        "results": _plain(derived["summary"]),
        "hypotheses": _plain(judged),
    }
    text = comparison_text(study, derived["summary"], judged)
    return Result(fields, f"{text}\nReport: {page}")
