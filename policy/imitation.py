"""Preparing for one opponent from recorded matches: a network that plays as it did, and
the states that it led to.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from catneuro_base.jit import compiler, int64
from fightingice_bridge import layouts
from fightingice_bridge.arena import Asks, ask
from fightingice_bridge.choices import CHOICE_COUNT, CHOICES
from fightingice_bridge.game.actions import Action
from fightingice_bridge.game.characters import roster_of
from fightingice_bridge.game.state import FIGHT
from fightingice_bridge.model import Matchup
from fightingice_bridge.observation import Encoder
from fightingice_bridge.rounds import Round
from fightingice_bridge.seat import (
    FIRST_INFORMED_FRAME,
    MIND,
    SEAT,
    UNSEEN_FRAMES,
    act,
    is_due,
    look,
)
from policy.errors import PolicyError
from policy.learner import Kind, Opponent
from policy.networks import NewNetwork

_CHOICE_OF = np.array(
    [CHOICES.index(action) if action in CHOICES else -1 for action in Action], np.int64
)
_LONGEST_COMMAND_FRAMES = 3
_FEWEST_DECISIONS = 50
_SMOOTHING = 0.02
_STATE_EVERY_FRAMES = 60
_MOST_STATES = 5000  # a side
_HIDDEN = (64, 64)
_LESSONS = ((20, 0.005), (5, 0.001))  # epochs and learning rate


@compiler(_nrt=False)
def _choice_made(fights: np.ndarray, frame: int, me: int) -> int:
    """What the player asked for, judging by what it did.

    A command's first keys show as a step or a crouch.
    """
    for later in range(frame + 1, frame + 1 + _LONGEST_COMMAND_FRAMES):
        player = fights[later].players[me]
        is_new = player.action != fights[later - 1].players[me].action
        if (
            is_new
            and _CHOICE_OF[player.action] >= 0
            and (not player.control or player.action == Action.DASH)
        ):
            return _CHOICE_OF[player.action]
    return _CHOICE_OF[fights[frame + 1].players[me].action]


@compiler(_nrt=False)
def _follow(
    fights: np.ndarray,
    rosters: np.ndarray,
    me: int,
    seats: np.ndarray,
    minds: np.ndarray,
    encoder: Encoder,
    asks: Asks,
) -> int:
    """Sit in the player's seat and make its choices.

    Each row's choice goes where an arena would put its bout.
    """
    seat = seats[0]
    count = int64(0)
    seat.wake = seat.watch_from = FIRST_INFORMED_FRAME
    for frame in range(FIRST_INFORMED_FRAME, len(fights) - _LONGEST_COMMAND_FRAMES):
        seen: Any = fights[frame - UNSEEN_FRAMES]
        legal = (
            look(seat, seen, rosters[0], me, minds[0])
            if is_due(seat, seen, me, frame)
            else 0
        )
        if legal:
            choice = _choice_made(fights, frame, me)
            if choice >= 0 and legal >> choice & 1:
                ask(asks, count, choice, legal, minds[0], encoder)
                count += 1
            act(seat, max(choice, 0))
    return count


def imitate(
    rounds: Iterable[Round], matchup: Matchup, new_network: NewNetwork, seed: int
) -> Opponent:
    """In a round that does not say which side was ours, whoever plays the opposing
    character is studied.
    """
    layout = layouts.standard(matchup.opponent, matchup.character)
    wanted = [matchup.character, matchup.opponent]
    decisions = []
    states = [np.zeros(0, FIGHT)] * 2
    for played in rounds:
        names = [each.name for each in played.characters]
        fights = played.fights()
        sides = [0, 1] if played.our_side is None else [played.our_side]
        if not (
            sides := [
                ours
                for ours in sides
                if [names[ours], names[1 - ours]] == [each.name for each in wanted]
            ]
        ):
            ours = " against ".join(each.name for each in wanted)
            raise PolicyError(
                f"A recorded round is {names[0]} (P1) against {names[1]}, but we are"
                f" learning {ours}."
            )
        rosters = np.array([roster_of(*played.characters, played.rules)])
        for side in sides:
            asks = Asks.empty(len(fights), layout)
            count = _follow(
                fights,
                rosters,
                1 - side,
                np.zeros(1, SEAT),
                np.zeros(1, MIND),
                layout.encoder,
                asks,
            )
            decisions.append([column.copy() for column in asks.first(count)])
            if len(states[side]) < _MOST_STATES:
                states[side] = np.concatenate(
                    [states[side], fights[::_STATE_EVERY_FRAMES]]
                )
    if (count := sum(len(each[0]) for each in decisions)) < _FEWEST_DECISIONS:
        raise PolicyError(
            f"The matches show {count} decisions of the opponent, and"
            f" {_FEWEST_DECISIONS} are the least."
        )

    choices, legal, slots, values = (
        np.concatenate(column) for column in zip(*decisions, strict=True)
    )
    odds = (1 - _SMOOTHING) * (
        choices[:, None] == np.arange(CHOICE_COUNT)
    ) + _SMOOTHING / legal.sum(1, keepdims=True)
    targets = np.where(legal, odds, np.nan).astype("f4")
    network = new_network(layout, _HIDDEN, CHOICE_COUNT, "divergence", seed)
    for epochs, rate in _LESSONS:
        network.fit(slots, values, targets, epochs, rate, seed)
    return Opponent(network, Kind.FIXED, states)
