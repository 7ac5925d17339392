"""Learning a policy table: a job of its own, and the first stage of a fighter's search."""

import math
import time
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from catneuro.jobs.budget import Budget
from catneuro.jobs.errors import JobError
from catneuro.jobs.fighter_config import FighterConfig, configured_matchup
from catneuro.jobs.files import replacing
from catneuro.jobs.players import ProgramPlayer
from catneuro.jobs.progress import console, progress
from catneuro.jobs.run_folder import Run
from catneuro.jobs.workers import worker_pool
from fightingice_bridge.game.characters import BUILT_IN
from fightingice_bridge.model import Matchup
from policy.league import League
from policy.table import PolicyTable, write_table
from policy.teaching import table_of

CHECKPOINT = "learner.safetensors"

_SAVE_EVERY_S = 5.0
_FILLING_SHARE = 0.04  # of the time, for playing out the table's rows; as much again is left for writing them


def describe(matchup: Matchup) -> str:
    fighters = f"{matchup.character.name} against {matchup.opponent.name}, by the rules of FightingICE {matchup.rules}"
    if matchup.character.name != BUILT_IN:
        return f"{fighters}."
    return (
        f"{fighters}.\n{BUILT_IN} is CATNeuro's built-in fighter, and plays only in the simulator. To learn one for "
        "the real game, give your FightingICE folder: make search GAME=DIR, or catneuro search fighter --game DIR."
    )


def learn_table(
    matchup: Matchup, config: FighterConfig, pool: Executor, deadline: float, run: Run | None = None
) -> PolicyTable:
    """The schedule runs by the clock if there is a deadline, and else by rows. With a run, progress is saved there."""
    league, done = League(matchup, config.learn, ProgramPlayer.untrained, config.seed), 0.0
    if run and (saved := run.load(CHECKPOINT)):
        league.restore(saved[0])
        done = float(saved[1]["done"])
    else:
        league.season(done, pool)  # which compiles, on a first run, and so is left out of the schedule's time

    began = last_saved = time.monotonic()
    done_before, allowed_s = done, max(deadline - began, 1e-9)
    with progress("Learning the policy") as report:
        while True:
            if deadline == math.inf:
                done = league.rows / config.learn.rows
            else:
                done = done_before + (1 - done_before) * (time.monotonic() - began) / (
                    allowed_s * (1 - 2 * _FILLING_SHARE)
                )
            report(done, f"{league.rows:,} states tried")
            if run and (done >= 1 or time.monotonic() - last_saved > _SAVE_EVERY_S):
                run.save(CHECKPOINT, league.state(), {"done": str(min(done, 1.0))})
                run.note_time()
                last_saved = time.monotonic()
            if done >= 1:
                break
            league.season(done, pool)
    return table_of(league, pool, time.monotonic() + _FILLING_SHARE * allowed_s)


def save_table(table: PolicyTable, path: Path) -> None:
    with replacing(path) as scratch:
        write_table(table, scratch)


def learn(config: FighterConfig, out: Path, spent_s: float = 0.0) -> dict[str, Any]:
    budget, matchup = Budget(config.budget_s, spent_s), configured_matchup(config)
    if out.exists():
        raise JobError(f"{out} already exists. Choose another --out.")
    out.parent.mkdir(parents=True, exist_ok=True)
    out.touch(exist_ok=False)  # a folder that cannot be written should not cost the whole job
    out.unlink()
    console.print(f"Learning {describe(matchup)}")
    with worker_pool(config.workers) as pool:
        table = learn_table(matchup, config, pool, budget.deadline())
    save_table(table, out)
    return {"table": out, "rows": len(table), "character": matchup.character.name, "opponent": matchup.opponent.name}
