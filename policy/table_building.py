"""Fills a policy table with the teacher's states and distributions in play."""

import itertools
import math
from concurrent.futures import Executor
from typing import NamedTuple, cast

import numpy as np
import safetensors.numpy

from catneuro_base import clock
from fightingice_bridge.arena import BOUT, Arena, Decisions
from fightingice_bridge.choices import CHOICE_COUNT
from fightingice_bridge.game.state import ROUND_FRAMES
from fightingice_bridge.model import METADATA_KEY, Matchup
from fightingice_bridge.opponents import SimulatedOpponent
from policy.episodes import DecisionSampler, decision_capacity, new_episodes
from policy.league import League
from policy.networks import Trainable
from policy.opponents import Opponent
from policy.selection import probabilities
from policy.table import Critic, PolicyTable

_ROW_SHARE = 0.5
_MOST_EPISODES_PER_ACTOR = 128
_USUAL_ROWS_PER_EPISODE = 100
# among the snapshots, oldest first
_RIVAL_PLACES = (0.05, 0.2, 0.5, 0.8)


class TableRows(NamedTuple):
    episodes: np.ndarray
    slots: np.ndarray
    values: np.ndarray
    probabilities: np.ndarray  # NaN where a choice is not legal


def _gather(league: League, pool: Executor, deadline: float) -> TableRows:
    """Play until the table has all its rows, or until the deadline."""
    teacher = league.settled()
    rows = league.settings.table_rows
    rng = league.rng()
    shape = rows, teacher.layout.entries
    gathered = TableRows(
        np.empty(rows, np.int32),
        np.empty(shape, "i2"),
        np.empty(shape, "f4"),
        np.empty((rows, CHOICE_COUNT), "f4"),
    )

    def play(opponent: Opponent, count: int, rng: np.random.Generator) -> TableRows:
        rosters = league.learners[0].rosters[opponent.character]
        bouts = new_episodes(rosters, count, rng, opponent.recorded)
        capacity = decision_capacity(count * ROUND_FRAMES, _ROW_SHARE)
        buffer = Decisions.empty(capacity, teacher.layout)
        sampler = DecisionSampler(bouts, buffer, np.zeros(0, BOUT), _ROW_SHARE, rng)
        Arena(rosters, (teacher, opponent.player), count).run(bouts, sampler)
        order = np.argsort(sampler.kept.bouts, kind="stable")
        episodes, legal, slots, values = (column[order] for column in sampler.kept)
        odds = probabilities(teacher.logits(slots, values), legal)
        return TableRows(episodes, slots, values, np.where(legal, odds, np.nan))

    filled = 0
    episodes = 0
    while filled < rows:
        if filled and clock.now() >= deadline:
            break
        opponents = []
        for character in range(len(league.matchup.opponents)):
            opponents += league.opponents(0, character, rng)
        actors = len(opponents)
        needed = math.ceil((rows - filled) / actors / _USUAL_ROWS_PER_EPISODE)
        count = min(needed, _MOST_EPISODES_PER_ACTOR)
        for played in pool.map(play, opponents, [count] * actors, rng.spawn(actors)):
            taken = min(len(played.episodes), rows - filled)
            renumbered = played._replace(episodes=played.episodes + episodes)
            for column, part in zip(gathered, renumbered, strict=True):
                column[filled : filled + taken] = part[:taken]
            filled += taken
            episodes += count
    return TableRows(*(column[:filled] for column in gathered))


def _model_file(network: Trainable, matchup: Matchup) -> bytes:
    return network.to_onnx({METADATA_KEY: matchup.to_json()})


def _rivals(league: League) -> tuple[bytes, ...]:
    """Export each opposing character's last player, then some earlier ones.

    Those are the attackers, and then snapshots, each newest first. The characters take
    turns among them.
    """
    characters = range(len(league.matchup.opponents))
    sides = [league.side_against(0, character) for character in characters]
    rivals = [(side, league.settled(side)) for side in sides]
    attackers = reversed(range(len(league.attackers[0])))
    for side, age in zip(itertools.cycle(sides), attackers):
        rivals.append((side, league.attackers[side][age]))
    newest = len(league.snapshots[0]) - 1
    places = sorted({int(place * newest) for place in _RIVAL_PLACES}, reverse=True)
    for side, place in zip(itertools.cycle(sides), places):
        rivals.append((side, league.snapshots[side][place]))
    return tuple(
        _model_file(rival, league.learners[side].matchup) for side, rival in rivals
    )


def _threats(league: League) -> tuple[bytes, ...]:
    """Export the imitated opponents that the teacher was prepared for."""
    ours = league.matchup
    files = []
    for opponent in league.fixed:
        if isinstance(opponent.player, SimulatedOpponent):
            continue  # the settings name it, and a table holds no code
        network = cast(Trainable, opponent.player)
        character = ours.opponents[opponent.character]
        theirs = Matchup(character, ours.character, ours.rules, network.layout)
        files.append(_model_file(network, theirs))
    return tuple(files)


def build_table(
    league: League, pool: Executor, deadline: float = math.inf
) -> PolicyTable:
    """Record the policy's distributions in fresh episodes against its league."""
    learner = league.learners[0]
    matchup = league.matchup
    critic = None
    if learner.value:
        weights = safetensors.numpy.save(learner.value.weights())
        critic = Critic(learner.value.layout, league.settings.value, weights)
    return PolicyTable(
        matchup,
        *_gather(league, pool, deadline),
        teacher=_model_file(league.settled(), matchup),
        rivals=_rivals(league),
        threats=_threats(league),
        critic=critic,
    )
