"""Learning a policy table: a job of its own, and the first stage of a fighter's search."""

import itertools
import math
import time
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from catneuro.jobs.budget import Budget
from catneuro.jobs.fighter_config import FighterConfig, configured_matchup
from catneuro.jobs.files import replacing, require_new_file
from catneuro.jobs.players import ProgramPlayer
from catneuro.jobs.progress import console, progress
from catneuro.jobs.run_folder import Run
from catneuro.jobs.workers import worker_pool
from fightingice_bridge.game.characters import BUILT_IN
from fightingice_bridge.match_log import read_rounds
from fightingice_bridge.model import Matchup
from policy.allowance import Allowance
from policy.imitation import imitate
from policy.league import League
from policy.table import PolicyTable, write_table
from policy.teaching import table_of

CHECKPOINT = "learner.safetensors"

_SAVE_EVERY_S = 5.0
_FILLING_SHARE = 0.07  # of the time, at most: three quarters for playing out the table's rows, and one for writing them


def describe(matchup: Matchup) -> str:
    fighters = f"{matchup.character.name} against {matchup.opponent.name}, by the rules of FightingICE {matchup.rules}"
    if matchup.character.name != BUILT_IN:
        return f"{fighters}."
    return (
        f"{fighters}.\n{BUILT_IN} is CATNeuro's built-in fighter, and plays only in the simulator. To learn one for "
        "the real game, give your FightingICE folder: make search GAME=DIR, or catneuro search fighter --game DIR."
    )


def learn_table(league: League, pool: Executor, deadline: float, run: Run | None = None) -> PolicyTable:
    """The schedule runs by the clock if there is a deadline, and else by rows. With a run, progress is saved there."""
    done, last_saved = 0.0, -math.inf
    with progress("Learning the policy") as report:
        if run and (saved := run.load(CHECKPOINT)):
            league.restore(saved[0])
            done = float(saved[1]["done"])
        else:
            league.season(done, pool)  # which compiles, on a first run, and so is left out of the schedule's time
        filling_s = 0.0 if deadline == math.inf else _FILLING_SHARE * max(deadline - time.monotonic(), 0)
        allowance = Allowance(league.settings.rows, deadline - filling_s, done)
        while True:
            done = allowance.progress(league.rows)
            report(done, f"{league.rows:,} states tried")
            if run and (done == 1 or time.monotonic() - last_saved > _SAVE_EVERY_S):
                run.save(CHECKPOINT, league.state(), {"done": str(done)})
                run.note_time()
                last_saved = time.monotonic()
            if done == 1:
                return table_of(league, pool, deadline - filling_s / 4)
            league.season(done, pool)


def save_table(table: PolicyTable, path: Path) -> None:
    with replacing(path) as scratch:
        write_table(table, scratch)


def learn(config: FighterConfig, out: Path, logs: Sequence[Path] = (), spent_s: float = 0.0) -> dict[str, Any]:
    """With match logs, half of the learning is against an imitation of the opponent in them."""
    budget, matchup = Budget(config.budget_s, spent_s), configured_matchup(config)
    require_new_file(out)
    rounds = itertools.chain.from_iterable(read_rounds(log) for log in logs)
    fixed = [imitate(rounds, matchup, ProgramPlayer.untrained, config.seed)] if logs else []
    league = League(matchup, config.learn, ProgramPlayer.untrained, config.seed, fixed)
    console.print(f"Learning {describe(matchup)}")
    with worker_pool(config.workers) as pool:
        table = learn_table(league, pool, budget.deadline())
    save_table(table, out)
    names = {"character": matchup.character.name, "opponent": matchup.opponent.name}
    return {"table": out, "rows": len(table), "states_tried": league.rows, **names}
