"""Filling a table: the states that the teacher meets in simulated play, with its
distribution in each.
"""

import math
import time
from concurrent.futures import Executor
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
import safetensors.numpy

from fightingice_bridge.arena import BOUT, Arena, Asks
from fightingice_bridge.choices import CHOICE_COUNT
from fightingice_bridge.model import METADATA_KEY
from policy.episodes import DecisionSampler, new_episodes, room_for
from policy.league import League
from policy.learner import Opponent
from policy.networks import Trainable
from policy.selection import probabilities
from policy.table import Critic, PolicyTable

_ROW_SHARE = 0.5
_MOST_EPISODES_PER_LANE = 128
_USUAL_ROWS_PER_EPISODE = 60
# among the snapshots, oldest first
_RIVAL_PLACES = (0.05, 0.15, 0.3, 0.45, 0.6, 0.75, 0.9)


class Lessons(NamedTuple):
    episodes: np.ndarray
    slots: np.ndarray
    values: np.ndarray
    probabilities: np.ndarray  # NaN where a choice is not legal


def _gather(league: League, pool: Executor, deadline: float) -> Lessons:
    """All the table's rows, or as many as there are by the deadline."""
    rosters = league.learners[0].rosters
    teacher = league.learners[0].policy
    rows = league.settings.table_rows
    rng = league.rng()
    shape = rows, teacher.layout.entries
    lessons = Lessons(
        np.empty(rows, np.int32),
        np.empty(shape, "i2"),
        np.empty(shape, "f4"),
        np.empty((rows, CHOICE_COUNT), "f4"),
    )

    def play(opponent: Opponent, count: int, rng: np.random.Generator) -> Lessons:
        bouts = new_episodes(rosters, count, rng, opponent.recorded)
        room = Asks.empty(room_for(count, _ROW_SHARE), teacher.layout)
        sampler = DecisionSampler(bouts, room, np.zeros(0, BOUT), _ROW_SHARE, rng)
        Arena(rosters, (teacher, opponent.player), count).run(bouts, sampler)
        order = np.argsort(sampler.kept.bouts, kind="stable")
        episodes, legal, slots, values = (column[order] for column in sampler.kept)
        odds = probabilities(teacher.logits(slots, values), legal)
        return Lessons(episodes, slots, values, np.where(legal, odds, np.nan))

    filled = episodes = 0
    while filled < rows and (not filled or time.monotonic() < deadline):
        lanes = league.opponents(0, rng)
        count = min(
            math.ceil((rows - filled) / len(lanes) / _USUAL_ROWS_PER_EPISODE),
            _MOST_EPISODES_PER_LANE,
        )
        for played in pool.map(
            play, lanes, [count] * len(lanes), rng.spawn(len(lanes))
        ):
            taken = min(len(played.episodes), rows - filled)
            for column, part in zip(
                lessons,
                played._replace(episodes=played.episodes + episodes),
                strict=True,
            ):
                column[filled : filled + taken] = part[:taken]
            filled = filled + taken
            episodes = episodes + count
    return Lessons(*(column[:filled] for column in lessons))


def build_table(
    league: League, pool: Executor, deadline: float = math.inf
) -> PolicyTable:
    """The finished policy's distributions, in fresh episodes against its league."""
    learner = league.learners[0]
    matchup = league.matchups[0]
    policy = learner.policy
    lessons = _gather(league, pool, deadline)
    own, other = ({METADATA_KEY: league.matchups[side].to_json()} for side in (0, -1))
    snapshots = league.snapshots[-1]
    places = sorted(
        {int(place * (len(snapshots) - 1)) for place in _RIVAL_PLACES}, reverse=True
    )
    rivals = [league.learners[-1].policy, *(snapshots[place] for place in places)]
    fixed = [cast(Trainable, each.player) for each in league.fixed]
    imitated = replace(matchup, character=matchup.opponent, opponent=matchup.character)
    value = learner.value
    return PolicyTable(
        matchup,
        *lessons,
        policy.to_onnx(own),
        tuple(each.to_onnx(other) for each in rivals),
        tuple(
            each.to_onnx(
                {METADATA_KEY: replace(imitated, layout=each.layout).to_json()}
            )
            for each in fixed
        ),
        Critic(
            value.layout, league.settings.value, safetensors.numpy.save(value.weights())
        )
        if value
        else None,
    )
