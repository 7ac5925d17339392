"""The flagship job: learn a policy table, search architectures on it, play off the
finalists, and export the winner.
"""

import json
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from catneuro.data.rows import Rows
from catneuro.data.splits import Holdout, split_groups
from catneuro.export.onnx_graph import to_onnx
from catneuro.genome.lowering import Lowering
from catneuro.genome.perceptron import mlp
from catneuro.runs.config import validated
from catneuro.runs.delivery import Entry, deliver
from catneuro.runs.engine import engine_and_pool, resolve_device
from catneuro.runs.errors import RunError
from catneuro.runs.evolve import Search, Trained, following
from catneuro.runs.files import digest
from catneuro.runs.fingerprints import Outline, find_again
from catneuro.runs.folder import FORMAT_VERSION, LEARNER, RESULT, RUN, Run, new_run
from catneuro.runs.graph_search import graph_evolution
from catneuro.runs.migrations.table_rows import former_episode_split
from catneuro.runs.progress import console, progress
from catneuro.runs.session import Result, session
from catneuro.runs.tracking import Tracker
from catneuro.runs.verify import verify_export
from catneuro.tasks.fighter import learn
from catneuro.tasks.fighter.config import FighterConfig, configured_matchup
from catneuro.tasks.fighter.finalists import Finalist, Students, play_off
from catneuro.tasks.fighter.game import warn_if_changed
from catneuro.tasks.fighter.players import NetworkPlayer, inputs_of
from catneuro.training.problem import Problem, Scorer
from catneuro.training.trainer import Engine
from fightingice_bridge.choices import CHOICE_COUNT
from fightingice_bridge.game.characters import load_character
from fightingice_bridge.model import METADATA_KEY, Matchup
from policy.league import League
from policy.table import PolicyTable, read_matchup, read_table

KIND = "fighter"
TABLE = "table.parquet"

# kept back from the budget for the export, its check, the report with its rounds, and
# MLflow
_CLOSING_S = 7.0
_CHECKED_ROWS = 2000


def matchup_for(config: FighterConfig) -> Matchup:
    if not (table := config.table):
        return configured_matchup(config)
    matchup = read_matchup(table)
    for asked, learned in (
        (config.character, matchup.character),
        (config.opponent_character, matchup.opponent),
    ):
        if asked and asked.casefold() != learned.name.casefold():
            raise RunError(
                f"{table} is for {matchup.character.name} against"
                f" {matchup.opponent.name}, not for {asked}."
            )
        if config.game:
            warn_if_changed(
                learned, load_character(config.game, learned.name), config.game
            )
    if config.rules not in (None, matchup.rules):
        raise RunError(
            f"{table} was learned by the rules of {matchup.rules}, not of"
            f" {config.rules}."
        )
    return matchup


def require_feasible(config: FighterConfig, matchup: Matchup) -> None:
    """Find now what would otherwise stop the job after the table is learned."""
    inputs = inputs_of(matchup.layout)
    resolve_device(config.device)
    graph_evolution(
        config.search,
        Lowering(inputs, CHOICE_COUNT, config.search.space.concatenate_up_to),
        config.seed,
    )
    if (
        config.budget_s is None
        and config.search.generations is None
        and config.search.patience is None
    ):
        raise RunError(
            "Nothing would end this search. Give budget_s, search.generations or"
            " search.patience."
        )
    if config.validation_share + config.test_share > 0.9:
        raise RunError(
            "validation_share and test_share must leave at least a tenth of the table"
            " for training."
        )
    smallest = mlp(inputs, [1], CHOICE_COUNT).weight_count
    if (config.max_weights or smallest) < smallest:
        raise RunError(
            f"max_weights is {config.max_weights:,}, but the smallest player needs"
            f" {smallest:,}."
        )


def _outline(table: Path) -> Outline:
    matchup = read_matchup(table)
    fighters = (
        f"for {matchup.character.name} against {matchup.opponent.name} by the rules of"
        f" {matchup.rules}"
    )
    return {"rows": pq.read_metadata(table).num_rows, "fighters": fighters}


def about_run(config: FighterConfig, matchup: Matchup) -> dict[str, Any]:
    config = config.model_copy(
        update={"table": config.table and config.table.resolve()}
    )
    about = {
        "kind": KIND,
        "config": config.model_dump(mode="json"),
        "matchup": json.loads(matchup.to_json()),
    }
    about["given"] = (
        {"table": {"sha256": digest(config.table), **_outline(config.table)}}
        if config.table
        else {}
    )
    return about


def search_fighter(
    config: FighterConfig, out: Path | None = None, spent_s: float = 0.0
) -> Result:
    """Run the whole job in a new run folder."""
    require_feasible(config, matchup := matchup_for(config))
    with new_run(
        out, matchup.character.name.lower(), about_run(config, matchup), spent_s
    ) as run:
        return carry_on(run)


def check(run: Run, began_with: Mapping[str, Any]) -> None:
    """Before a resume changes anything: the config must be sound, and a given table the
    same.
    """
    config = validated(FighterConfig, run.about["config"], str(run / RUN))
    resolve_device(config.device)
    if config.table and not run.about["given"]:
        raise RunError(f"{run.path} learns its own table, and cannot be given another.")
    if config.table:
        run.about["config"]["table"] = str(
            find_again(config.table, run.about["given"]["table"], run.path, _outline)
        )


def carry_on(run: Run) -> Result:
    """Do whatever of the job is not yet done."""
    config = validated(FighterConfig, run.about["config"], str(run / RUN))
    matchup = Matchup.from_json(json.dumps(run.about["matchup"]), str(run / RUN))
    console.print(f"Run {run.path}: {learn.describe(matchup)}")
    if config.budget_s and run.read(RESULT) is None:
        console.print(
            f"This takes about {max(config.budget_s - run.budget.spent_s, 0) / 60:.1f}"
            " minutes."
        )
    name = f"catneuro-{matchup.character.name}-vs-{matchup.opponent.name}"
    return session(
        run, config.tracking, name, lambda tracker: _work(run, config, matchup, tracker)
    )


def policy_table(
    run: Run, config: FighterConfig, matchup: Matchup, pool: Executor
) -> PolicyTable:
    if config.table or (run / TABLE).exists():
        return read_table(config.table or run / TABLE)
    league = League(matchup, config.learn, NetworkPlayer.untrained, config.seed)
    table = learn.learn_table(
        league, pool, run.budget.deadline(config.learn_share, _CLOSING_S), run
    )
    learn.save_table(table, run / TABLE)
    run.note_time()
    (run / LEARNER).unlink()
    return table


def task_of(
    table: PolicyTable, config: FighterConfig, began_in_format: int = FORMAT_VERSION
) -> Problem:
    holdout = Holdout(config.validation_share, config.test_share, config.seed)
    if began_in_format < 3:
        split = former_episode_split(table.episodes, holdout)
    else:
        split = split_groups(table.episodes, holdout, "episodes")[0]
    inputs = inputs_of(table.matchup.layout)
    limit = config.search.space.concatenate_up_to
    data = Rows.sparse(table.slots, table.values, table.probabilities)
    return Problem(
        data,
        split,
        "divergence",
        Lowering(inputs, CHOICE_COUNT, limit, config.max_weights),
    )


def _export(trained: Trained, matchup: Matchup) -> bytes:
    return to_onnx(trained.network, trained.weights, {METADATA_KEY: matchup.to_json()})


def _entries(
    finalists: Sequence[Finalist], task: Problem, matchup: Matchup, engine: Engine
) -> list[Entry]:
    test = Scorer(task, task.split.test)
    checked = task.data.take(task.split.test[:_CHECKED_ROWS])
    entries = []
    for finalist in finalists:
        trained = finalist.trained
        score = finalist.score
        model = _export(trained, matchup)
        metrics = {
            "validation_loss": trained.loss,
            "distilled_test_loss": test(
                engine.step(trained.network, finalist.distilled, task.loss)
            ),
            "test_loss": test(engine.step(trained.network, trained.weights, task.loss)),
            "mean_hp_difference": score.mean_hp_difference,
            "mean_hp_difference_margin": score.margin or 0.0,
            "win_share": score.wins / score.rounds,
            "rounds": score.rounds,
            "export_difference": verify_export(
                model, trained.network, trained.weights, checked
            ),
        }
        entries.append(Entry(trained, model, metrics))
    return entries


def _work(run: Run, config: FighterConfig, matchup: Matchup, tracker: Tracker) -> None:
    with engine_and_pool(config) as (engine, pool):
        table = policy_table(run, config, matchup, pool)
        task = task_of(table, config, run.began_in_format)
        search = Search(task, config, engine, pool, run)
        on_generation = following(
            search, run, tracker, lambda trained: _export(trained, matchup)
        )
        learned = 0.0 if config.table else config.learn_share
        with progress("Searching") as report:
            search.run(
                run.budget.deadline(
                    1 - (1 - learned) * config.finalist_share, _CLOSING_S
                ),
                report,
                on_generation,
            )
        best = search.best(config.finalists.count)
        deadline = run.budget.deadline(1, _CLOSING_S)
        finalists = play_off(
            Students(table, config, pool, run), best, task, engine, deadline
        )
        entries = _entries(finalists, task, matchup, engine)
    about: dict[str, Any] = {
        "character": matchup.character.name,
        "opponent": matchup.opponent.name,
    }
    deliver(run, search, entries, about | {"table_rows": len(table)})
