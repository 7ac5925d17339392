"""Models one opponent from recorded matches, by behaviour cloning."""

import itertools
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from catneuro_base.jit import compiler, int64
from fightingice_bridge import layouts
from fightingice_bridge.arena import Decisions, record_decision
from fightingice_bridge.choices import CHOICE_COUNT, CHOICES
from fightingice_bridge.game.actions import Action
from fightingice_bridge.game.characters import roster_of
from fightingice_bridge.game.state import FIGHT
from fightingice_bridge.model import Matchup
from fightingice_bridge.observation import Encoder, Layout
from fightingice_bridge.planner import (
    FIRST_INFORMED_FRAME,
    PLANNER,
    UNSEEN_FRAMES,
    WORKSPACE,
    is_due,
    plan_choice,
    predict,
)
from fightingice_bridge.rounds import Round
from policy.errors import PolicyError
from policy.networks import NewNetwork
from policy.opponents import Opponent, OpponentKind

MAX_DECISIONS = 500_000  # a few thousand rounds

_CHOICE_OF = np.array(
    [CHOICES.index(action) if action in CHOICES else -1 for action in Action], np.int64
)
_LONGEST_COMMAND_FRAMES = 3
_FEWEST_DECISIONS = 50
_SMOOTHING = 0.02
_STATE_EVERY_FRAMES = 60
_MOST_STATES = 5000  # for each side
_HIDDEN = (64, 64)
_SCHEDULE = ((20, 0.005), (5, 0.001))  # epochs and learning rate


@compiler(_nrt=False)
def _choice_made(fights: np.ndarray, frame: int, me: int) -> int:
    """Infer the choice that a player made in a frame from what it did, or return -1.

    A command's first keys show as a step or a crouch, so the next frames count too.
    """
    for later in range(frame + 1, frame + 1 + _LONGEST_COMMAND_FRAMES):
        player = fights[later].players[me]
        is_new = player.action != fights[later - 1].players[me].action
        is_committed = not player.control or player.action == Action.DASH
        if is_new and is_committed and _CHOICE_OF[player.action] >= 0:
            return _CHOICE_OF[player.action]
    return _CHOICE_OF[fights[frame + 1].players[me].action]


@compiler(_nrt=False)
def _follow(
    fights: np.ndarray,
    rosters: np.ndarray,
    me: int,
    planners: np.ndarray,
    workspaces: np.ndarray,
    encoder: Encoder,
    decisions: Decisions,
) -> int:
    """Go through a round as one player, record its decisions, and return their count.

    The choice that it made is stored in each row's `bouts` field.
    """
    planner = planners[0]
    count = int64(0)
    planner.planned_until = FIRST_INFORMED_FRAME
    planner.wait_from = FIRST_INFORMED_FRAME
    for frame in range(FIRST_INFORMED_FRAME, len(fights) - _LONGEST_COMMAND_FRAMES):
        seen: Any = fights[frame - UNSEEN_FRAMES]
        if not is_due(planner, seen, me, frame):
            continue
        legal = predict(planner, seen, rosters[0], me, workspaces[0])
        if legal:
            choice = _choice_made(fights, frame, me)
            if choice >= 0 and legal >> choice & 1:
                record_decision(decisions, count, choice, legal, workspaces[0], encoder)
                count += 1
            plan_choice(planner, max(choice, 0))
    return count


def _our_sides(played: Round, matchup: Matchup) -> list[int]:
    """Return the sides from which a round is the matchup that is being learned."""
    names = [each.name for each in played.characters]
    wanted = [matchup.character.name, matchup.opponent.name]
    possible = [0, 1] if played.our_side is None else [played.our_side]
    sides = [side for side in possible if [names[side], names[1 - side]] == wanted]
    if not sides:
        raise PolicyError(
            f"A recorded round is {names[0]} (P1) against {names[1]}, but we are"
            f" learning {wanted[0]} against {wanted[1]}."
        )
    return sides


def _opposing_character(played: Round, matchup: Matchup) -> int:
    """Return which of the matchup's opponents a round shows, or else the first."""
    names = sorted(each.name for each in played.characters)
    for place, opponent in enumerate(matchup.opponents):
        if names == sorted([matchup.character.name, opponent.name]):
            return place
    return 0


def _decisions_of(
    fights: np.ndarray, rosters: np.ndarray, side: int, layout: Layout
) -> list[np.ndarray]:
    """Return one side's choices, action masks, slots and values in a round."""
    decisions = Decisions.empty(len(fights), layout)
    planners = np.zeros(1, PLANNER)
    workspaces = np.zeros(1, WORKSPACE)
    count = _follow(
        fights, rosters, side, planners, workspaces, layout.encoder, decisions
    )
    return [column.copy() for column in decisions.first(count)]


def imitate(
    rounds: Iterable[Round], matchup: Matchup, new_network: NewNetwork, seed: int
) -> Opponent:
    """Fit a network to the opponent's decisions, and sample the recorded states.

    If a round does not say which side was ours, whoever plays the opposing character
    is imitated. Once there are MAX_DECISIONS, later rounds are left out.
    """
    rounds = iter(rounds)
    first = list(itertools.islice(rounds, 1))
    character = _opposing_character(first[0], matchup) if first else 0
    matchup = matchup.against(matchup.opponents[character])
    layout = layouts.standard(matchup.opponent, matchup.character)
    batches = []
    count = 0
    states = [np.zeros(0, FIGHT), np.zeros(0, FIGHT)]
    for played in itertools.chain(first, rounds):
        if count >= MAX_DECISIONS:
            warnings.warn(
                f"Only the opponent's first {count:,} decisions are imitated.",
                stacklevel=1,
            )
            break
        fights = played.fights()
        rosters = np.array([roster_of(*played.characters, played.rules)])
        for side in _our_sides(played, matchup):
            batch = _decisions_of(fights, rosters, 1 - side, layout)
            batches.append(batch)
            count += len(batch[0])
            if len(states[side]) < _MOST_STATES:
                sampled = fights[::_STATE_EVERY_FRAMES]
                states[side] = np.concatenate([states[side], sampled])
    if count < _FEWEST_DECISIONS:
        raise PolicyError(
            f"The matches show {count} decisions of the opponent, and"
            f" {_FEWEST_DECISIONS} are the least."
        )

    choices, legal, slots, values = map(np.concatenate, zip(*batches, strict=True))
    one_hot = choices[:, None] == np.arange(CHOICE_COUNT)
    smoothed = (1 - _SMOOTHING) * one_hot + _SMOOTHING / legal.sum(1, keepdims=True)
    targets = np.where(legal, smoothed, np.nan).astype("f4")
    network = new_network(layout, _HIDDEN, CHOICE_COUNT, "divergence", seed)
    for epochs, rate in _SCHEDULE:
        network.fit(slots, values, targets, epochs, rate, seed)
    return Opponent(network, OpponentKind.FIXED, states, character)
