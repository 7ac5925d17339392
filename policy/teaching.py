"""Filling a table: states that a player meets in simulated play, labelled with a teacher's distribution."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from fightingice_bridge.arena import BOUT, Arena, Asks, Network
from fightingice_bridge.choices import CHOICE_COUNT
from fightingice_bridge.model import METADATA_KEY
from policy.episodes import DecisionSampler, new_episodes, room_for
from policy.league import League
from policy.selection import probabilities
from policy.table import PolicyTable
from policy.trainee import Opponent

_ROW_SHARE = 0.5
_MOST_EPISODES_PER_LANE = 128
_USUAL_ROWS_PER_EPISODE = 60
_RIVAL_PLACES = (0.5, 0.8, 0.95)  # among the snapshots, oldest first


class Lessons(NamedTuple):
    episodes: np.ndarray
    slots: np.ndarray
    values: np.ndarray
    probabilities: np.ndarray  # NaN where a choice is not legal


def gather(
    rosters: np.ndarray,
    actor: Network,
    teacher: Network,
    opponents: Callable[[np.random.Generator], Sequence[Opponent]],
    rows: int,
    rng: np.random.Generator,
    pool: Executor,
    deadline: float = math.inf,
) -> Lessons:
    """`rows` of the actor's decisions, or as many as there are by the deadline. `opponents` gives one for each lane."""
    shape = rows, actor.layout.entries
    lessons = Lessons(
        np.empty(rows, np.int32), np.empty(shape, "i2"), np.empty(shape, "f4"), np.empty((rows, CHOICE_COUNT), "f4")
    )

    def play(opponent: Opponent, count: int, rng: np.random.Generator) -> Lessons:
        bouts, room = (
            new_episodes(rosters, count, rng, opponent.recorded),
            Asks.empty(room_for(count, _ROW_SHARE), actor.layout),
        )
        sampler = DecisionSampler(bouts, room, np.zeros(0, BOUT), _ROW_SHARE, rng)
        Arena(rosters, (actor, opponent.player), count).run(bouts, sampler)
        order = np.argsort(sampler.kept.bouts, kind="stable")
        episodes, legal, slots, values = (column[order] for column in sampler.kept)
        odds = probabilities(teacher.logits(slots, values), legal)
        return Lessons(episodes, slots, values, np.where(legal, odds, np.nan))

    filled = episodes = 0
    while filled < rows and (not filled or time.monotonic() < deadline):
        lanes = opponents(rng)
        count = min(math.ceil((rows - filled) / len(lanes) / _USUAL_ROWS_PER_EPISODE), _MOST_EPISODES_PER_LANE)
        for played in pool.map(play, lanes, [count] * len(lanes), rng.spawn(len(lanes))):
            taken = min(len(played.episodes), rows - filled)
            for column, part in zip(lessons, played._replace(episodes=played.episodes + episodes), strict=True):
                column[filled : filled + taken] = part[:taken]
            filled, episodes = filled + taken, episodes + count
    return Lessons(*(column[:filled] for column in lessons))


def table_of(league: League, pool: Executor, deadline: float = math.inf) -> PolicyTable:
    """The finished policy's distributions, in fresh episodes against its league."""
    trainee, rng = league.trainees[0], league.rng()
    policy, rows = trainee.policy, league.settings.table_rows
    lessons = gather(trainee.rosters, policy, policy, lambda rng: league.opponents(0, rng), rows, rng, pool, deadline)
    own, other = ({METADATA_KEY: league.matchups[side].to_json()} for side in (0, -1))
    snapshots = league.snapshots[-1]
    places = sorted({int(place * (len(snapshots) - 1)) for place in _RIVAL_PLACES}, reverse=True)
    rivals = [league.trainees[-1].policy, *(snapshots[place] for place in places)]
    return PolicyTable(league.matchups[0], *lessons, policy.to_onnx(own), tuple(each.to_onnx(other) for each in rivals))
