"""Learning from nothing, against a league of the random player, the current opponent
and its earlier snapshots.

In a mirror match one learner is its own opponent. Two different characters are learned
together, one against the other.
"""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np

from fightingice_bridge import layouts
from fightingice_bridge.arena import BuiltIn, Player, rosters_of
from fightingice_bridge.choices import CHOICE_COUNT
from fightingice_bridge.game.characters import Character, Rules
from fightingice_bridge.model import Matchup
from policy.learner import Hyperparameters, Kind, Learner, Opponent
from policy.networks import NewNetwork, Trainable, Weights, add_prefix, strip_prefix
from policy.selection import new_selection
from policy.settings import LearnSettings

_LANES = (Kind.RANDOM, *[Kind.CURRENT] * 4, *[Kind.EARLIER] * 3)
_CYCLES_PER_ITERATION = 3
_MAX_SNAPSHOTS = 40


def matchup_of(
    character: Character, opponent: Character, rules: Rules, settings: LearnSettings
) -> Matchup:
    layout = (
        layouts.thesis()
        if settings.observation == "thesis"
        else layouts.standard(character, opponent)
    )
    return Matchup(character, opponent, rules, layout)


def new_learner(
    matchup: Matchup,
    settings: LearnSettings,
    new_network: NewNetwork,
    rng: np.random.Generator,
) -> Learner:
    policy_seed, value_seed, selection_seed = rng.integers(2**32, size=3).tolist()
    true_state = layouts.true_state(matchup.character, matchup.opponent, len(Kind))
    return Learner(
        rosters_of(matchup.character, matchup.opponent, matchup.rules),
        settings,
        new_network(
            matchup.layout, settings.teacher, CHOICE_COUNT, "centred", policy_seed
        ),
        new_network(true_state, settings.value, 1, "squared", value_seed)
        if settings.value
        else None,
        new_selection(settings, selection_seed),
    )


class League:
    """Learns in iterations.

    Between two of them, `state` holds all that is needed to go on as if unbroken.

    `fixed` opponents, if there are any, take half of the lanes.
    """

    def __init__(
        self,
        matchup: Matchup,
        settings: LearnSettings,
        new_network: NewNetwork,
        seed: int,
        fixed: Sequence[Opponent] = (),
    ) -> None:
        self.matchups = [matchup]
        if matchup.opponent != matchup.character:
            self.matchups.append(
                matchup_of(matchup.opponent, matchup.character, matchup.rules, settings)
            )
        self.settings = settings
        self.fixed = fixed
        self._seed = seed
        rng = np.random.default_rng(seed)
        self.learners = [
            new_learner(each, settings, new_network, rng) for each in self.matchups
        ]
        self.snapshots: list[list[Trainable]] = [
            [learner.policy.copy()] for learner in self.learners
        ]
        self.iterations = self.rows = 0

    def rng(self) -> np.random.Generator:
        """The random numbers of the coming iteration."""
        return np.random.default_rng([self._seed, 1 + self.iterations])

    def opponents(self, side: int, rng: np.random.Generator) -> list[Opponent]:
        """One for each lane of the learner on that side."""
        current = self.learners[-1 - side].policy
        earlier = self.snapshots[-1 - side]
        drawn: dict[Kind, Player] = {Kind.RANDOM: BuiltIn.RANDOM, Kind.CURRENT: current}
        lanes = [
            Opponent(drawn.get(kind) or earlier[rng.integers(len(earlier))], kind)
            for kind in _LANES
        ]
        if self.fixed and side == 0:
            lanes[1::2] = (
                self.fixed[index]
                for index in rng.integers(len(self.fixed), size=len(lanes) // 2)
            )
        return lanes

    def run_iteration(self, progress: float, pool: Executor) -> None:
        """Learn for a second or so, at a point of the schedule from 0 to 1, and take a
        snapshot.
        """
        rng = self.rng()
        hyperparameters = Hyperparameters.at(progress, self.settings)
        for _ in range(_CYCLES_PER_ITERATION):
            for side, learner in enumerate(self.learners):
                self.rows += learner.cycle(
                    self.opponents(side, rng), hyperparameters, rng, pool
                )
        self.iterations += 1
        for learner, snapshots in zip(self.learners, self.snapshots, strict=True):
            # optimisers start afresh, as they would after a resume
            learner.restore(learner.state())
            snapshots.append(learner.policy.copy())
            if len(snapshots) > _MAX_SNAPSHOTS:
                del snapshots[rng.integers(_MAX_SNAPSHOTS)]

    def state(self) -> Weights:
        state = {
            "counts": np.array([self.iterations, self.rows, len(self.snapshots[0])])
        }
        for side, learner in enumerate(self.learners):
            state |= add_prefix(f"trainee{side}", learner.state())
            for age, snapshot in enumerate(self.snapshots[side]):
                state |= add_prefix(f"snapshot{side}.{age}", snapshot.weights())
        return state

    def restore(self, state: Weights) -> None:
        self.iterations, self.rows, count = state["counts"].tolist()
        for side, learner in enumerate(self.learners):
            learner.restore(strip_prefix(f"trainee{side}", state))
            self.snapshots[side] = [
                learner.policy.copy(strip_prefix(f"snapshot{side}.{age}", state))
                for age in range(count)
            ]
