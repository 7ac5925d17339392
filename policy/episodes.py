"""Episodes of simulated play, which supply states and the value network's targets."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from catneuro_base.jit import compiler, int64
from fightingice_bridge.arena import HOME, Decisions, copy_bout, new_bouts
from fightingice_bridge.game.rules import step
from fightingice_bridge.game.state import MAX_ENERGY
from fightingice_bridge.measures import measure
from fightingice_bridge.observation import Encoder, Layout, encode
from fightingice_bridge.planner import WORKSPACE
from policy.networks import Trainable

EPISODE_FRAMES = 1800
DISCOUNT = 0.997  # per frame
VALUE_UNIT_HP = 30.0  # what an output of 1 from the value network stands for

_CHARGED_SHARE = 0.3
_VALUE_EVERY_FRAMES = 12
_LAMBDA = 0.85


class Samples(NamedTuple):
    """Sparse observations, with a row of training targets for each."""

    slots: np.ndarray
    values: np.ndarray
    targets: np.ndarray


def new_episodes(
    rosters: np.ndarray,
    count: int,
    rng: np.random.Generator,
    recorded: Sequence[np.ndarray] = (),
) -> np.ndarray:
    """Make bouts on alternating sides, without knock-outs.

    Some begin with energy, so that costly moves are met early. `recorded` may hold two
    arrays of FIGHT records, with our player as P1 and as P2. Half of that side's bouts
    then begin from one of those states.
    """
    bouts = new_bouts(
        rosters, np.arange(count) % 2, rng.integers(2**63, size=count), hp=0
    )
    bouts["end_frame"] = EPISODE_FRAMES
    energy = rng.integers(MAX_ENERGY + 1, size=(count, 2))
    is_charged = rng.random((count, 1)) < _CHARGED_SHARE
    bouts["fight"]["players"]["energy"] = np.where(is_charged, energy, 0)
    for home, fights in enumerate(recorded):
        if len(fights):
            starts = rng.choice(fights, len(bouts[home::4]))
            starts["players"]["last_hit_frame"] -= starts["frame"][:, None]
            starts["frame"] = 0
            bouts["fight"][home::4] = starts
    bouts["seen"] = bouts["fight"]
    return bouts


def decision_capacity(episodes: int, share: float) -> int:
    """Return enough rows to hold a share of some episodes' decisions.

    Most players decide once in 15 frames, and few as often as once in 4.
    """
    return round(episodes * share * EPISODE_FRAMES / 4)


@compiler(_nrt=False)
def _keep(
    bouts: np.ndarray,
    decisions: Decisions,
    chosen: np.ndarray,
    kept: Decisions,
    states: np.ndarray,
    count: int,
) -> int:
    """Copy the chosen decisions to `kept` from row `count`; return the new count."""
    for row in range(len(decisions.bouts)):
        if count < len(kept.bouts) and chosen[row]:
            kept.bouts[count] = decisions.bouts[row]
            for choice in range(decisions.legal.shape[1]):
                kept.legal[count, choice] = decisions.legal[row, choice]
            for entry in range(decisions.slots.shape[1]):
                kept.slots[count, entry] = decisions.slots[row, entry]
                kept.values[count, entry] = decisions.values[row, entry]
            if len(states):
                copy_bout(bouts[decisions.bouts[row]], states[count])
            count += 1
    return count


class DecisionSampler:
    """Watches an arena, and keeps a random share of the home player's decisions.

    They are written to `buffer`. Unless `states` is empty, each one's bout is copied
    there.
    """

    def __init__(
        self,
        bouts: np.ndarray,
        buffer: Decisions,
        states: np.ndarray,
        share: float,
        rng: np.random.Generator,
    ) -> None:
        self._bouts = bouts
        self._buffer = buffer
        self._states = states
        self._share = share
        self._rng = rng
        self._count = 0

    def __call__(self, decisions: Decisions) -> None:
        chosen = self._rng.random(len(decisions.bouts)) < self._share
        self._count = _keep(
            self._bouts, decisions, chosen, self._buffer, self._states, self._count
        )

    @property
    def kept(self) -> Decisions:
        return self._buffer.first(self._count)


@compiler(_nrt=False)
def _observe(
    bout: Any,
    rosters: np.ndarray,
    kind: int,
    workspace: Any,
    encoder: Encoder,
    slots: np.ndarray,
    values: np.ndarray,
) -> int:
    """Encode a bout's true state for the value network, and return its HP lead."""
    me = bout.home ^ HOME
    measure(bout.fight, rosters[bout.home], me, workspace.measures)
    workspace.measures.named.opponent_kind = kind
    encode(workspace.measures.numbered, encoder, slots, values)
    return bout.fight.players[me].hp - bout.fight.players[1 - me].hp


@compiler(_nrt=False)
def _observe_all(
    bouts: np.ndarray,
    rosters: np.ndarray,
    kind: int,
    workspaces: np.ndarray,
    encoder: Encoder,
    samples: Samples,
) -> None:
    for row in range(len(bouts)):
        samples.targets[row, 0] = _observe(
            bouts[row],
            rosters,
            kind,
            workspaces[0],
            encoder,
            samples.slots[row],
            samples.values[row],
        )


@compiler(_nrt=False)
def _observe_replays(
    bouts: np.ndarray,
    words: np.ndarray,
    rosters: np.ndarray,
    kind: int,
    workspaces: np.ndarray,
    encoder: Encoder,
    samples: Samples,
) -> None:
    """Replay bouts from their keys, and sample them with the HP lead as the target."""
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
                samples.targets[row, 0] = _observe(
                    bout,
                    rosters,
                    kind,
                    workspaces[0],
                    encoder,
                    samples.slots[row],
                    samples.values[row],
                )
                row += 1


def _empty_samples(rows: int, layout: Layout) -> Samples:
    shape = rows, layout.entries
    return Samples(
        np.empty(shape, np.int16),
        np.empty(shape, np.float32),
        np.empty((rows, 1), np.float32),
    )


def state_values(
    bouts: np.ndarray, rosters: np.ndarray, kind: int, value: Trainable
) -> np.ndarray:
    """Estimate the discounted HP lead that the home player will still gain in each
    bout.

    The value network judges the true state, without delay.
    """
    samples = _empty_samples(len(bouts), value.layout)
    _observe_all(
        bouts, rosters, kind, np.zeros(1, WORKSPACE), value.layout.encoder, samples
    )
    return VALUE_UNIT_HP * value.logits(samples.slots, samples.values)[:, 0]


def value_samples(
    starts: np.ndarray,
    words: np.ndarray,
    rosters: np.ndarray,
    kind: int,
    value: Trainable,
) -> Samples:
    """Replay episodes from their keys, and return true states with their TD(λ) returns.

    The bouts in `starts` are changed in the process.
    """
    shape = len(starts), words.shape[1] // _VALUE_EVERY_FRAMES
    samples = _empty_samples(shape[0] * shape[1], value.layout)
    _observe_replays(
        starts,
        words,
        rosters,
        kind,
        np.zeros(1, WORKSPACE),
        value.layout.encoder,
        samples,
    )
    gains = np.diff(samples.targets.reshape(shape), axis=1) / VALUE_UNIT_HP
    estimates = value.logits(samples.slots, samples.values).reshape(shape)
    discount = DISCOUNT**_VALUE_EVERY_FRAMES
    td_errors = gains + discount * estimates[:, 1:] - estimates[:, :-1]
    # A state's return is its estimate plus the later TD errors, each decayed by its
    # lag.
    lag = np.arange(shape[1] - 1)[:, None] - np.arange(shape[1])
    decay = np.where(lag >= 0, (discount * _LAMBDA) ** np.abs(lag), 0)
    returns = estimates + np.einsum("es,st->et", td_errors, decay.astype(np.float32))
    return samples._replace(targets=returns.reshape(-1, 1))
