"""What a state is worth: the reward, and the value network's estimates and targets.

A state's *score* is the lead in HP, with a bonus once the round is won and a penalty
once it is lost. The reward is the change in the score.
"""

from typing import Any, NamedTuple

import numpy as np

from catneuro_base.jit import compiler, inlined
from fightingice_bridge.game.rules import step
from fightingice_bridge.game.state import ROUND_FRAMES
from fightingice_bridge.measures import measure
from fightingice_bridge.observation import Encoder, Layout, encode
from fightingice_bridge.planner import WORKSPACE
from policy.episodes import STRETCH_FRAMES
from policy.networks import Trainable

DISCOUNT = 0.997  # per frame
VALUE_UNIT_HP = 30.0  # what an output of 1 from the value network stands for
RESULT_HP = 20  # the bonus for a win, and the penalty for a loss
CLOCK_HP = 20  # what both players lose if the clock runs out

_SAMPLE_EVERY_FRAMES = 12
_SAMPLES = STRETCH_FRAMES // _SAMPLE_EVERY_FRAMES + 1  # with both ends of the stretch
_LAMBDA = 0.85


class Samples(NamedTuple):
    """Sparse observations, with a row of training targets for each."""

    slots: np.ndarray
    values: np.ndarray
    targets: np.ndarray


class _States(NamedTuple):
    """True states as the value network reads them, with their scores."""

    slots: np.ndarray
    values: np.ndarray
    scores: np.ndarray
    goes_on: np.ndarray  # whether the round is not over

    @staticmethod
    def empty(rows: int, layout: Layout) -> "_States":
        shape = rows, layout.entries
        return _States(
            np.empty(shape, np.int16),
            np.empty(shape, np.float32),
            np.empty(rows, np.float32),
            np.empty(rows, np.bool_),
        )


@inlined
def _goes_on(fight: Any) -> bool:
    least_hp = min(fight.players[0].hp, fight.players[1].hp)
    return least_hp > 0 and fight.frame < ROUND_FRAMES


@compiler(_nrt=False)
def _score(bout: Any) -> int:
    """Return the home player's score."""
    own_hp = max(bout.fight.players[bout.home].hp, 0)
    other_hp = max(bout.fight.players[1 - bout.home].hp, 0)
    score = own_hp - other_hp
    if not _goes_on(bout.fight):
        score += RESULT_HP * np.sign(score)
        if min(own_hp, other_hp) > 0:
            score -= CLOCK_HP
    return score


@compiler(_nrt=False)
def _write_scores(bouts: np.ndarray, scores: np.ndarray) -> None:
    for row in range(len(bouts)):
        scores[row] = _score(bouts[row])


def scores_of(bouts: np.ndarray) -> np.ndarray:
    """Return the home player's score in each bout."""
    scores = np.empty(len(bouts), np.float32)
    _write_scores(bouts, scores)
    return scores


@compiler(_nrt=False)
def _observe(
    bouts: np.ndarray,
    words: np.ndarray,
    samples: int,
    rosters: np.ndarray,
    kind: int,
    workspaces: np.ndarray,
    encoder: Encoder,
    states: _States,
) -> None:
    """Write `samples` states of each bout: the present one, and more by its keys."""
    measures = workspaces[0].measures
    row = 0
    for index in range(len(bouts)):
        bout = bouts[index]
        fight = bout.fight
        roster = rosters[bout.home]
        for sample in range(samples):
            for _ in range(_SAMPLE_EVERY_FRAMES if sample else 0):
                if _goes_on(fight):
                    keys = words[index, fight.frame]
                    step(fight, roster, keys[0], keys[1])
            measure(fight, roster, bout.home, measures)
            measures.named.opponent_kind = kind
            encode(measures.numbered, encoder, states.slots[row], states.values[row])
            states.scores[row] = _score(bout)
            states.goes_on[row] = _goes_on(fight)
            row += 1


_NO_WORDS = np.empty((0, 0, 2), np.uint8)


def _judged(
    bouts: np.ndarray,
    words: np.ndarray,
    rosters: np.ndarray,
    kind: int,
    value: Trainable,
) -> tuple[_States, np.ndarray]:
    """Observe the bouts, and estimate the discounted reward that is still to come.

    With `words`, each bout is replayed for a stretch, and is changed in the process.
    """
    samples = _SAMPLES if len(words) else 1
    states = _States.empty(len(bouts) * samples, value.layout)
    workspaces = np.zeros(1, WORKSPACE)
    encoder = value.layout.encoder
    _observe(bouts, words, samples, rosters, kind, workspaces, encoder, states)
    outputs = value.logits(states.slots, states.values)[:, 0]
    return states, VALUE_UNIT_HP * outputs * states.goes_on


def state_values(
    bouts: np.ndarray, rosters: np.ndarray, kind: int, value: Trainable
) -> np.ndarray:
    """Estimate the discounted reward that the home player will still get in each bout.

    The value network judges the true state, without delay.
    """
    return _judged(bouts, _NO_WORDS, rosters, kind, value)[1]


def value_samples(
    starts: np.ndarray,
    words: np.ndarray,
    rosters: np.ndarray,
    kind: int,
    value: Trainable,
) -> Samples:
    """Replay a stretch from its keys, and return true states with their TD(λ) returns.

    The bouts in `starts` are changed in the process.
    """
    states, estimates = _judged(starts, words, rosters, kind, value)
    shape = len(starts), _SAMPLES
    estimates = estimates.reshape(shape)
    rewards = np.diff(states.scores.reshape(shape), axis=1)
    discount = DISCOUNT**_SAMPLE_EVERY_FRAMES
    td_errors = rewards + discount * estimates[:, 1:] - estimates[:, :-1]
    # A state's return is its estimate plus the later TD errors, decayed by their lags.
    lag = np.arange(_SAMPLES - 1)[:, None] - np.arange(_SAMPLES)
    decay = np.where(lag >= 0, (discount * _LAMBDA) ** np.abs(lag), 0)
    returns = estimates + np.einsum("es,st->et", td_errors, decay.astype(np.float32))
    # The last state of a stretch has no return of its own, and is the next one's first.
    states.goes_on[_SAMPLES - 1 :: _SAMPLES] = False
    kept = states.goes_on
    targets = returns.reshape(-1, 1)[kept] / VALUE_UNIT_HP
    return Samples(states.slots[kept], states.values[kept], targets)
