"""A model that plays one real round at a time: delayed frames in, key words out."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from catneuro_base.jit import compiler, int64
from fightingice_bridge.arena import Asks, ask
from fightingice_bridge.chance import sample_choice, uniform
from fightingice_bridge.game.characters import Character, Rules, roster_of
from fightingice_bridge.game.state import FIGHT, new_fight
from fightingice_bridge.model import Model
from fightingice_bridge.observation import Encoder
from fightingice_bridge.seat import (
    FIRST_INFORMED_FRAME,
    MIND,
    SEAT,
    UNSEEN_FRAMES,
    act,
    catch_up,
    is_due,
    look,
    plan,
    word_in,
)


@compiler(_nrt=False)
def _observe(
    seats: np.ndarray,
    seen: np.ndarray,
    rosters: np.ndarray,
    me: int,
    answered: int,
    minds: np.ndarray,
    encoder: Encoder,
    asks: Asks,
) -> bool:
    """Return whether a choice is needed; if so, it is the one row of `asks`."""
    seat = seats[0]
    frame = seen[0].frame + UNSEEN_FRAMES
    # the game ran on without us, with our last keys held, so the plan is void
    if frame > answered + 1:
        held = word_in(seat, answered)
        seat.wake = answered + 1
        while seat.wake < frame:
            catch_up(seat, seat.wake - UNSEEN_FRAMES)
            plan(seat, held)
    if not is_due(seat, seen[0], me, frame):
        return False
    legal = look(seat, seen[0], rosters[0], me, minds[0])
    if legal:
        ask(asks, int64(0), int64(0), legal, minds[0], encoder)
    return legal != 0


@compiler(_nrt=False)
def _choose(
    seats: np.ndarray,
    logits: np.ndarray,
    legal: np.ndarray,
    seed: int,
    minds: np.ndarray,
) -> None:
    act(
        seats[0],
        sample_choice(
            logits[0], legal[0], uniform(seed, 2 * seats[0].wake), minds[0].weights
        ),
    )


class Controller:
    """Call `start_game` once a game, `start_round` between rounds, and `key` once a
    frame.

    `characters` are those of the game that is played, where they are known: otherwise
    the model's own move data is used. `rules` likewise defaults to the version that the
    model was learned for.
    """

    def __init__(
        self,
        model: Model | str | os.PathLike[str],
        *,
        seed: int | None = None,
        characters: Sequence[Character] = (),
        rules: Rules | None = None,
    ) -> None:
        self.model = model if isinstance(model, Model) else Model(model)
        matchup = self.model.matchup
        layout = self.model.layout
        self.rules = rules or matchup.rules
        self._known = {
            each.name.casefold(): each
            for each in (matchup.opponent, matchup.character, *characters)
        }
        self._rng = np.random.default_rng(seed)
        self._seats = np.zeros(1, SEAT)
        self._seen = np.zeros(1, FIGHT)
        self._minds = np.zeros(1, MIND)
        self._asks = Asks(*(np.zeros_like(column) for column in Asks.empty(1, layout)))

        # Compile now: a game in real time does not wait.
        names = matchup.character.name, matchup.opponent.name
        self.start_game(0, names)
        fight = new_fight(self.roster)
        fight["frame"] = 1
        self.key(fight)
        self._choose()
        self.start_game(0, names)

    def start_game(self, player_index: int, character_names: Sequence[str]) -> None:
        """Take a side, 0 for P1. An opposing character that is unknown is predicted
        with the learned one's moves.
        """
        self.model.matchup.require_character(character_names[player_index])
        self.player_index = player_index
        p1, p2 = (
            self._known.get(name.casefold(), self.model.matchup.opponent)
            for name in character_names
        )
        self.characters = p1, p2
        self._rosters = np.array([roster_of(p1, p2, self.rules)])
        self.roster: np.void = self._rosters[0]
        self._word = 0
        self.start_round()

    def start_round(self) -> None:
        self._seats[:] = np.zeros(1, SEAT)
        self._seats["wake"] = self._seats["watch_from"] = FIRST_INFORMED_FRAME
        self._words = self._seats["words"][0]
        # the game runs frame 0 with the last answer of the round before
        self._words[0] = self._word
        self._answered = FIRST_INFORMED_FRAME - 1
        self.seed = int(self._rng.integers(2**63))

    def key(self, delayed: np.void | None) -> int:
        """The key word for 14 frames after `delayed`, a FIGHT record.

        Give None for a round's first, empty frames.
        """
        if delayed is None:
            self._word = 0
            return self._word
        self._seen[0] = delayed
        observe: Any = _observe
        place = (
            self._seats,
            self._seen,
            self._rosters,
            self.player_index,
            self._answered,
        )
        if observe(*place, self._minds, self.model.layout.encoder, self._asks):
            self._choose()
        self._answered = int(delayed["frame"]) + UNSEEN_FRAMES
        self._word = int(self._words[self._answered % len(self._words)])
        return self._word

    def _choose(self) -> None:
        _, legal, slots, values = self._asks
        _choose(
            self._seats, self.model.logits(slots, values), legal, self.seed, self._minds
        )
