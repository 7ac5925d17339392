"""Reading a run folder, finished or not, into the data frames that its page is made
from.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx
import pandas as pd
from pydantic import TypeAdapter

from catneuro.genome.lowering import Assembly
from catneuro.network.values import Weights
from catneuro.report.architecture import Architecture
from catneuro.report.search.data import ReportData
from catneuro.runs.errors import RunError
from catneuro.runs.evolve import TRIALS, saved_search
from catneuro.runs.fingerprints import find_again
from catneuro.runs.folder import MODEL, RESULT, RUN, RunFolder

_ROUNDS = 30  # against each opponent, as Waris played each model
_NO_TRIALS = pd.DataFrame(
    columns=["number", "generation", "trained_as", "size", "loss"]
)


def _widths(weights: Weights) -> dict[str, int]:
    """Of the dense layers."""
    return {
        key.partition("/")[0]: array.shape[-1]
        for key, array in weights.items()
        if not key.endswith("/table")
    }


def _search(
    run: RunFolder, winner: Mapping[str, Any]
) -> tuple[pd.DataFrame, Architecture | None]:
    """The trials, and the winner or the best so far, without its inputs.

    The checkpoint has what the result lacks.
    """
    saved = (
        None if "widths" in winner and (run / TRIALS).is_file() else saved_search(run)
    )
    trials, best, weights = saved or (_NO_TRIALS, [], {})
    if winner and (run / TRIALS).is_file():
        trials = pd.read_parquet(run / TRIALS)
    if winner:
        widths = winner.get("widths") or _widths(weights.get(winner["candidate"], {}))
        assembly = TypeAdapter(Assembly).validate_python(winner["assembly"])
        return trials, Architecture(assembly, (), widths, winner.get("kept"))
    return trials, Architecture(
        best[0].assembly, (), _widths(weights[best[0].number])
    ) if best else None


def _data(run: RunFolder, about: Mapping[str, Any]) -> str:
    """The same for two runs only if they were given the same data."""
    return str(
        [each.get("sha256", each) for each in about["given"].values()] or run.path
    )


def _of_fighter(
    story: ReportData, run: RunFolder, about: Mapping[str, Any]
) -> ReportData:
    """Its model plays the look-ahead opponent, and its teacher if the table is still at
    hand.
    """
    from catneuro.tasks.fighter.analysis import play_fights
    from catneuro.tasks.fighter.players import inputs_of
    from fightingice_bridge.arena import BuiltIn, Player
    from fightingice_bridge.model import Matchup, Model
    from policy.errors import PolicyError
    from policy.table import read_teacher_and_rival

    matchup = Matchup.from_json(json.dumps(about["matchup"]), str(run / RUN))
    fights = {}
    if (run / MODEL).is_file():
        opponents: dict[str, Player] = {"the look-ahead opponent": BuiltIn.LOOK_AHEAD}
        with suppress(RunError, PolicyError):
            given = story.config["table"]
            table = (
                find_again(Path(given), about["given"]["table"], run.path)
                if given
                else run / "table.parquet"
            )
            teacher, rival = read_teacher_and_rival(table)
            mirror = matchup.character == matchup.opponent
            opponents["its teacher" if mirror else "its teacher's rival"] = Model(
                teacher if mirror else rival
            )
        model = Model(run / MODEL)
        seed = story.config["seed"]
        fights = {
            name: play_fights(model, each, matchup, _ROUNDS, seed)
            for name, each in opponents.items()
        }
    return replace(
        story,
        architecture=story.architecture
        and replace(story.architecture, inputs=inputs_of(matchup.layout)),
        characters=(matchup.character.name, matchup.opponent.name),
        data=f"{_data(run, about)} {story.data}",
        fights=fights,
    )


def _of_table(
    story: ReportData, run: RunFolder, about: Mapping[str, Any]
) -> ReportData:
    """Only the model knows the columns.

    Of all that it took from the rows, the page gets the classes alone.
    """
    from catneuro.data.schema import METADATA_KEY, Schema
    from catneuro.export.encoder import inputs_of

    story = replace(story, data=f"{_data(run, about)} {story.data}")
    if not (run / MODEL).is_file():
        return replace(story, architecture=None)
    metadata = {each.key: each.value for each in onnx.load(run / MODEL).metadata_props}
    schema = Schema.from_json(metadata[METADATA_KEY], str(run / MODEL))
    columns = dict[str, list[str]]()
    for column in schema.encoding.columns:
        columns.setdefault(f"Read as {column.form.kind}", []).append(column.name)
    read = {column.name for column in schema.encoding.columns}
    columns["Not read"] = [name for name in schema.offered if name not in read]
    architecture = story.architecture and replace(
        story.architecture, inputs=inputs_of(schema.encoding)
    )
    return replace(
        story,
        architecture=architecture,
        columns=columns,
        classes=[str(each) for each in schema.target.classes],
    )


_KINDS = {"fighter": _of_fighter, "table": _of_table}


def is_search(path: Path) -> bool:
    return RunFolder(path).read_about().get("kind") in _KINDS


def read_story(path: Path, name: str) -> ReportData:
    """It takes no lock, so the search may be running."""
    run = RunFolder(path)
    about = run.read_about()
    result = run.read(RESULT)
    summary, finalists = (
        ({}, []) if result is None else (result["summary"], result["finalists"])
    )
    config = about["config"]
    trials, architecture = _search(run, finalists[0] if finalists else {})
    figures = pd.DataFrame(
        [each["metrics"] | {"candidate": each["candidate"]} for each in finalists]
    )
    split = str([config[key] for key in ("seed", "validation_share", "test_share")])
    story = ReportData(
        name, config, summary, about["spent_s"], trials, figures, architecture, split
    )
    return _KINDS[about["kind"]](story, run, about)
