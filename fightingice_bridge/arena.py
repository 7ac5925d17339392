"""Many simulated rounds that step together, each running on until one of its players
needs a network.

A bout has a home seat (0) and an away seat (1). `home` says which of P1 and P2 the home
seat plays.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

import numpy as np

from catneuro_base.jit import compiler, inlined, int64
from fightingice_bridge.chance import any_choice, sample_choice, uniform
from fightingice_bridge.choices import CHOICE_COUNT
from fightingice_bridge.game.characters import Character, Rules, roster_of
from fightingice_bridge.game.state import (
    FIGHT,
    ROUND_FRAMES,
    copy_fight,
    integer_fields,
    new_fight,
)
from fightingice_bridge.look_ahead import look_ahead_choice
from fightingice_bridge.observation import Encoder, Feature, Layout, encode
from fightingice_bridge.seat import (
    FIRST_INFORMED_FRAME,
    MIND,
    SEAT,
    UNSEEN_FRAMES,
    act,
    is_due,
    look,
    plan,
    step_as,
    word_in,
)

HOME = 0
AWAY = 1

# `seen` is the delayed copy of `fight`. A bout pauses at `end_frame`, or after a
# knock-out if it has `knock_outs`.
# The home seat stands still once it has used up `choices_left`.
BOUT = np.dtype(
    [
        ("seed", "i8"),
        *integer_fields("home end_frame knock_outs choices_left"),
        ("seats", SEAT, 2),
        ("fight", FIGHT),
        ("seen", FIGHT),
    ],
    align=True,
)


class BuiltIn(IntEnum):
    """Players that need no network."""

    IDLE = 1
    RANDOM = 2
    LOOK_AHEAD = 3


_NETWORK = 0
_BLIND = Layout({"nothing": (Feature("distance", "scalar", (0, 1)),)})


class Network(Protocol):
    @property
    def layout(self) -> Layout: ...

    def logits(self, slots: np.ndarray, values: np.ndarray) -> np.ndarray:
        """From (rows, entries) observations to (rows, choices) float32 logits."""


Player = Network | BuiltIn


class Asks(NamedTuple):
    """The decisions that one seat of some bouts is waiting for."""

    bouts: np.ndarray
    legal: np.ndarray
    slots: np.ndarray
    values: np.ndarray

    @staticmethod
    def empty(rows: int, layout: Layout) -> "Asks":
        legal = np.empty((rows, CHOICE_COUNT), np.bool_)
        shape = (rows, layout.entries)
        return Asks(
            np.empty(rows, np.int64),
            legal,
            np.empty(shape, np.int16),
            np.empty(shape, np.float32),
        )

    def first(self, rows: int) -> "Asks":
        return Asks(
            self.bouts[:rows], self.legal[:rows], self.slots[:rows], self.values[:rows]
        )


def rosters_of(home: Character, away: Character, rules: Rules) -> np.ndarray:
    """The roster with the home seat as P1, then as P2."""
    return np.array([roster_of(home, away, rules), roster_of(away, home, rules)])


def new_bouts(
    rosters: np.ndarray, homes: np.ndarray, seeds: np.ndarray, hp: int
) -> np.ndarray:
    """Rounds at their start. With `hp` 0 there are no knock-outs."""
    bouts = np.zeros(len(homes), BOUT)
    bouts["seed"] = seeds
    bouts["home"] = homes
    bouts["end_frame"] = ROUND_FRAMES
    bouts["knock_outs"] = hp > 0
    bouts["choices_left"] = ROUND_FRAMES
    bouts["seats"]["wake"] = bouts["seats"]["watch_from"] = FIRST_INFORMED_FRAME
    bouts["fight"] = bouts["seen"] = np.array(
        [new_fight(roster, hp) for roster in rosters]
    )[homes]
    return bouts


def hp_of(bouts: np.ndarray, seat: int) -> np.ndarray:
    return bouts["fight"]["players"]["hp"][np.arange(len(bouts)), bouts["home"] ^ seat]


@inlined
def copy_bout(source: Any, target: Any) -> None:
    target.seed = source.seed
    target.home = source.home
    target.end_frame = source.end_frame
    target.knock_outs = source.knock_outs
    target.choices_left = source.choices_left
    target.seats[HOME] = source.seats[HOME]
    target.seats[AWAY] = source.seats[AWAY]
    copy_fight(source.fight, target.fight)
    copy_fight(source.seen, target.seen)


@inlined
def is_over(bout: Any) -> bool:
    players = bout.fight.players
    return bout.fight.frame >= bout.end_frame or (
        bout.knock_outs != 0 and min(players[0].hp, players[1].hp) <= 0
    )


@inlined
def _draw(bout: Any, seat: int) -> float:
    """Copies of a bout draw the same number in the same frame, which takes much of the
    noise out of rollouts.
    """
    return uniform(bout.seed, 2 * bout.fight.frame + seat)


@inlined
def _step(bout: Any, fight: Any, roster: Any) -> None:
    home_word = word_in(bout.seats[HOME], fight.frame)
    away_word = word_in(bout.seats[AWAY], fight.frame)
    step_as(fight, roster, int64(bout.home), home_word, away_word)


@compiler(_nrt=False)
def _wake(bout: Any, seat: int, kind: int, roster: Any, mind: Any) -> int:
    """Let a seat plan its next keys, or return its legal choices if that takes a
    network.
    """
    if kind == BuiltIn.IDLE or (seat == HOME and bout.choices_left == 0):
        plan(bout.seats[seat], 0)
        bout.seats[seat].watch_from = bout.seats[seat].wake
        return 0
    me = bout.home ^ seat
    legal = look(bout.seats[seat], bout.seen, roster, me, mind)
    if kind == _NETWORK or not legal:
        return legal
    draw = _draw(bout, seat)
    if kind == BuiltIn.RANDOM:
        act(bout.seats[seat], any_choice(legal, draw))
    else:
        act(
            bout.seats[seat],
            look_ahead_choice(mind, roster, me, legal, int(draw * 2.0**53)),
        )
    return 0


@compiler(_nrt=False)
def ask(
    asks: Asks, row: int, bout: int, legal: int, mind: Any, encoder: Encoder
) -> None:
    """Write down the decision that a `look` has just found."""
    asks.bouts[row] = bout
    for choice in range(CHOICE_COUNT):
        asks.legal[row, choice] = legal >> choice & 1
    encode(mind.measures.numbered, encoder, asks.slots[row], asks.values[row])


@compiler(_nrt=False)
def _advance(
    bouts: np.ndarray,
    rosters: np.ndarray,
    kinds: tuple[int, int],
    encoders: tuple[Encoder, Encoder],
    asks: tuple[Asks, Asks],
    counts: np.ndarray,
    minds: np.ndarray,
    words: np.ndarray,
) -> None:
    counts[:] = 0
    for index in range(len(bouts)):
        bout = bouts[index]
        roster = rosters[bout.home]
        waiting = False
        while not is_over(bout):
            frame = bout.fight.frame
            for seat in range(2):
                if not is_due(bout.seats[seat], bout.seen, bout.home ^ seat, frame):
                    continue
                legal = _wake(bout, seat, kinds[seat], roster, minds[0])
                if legal:
                    ask(
                        asks[seat], counts[seat], index, legal, minds[0], encoders[seat]
                    )
                    counts[seat] += 1
                    waiting = True
            if waiting:
                break
            if len(words):
                for seat in range(2):
                    words[index, frame, bout.home ^ seat] = word_in(
                        bout.seats[seat], frame
                    )
            _step(bout, bout.fight, roster)
            if frame >= UNSEEN_FRAMES:
                _step(bout, bout.seen, roster)


@compiler(_nrt=False)
def _answer(
    bouts: np.ndarray, seat: int, asks: Asks, logits: np.ndarray, minds: np.ndarray
) -> None:
    for row in range(len(asks.bouts)):
        bout = bouts[asks.bouts[row]]
        act(
            bout.seats[seat],
            sample_choice(
                logits[row], asks.legal[row], _draw(bout, seat), minds[0].weights
            ),
        )
        bout.choices_left -= seat == HOME


@compiler(_nrt=False)
def take_choices(bouts: np.ndarray, choices: np.ndarray) -> None:
    """Answer for the home seat of every bout, each of which must be waiting for that."""
    for index in range(len(bouts)):
        act(bouts[index].seats[HOME], choices[index])
        bouts[index].choices_left -= 1


_NO_WORDS = np.empty((0, 0, 2), np.uint8)


class Arena:
    """Working space for up to `capacity` bouts between two players.

    One thread uses it at a time.
    """

    def __init__(
        self, rosters: np.ndarray, players: Sequence[Player], capacity: int
    ) -> None:
        self.rosters = rosters
        self.players = players
        layouts = [
            _BLIND if isinstance(player, BuiltIn) else player.layout
            for player in players
        ]
        self._kinds = tuple(
            int(player) if isinstance(player, BuiltIn) else _NETWORK
            for player in players
        )
        self._encoders = tuple(layout.encoder for layout in layouts)
        self._asks = tuple(Asks.empty(capacity, layout) for layout in layouts)
        self._counts = np.zeros(2, np.int64)
        self._minds = np.zeros(1, MIND)

    def advance(self, bouts: np.ndarray, words: np.ndarray = _NO_WORDS) -> list[Asks]:
        """Run each bout to its next decision or its end.

        What is returned, per seat, holds until the next call.
        """
        run: Any = _advance
        run(
            bouts,
            self.rosters,
            self._kinds,
            self._encoders,
            self._asks,
            self._counts,
            self._minds,
            words,
        )
        return [
            asks.first(count)
            for asks, count in zip(self._asks, self._counts.tolist(), strict=True)
        ]

    def answer(self, bouts: np.ndarray, seat: int, asks: Asks) -> None:
        player = self.players[seat]
        if len(asks.bouts) and not isinstance(player, BuiltIn):
            _answer(
                bouts, seat, asks, player.logits(asks.slots, asks.values), self._minds
            )

    def run(
        self,
        bouts: np.ndarray,
        watch: Callable[[Asks], None] | None = None,
        words: np.ndarray = _NO_WORDS,
    ) -> None:
        """Play the bouts to their ends.

        `watch` sees the home seat's decisions before they are made. `words`, of shape
        (bouts, frames, 2), receives P1's and P2's key words.
        """
        while True:
            home, away = self.advance(bouts, words)
            if not len(home.bouts) and not len(away.bouts):
                return
            if watch is not None:
                watch(home)
            self.answer(bouts, HOME, home)
            self.answer(bouts, AWAY, away)
