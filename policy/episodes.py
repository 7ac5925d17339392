"""Episodes of simulated play: where the table's states and the value network's targets
come from.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from catneuro_base.jit import compiler, int64
from fightingice_bridge.arena import HOME, Asks, copy_bout, new_bouts
from fightingice_bridge.game.rules import step
from fightingice_bridge.game.state import MAX_ENERGY
from fightingice_bridge.measures import measure
from fightingice_bridge.observation import Encoder, Layout, encode
from fightingice_bridge.seat import MIND
from policy.networks import Trainable

EPISODE_FRAMES = 1800
DISCOUNT = 0.997  # a frame
VALUE_UNIT_HP = 30.0

_CHARGED_SHARE = 0.3
_VALUE_EVERY_FRAMES = 12
_LAMBDA = 0.85


class Samples(NamedTuple):
    slots: np.ndarray
    values: np.ndarray
    targets: np.ndarray


def new_episodes(
    rosters: np.ndarray,
    count: int,
    rng: np.random.Generator,
    recorded: Sequence[np.ndarray] = (),
) -> np.ndarray:
    """Bouts on both sides, without knock-outs.

    Some begin with energy, so that costly moves are met early.

    Given FIGHT records with our player as P1, and as P2, half of that side's bouts
    begin from one of them.
    """
    bouts = new_bouts(
        rosters, np.arange(count) % 2, rng.integers(2**63, size=count), hp=0
    )
    bouts["end_frame"] = EPISODE_FRAMES
    energy = rng.integers(MAX_ENERGY + 1, size=(count, 2)) * (
        rng.random((count, 1)) < _CHARGED_SHARE
    )
    bouts["fight"]["players"]["energy"] = energy
    for home, fights in enumerate(recorded):
        if len(fights):
            starts = rng.choice(fights, len(bouts[home::4]))
            starts["players"]["last_hit_frame"] -= starts["frame"][:, None]
            starts["frame"] = 0
            bouts["fight"][home::4] = starts
    bouts["seen"] = bouts["fight"]
    return bouts


def room_for(episodes: int, share: float) -> int:
    """Rows enough for a share of some episodes' decisions.

    Most players make one in 15 frames, and few one in 4.
    """
    return round(episodes * share * EPISODE_FRAMES / 4)


@compiler(_nrt=False)
def _keep(
    bouts: np.ndarray,
    asks: Asks,
    chosen: np.ndarray,
    kept: Asks,
    states: np.ndarray,
    count: int,
) -> int:
    for row in range(len(asks.bouts)):
        if count < len(kept.bouts) and chosen[row]:
            kept.bouts[count] = asks.bouts[row]
            for choice in range(asks.legal.shape[1]):
                kept.legal[count, choice] = asks.legal[row, choice]
            for entry in range(asks.slots.shape[1]):
                kept.slots[count, entry] = asks.slots[row, entry]
                kept.values[count, entry] = asks.values[row, entry]
            if len(states):
                copy_bout(bouts[asks.bouts[row]], states[count])
            count += 1
    return count


class DecisionSampler:
    """Watches an arena, and keeps a share of the home seat's decisions, with the state
    of the bout if given room.
    """

    def __init__(
        self,
        bouts: np.ndarray,
        room: Asks,
        states: np.ndarray,
        share: float,
        rng: np.random.Generator,
    ) -> None:
        self._bouts = bouts
        self._room = room
        self._states = states
        self._share = share
        self._rng = rng
        self._count = 0

    def __call__(self, asks: Asks) -> None:
        chosen = self._rng.random(len(asks.bouts)) < self._share
        self._count = _keep(
            self._bouts, asks, chosen, self._room, self._states, self._count
        )

    @property
    def kept(self) -> Asks:
        return self._room.first(self._count)


@compiler(_nrt=False)
def _view(
    bout: Any,
    rosters: np.ndarray,
    kind: int,
    mind: Any,
    encoder: Encoder,
    slots: np.ndarray,
    values: np.ndarray,
) -> int:
    me = bout.home ^ HOME
    measure(bout.fight, rosters[bout.home], me, mind.measures)
    mind.measures.named.opponent_kind = kind
    encode(mind.measures.numbered, encoder, slots, values)
    return bout.fight.players[me].hp - bout.fight.players[1 - me].hp


@compiler(_nrt=False)
def _view_all(
    bouts: np.ndarray,
    rosters: np.ndarray,
    kind: int,
    minds: np.ndarray,
    encoder: Encoder,
    views: Samples,
) -> None:
    for row in range(len(bouts)):
        views.targets[row, 0] = _view(
            bouts[row],
            rosters,
            kind,
            minds[0],
            encoder,
            views.slots[row],
            views.values[row],
        )


@compiler(_nrt=False)
def _view_replays(
    bouts: np.ndarray,
    words: np.ndarray,
    rosters: np.ndarray,
    kind: int,
    minds: np.ndarray,
    encoder: Encoder,
    views: Samples,
) -> None:
    row = 0
    for index in range(len(bouts)):
        bout = bouts[index]
        for frame in range(words.shape[1]):
            step(
                bout.fight,
                rosters[bout.home],
                int64(words[index, frame, 0]),
                int64(words[index, frame, 1]),
            )
            if (frame + 1) % _VALUE_EVERY_FRAMES == 0:
                views.targets[row, 0] = _view(
                    bout,
                    rosters,
                    kind,
                    minds[0],
                    encoder,
                    views.slots[row],
                    views.values[row],
                )
                row += 1


def _room(rows: int, layout: Layout) -> Samples:
    shape = rows, layout.entries
    return Samples(
        np.empty(shape, np.int16),
        np.empty(shape, np.float32),
        np.empty((rows, 1), np.float32),
    )


def worth_of(
    bouts: np.ndarray, rosters: np.ndarray, kind: int, value: Trainable
) -> np.ndarray:
    """The HP difference that the home seat can still expect to gain, discounted,
    judging by the true state.
    """
    views = _room(len(bouts), value.layout)
    _view_all(bouts, rosters, kind, np.zeros(1, MIND), value.layout.encoder, views)
    return VALUE_UNIT_HP * value.logits(views.slots, views.values)[:, 0]


def value_samples(
    starts: np.ndarray,
    words: np.ndarray,
    rosters: np.ndarray,
    kind: int,
    value: Trainable,
) -> Samples:
    """Replay episodes from their keys, and give true states their lambda-returns.

    `starts` is used up.
    """
    shape = len(starts), words.shape[1] // _VALUE_EVERY_FRAMES
    views = _room(shape[0] * shape[1], value.layout)
    _view_replays(
        starts, words, rosters, kind, np.zeros(1, MIND), value.layout.encoder, views
    )
    gains = np.diff(views.targets.reshape(shape), axis=1) / VALUE_UNIT_HP
    guesses = value.logits(views.slots, views.values).reshape(shape)
    discount = DISCOUNT**_VALUE_EVERY_FRAMES
    surprises = gains + discount * guesses[:, 1:] - guesses[:, :-1]
    lag = np.arange(shape[1] - 1)[:, None] - np.arange(shape[1])
    fading = np.where(lag >= 0, (discount * _LAMBDA) ** np.abs(lag), 0).astype(
        np.float32
    )
    return views._replace(
        targets=(guesses + np.einsum("es,st->et", surprises, fading)).reshape(-1, 1)
    )
