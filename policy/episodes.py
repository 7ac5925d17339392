"""Rounds of simulated play, which supply the learner's states."""

from collections.abc import Sequence

import numpy as np

from catneuro_base.jit import compiler
from fightingice_bridge.arena import Decisions, copy_bout, new_bouts
from fightingice_bridge.game.state import COMPETITION_HP, MAX_ENERGY, ROUND_FRAMES

STRETCH_FRAMES = 480  # how far a round is played on in one cycle of learning

_MIDWAY_SHARE = 0.3
_LEAST_STARTING_HP = 60


def new_episodes(
    rosters: np.ndarray,
    count: int,
    rng: np.random.Generator,
    recorded: Sequence[np.ndarray] = (),
) -> np.ndarray:
    """Make bouts on alternating sides. Each one's seed, modulo `count`, is its index.

    Some begin with energy and with less HP, as if midway through a round. `recorded`
    may hold two arrays of FIGHT records, with our player as P1 and as P2. Half of that
    side's bouts then begin from one of those states.
    """
    places = np.arange(count)
    seeds = rng.integers(2**63 // count, size=count) * count + places
    bouts = new_bouts(rosters, places % 2, seeds, COMPETITION_HP)
    is_midway = rng.random((count, 1)) < _MIDWAY_SHARE
    energy = rng.integers(MAX_ENERGY + 1, size=(count, 2))
    bouts["fight"]["players"]["energy"] = np.where(is_midway, energy, 0)
    for home, fights in enumerate(recorded):
        if len(fights):
            starts = rng.choice(fights, len(bouts[home::4]))
            starts["players"]["last_hit_frame"] -= starts["frame"][:, None]
            starts["frame"] = 0
            bouts["fight"][home::4] = starts
    hp = rng.integers(_LEAST_STARTING_HP, COMPETITION_HP + 1, size=(count, 2))
    bouts["fight"]["players"]["hp"] = np.where(is_midway, hp, COMPETITION_HP)
    bouts["seen"] = bouts["fight"]
    return bouts


def have_ended(bouts: np.ndarray) -> np.ndarray:
    """Say of each bout whether its round is over, by a knock-out or by the clock."""
    fights = bouts["fight"]
    knocked_out = fights["players"]["hp"].min(1) <= 0
    return knocked_out | (fights["frame"] >= ROUND_FRAMES)


def decision_capacity(frames: int, share: float) -> int:
    """Return enough rows to hold a share of the decisions in so many frames.

    Most players decide once in 15 frames, and few as often as once in 4.
    """
    return round(frames * share / 4)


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
