"""Learning a policy table: a job of its own, and how a fighter's search begins."""

import itertools
import json
import math
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from catneuro.runs.budget import Budget
from catneuro.runs.config import validated
from catneuro.runs.errors import RunError
from catneuro.runs.files import digest, replacing, require_new_file
from catneuro.runs.fingerprints import find_again
from catneuro.runs.folder import LEARNER, RUN, Run, new_run
from catneuro.runs.kind import RunKind
from catneuro.runs.progress import console, progress
from catneuro.runs.result import Result
from catneuro.runs.session import resumable
from catneuro.runs.warm_up import warm_up_beside
from catneuro.runs.workers import worker_pool
from catneuro.tasks.fighter.config import (
    FighterConfig,
    configured_matchup,
    stored_matchup,
)
from catneuro.tasks.fighter.players import NetworkPlayer
from catneuro_base import clock
from fightingice_bridge.arena import compile_arena
from fightingice_bridge.game.characters import BUILT_IN
from fightingice_bridge.match_log import read_rounds
from fightingice_bridge.model import Matchup
from policy.budget import LearningBudget
from policy.imitation import imitate
from policy.league import League
from policy.table import PolicyTable, write_table
from policy.table_building import build_table

_SAVE_EVERY_S = 5.0
# The most of the time that filling the table may take. Three quarters of it are for
# playing out the rows, and one is for writing them.
_FILLING_SHARE = 0.07


def describe(matchup: Matchup) -> str:
    """Who fights whom, and for the built-in fighter how to learn a real one."""
    fighters = (
        f"{matchup.character.name} against {matchup.opponent_names}, by the rules of"
        f" FightingICE {matchup.rules}"
    )
    if matchup.character.name != BUILT_IN:
        return f"{fighters}."
    return (
        f"{fighters}.\n{BUILT_IN} is CATNeuro's built-in fighter, and plays only in the"
        " simulator. To learn one for the real game, give your FightingICE folder:"
        " make search GAME=DIR, or catneuro search fighter --game DIR."
    )


def _begin(league: League, pool: Executor, run: Run | None) -> float:
    """Restore the league or run its first iteration. Return the share that is done.

    The first iteration may compile, so it is left out of the schedule's time.
    """
    saved = run.load(LEARNER) if run else None
    if not saved:
        league.run_iteration(0.0, pool)
        return 0.0
    arrays, texts = saved
    league.restore(arrays)
    return float(texts["done"])


def learn_table(
    league: League,
    pool: Executor,
    deadline: float,
    run: Run | None = None,
    on_iteration: Callable[[League], None] | None = None,
) -> PolicyTable:
    """Learn by self-play, and make a table of the policy.

    Args:
        league: The learners.
        pool: The threads.
        deadline: When the table is due. If it is infinite, a count of rows decides.
        run: The folder to save progress in, and to go on from.
        on_iteration: Is shown the league after each iteration.
    """
    last_saved = -math.inf
    with progress("Learning the policy") as report:
        done = _begin(league, pool, run)
        filling_s = 0.0
        if deadline < math.inf:
            filling_s = _FILLING_SHARE * max(deadline - clock.now(), 0)
        budget = LearningBudget(league.settings.rows, deadline - filling_s, done)
        while True:
            if on_iteration:
                on_iteration(league)
            done = budget.progress(league.rows)
            report(done, f"{league.rows:,} states tried")
            save_is_due = done == 1 or clock.now() - last_saved > _SAVE_EVERY_S
            if run and save_is_due:
                run.save(LEARNER, league.state(), {"done": str(done)})
                run.note_time()
                last_saved = clock.now()
            if done == 1:
                return build_table(league, pool, deadline - filling_s / 4)
            league.run_iteration(done, pool)


def save_table(table: PolicyTable, path: Path) -> None:
    with replacing(path) as scratch:
        write_table(table, scratch)


def _league(config: FighterConfig, matchup: Matchup, logs: Sequence[Path]) -> League:
    fixed = []
    if logs:
        rounds = itertools.chain.from_iterable(read_rounds(log) for log in logs)
        fixed.append(imitate(rounds, matchup, NetworkPlayer.untrained, config.seed))
    return League(matchup, config.learn, NetworkPlayer.untrained, config.seed, fixed)


def learn(
    config: FighterConfig, out: Path, logs: Sequence[Path] = (), spent_s: float = 0.0
) -> Result:
    """Learn a policy table, whose progress is in a run folder beside it until the end.

    Args:
        config: The settings.
        out: The table's file, which must be new.
        logs: Match logs. With any, half of the learning is against an imitation of the
            opponent in them.
        spent_s: The time that the command has already taken.
    """
    budget = Budget(config.budget_s, spent_s)
    matchup = configured_matchup(config)
    require_new_file(out)
    league = _league(config, matchup, logs)
    given = [{"path": str(log.resolve()), "sha256": digest(log)} for log in logs]
    about = {
        "kind": KIND.name,
        "config": config.model_dump(mode="json"),
        "matchup": json.loads(matchup.to_json()),
        "out": out.name,
        "given": given,
    }
    name = f"{out.stem}-learning"
    with new_run(None, name, about, budget.spent_s, out.parent) as run:
        return _learn_into_file(run, config, league)


def _table_path(run: Run) -> Path:
    """Where the table goes, which is beside the run folder."""
    return Path(os.path.normpath(run.path / os.pardir / run.about["out"]))


def _learn_into_file(run: Run, config: FighterConfig, league: League) -> Result:
    matchup = league.matchup
    out = _table_path(run)
    console.print(f"Learning {describe(matchup)}")
    with resumable(run), worker_pool(config.workers) as pool:
        warm_up_beside(run.budget, compile_arena, config.workers)
        table = learn_table(league, pool, run.budget.deadline(), run)
        save_table(table, out)
    run.discard()
    fields = {
        "table": out,
        "rows": len(table),
        "states_tried": league.rows,
        "character": matchup.character.name,
        "opponent": matchup.opponent_names,
    }
    template = "{table} has {rows:,} rows for {character} against {opponent}."
    return Result(fields, template.format_map(fields))


class LearnKind(RunKind):
    """The run of `catneuro learn`, which `catneuro resume` goes on with."""

    name = "learn"

    def check(self, run: Run, began_with: Mapping[str, Any]) -> None:
        """The config must be sound, the logs the same, and the table's name free."""
        config = validated(FighterConfig, run.about["config"], str(run / RUN))
        if config.search.generations not in (None, began_with["search"]["generations"]):
            raise RunError(f"{run.path} only learns a table, so it has no generations.")
        require_new_file(_table_path(run))
        for log in run.about["given"]:
            known = {"sha256": log["sha256"]}
            log["path"] = str(find_again(Path(log["path"]), known, run.path))

    def carry_on(self, run: Run) -> Result:
        config = validated(FighterConfig, run.about["config"], str(run / RUN))
        logs = [Path(log["path"]) for log in run.about["given"]]
        return _learn_into_file(run, config, _league(config, stored_matchup(run), logs))


KIND = LearnKind()
