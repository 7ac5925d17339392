"""Learns a policy from nothing, by self-play against a league.

The league is the random player, the current opponent and its earlier snapshots. In a
mirror match one learner is its own opponent. Two different characters are learned
together, one against the other.
"""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np

from fightingice_bridge import layouts
from fightingice_bridge.arena import BuiltIn, Player, rosters_of
from fightingice_bridge.choices import CHOICE_COUNT
from fightingice_bridge.game.characters import Character, Rules
from fightingice_bridge.model import Matchup, Model
from fightingice_bridge.opponents import simulated_opponent
from policy.learner import Hyperparameters, Learner, Opponent, OpponentKind
from policy.networks import NewNetwork, Trainable, Weights, add_prefix, strip_prefix
from policy.selection import new_selection
from policy.settings import LearnSettings

# The kind of opponent that each of the eight actors plays against.
_ACTORS = (
    OpponentKind.RANDOM,
    *[OpponentKind.CURRENT] * 4,
    *[OpponentKind.EARLIER] * 3,
)
_CYCLES_PER_ITERATION = 3
_MAX_SNAPSHOTS = 40


def matchup_of(
    character: Character, opponent: Character, rules: Rules, settings: LearnSettings
) -> Matchup:
    """Pair two characters, with the observation that the settings ask for."""
    if settings.observation == "thesis":
        layout = layouts.thesis()
    else:
        layout = layouts.standard(character, opponent)
    return Matchup(character, opponent, rules, layout)


def sparring_partners(matchup: Matchup, settings: LearnSettings) -> list[Opponent]:
    """Load the opponents that the settings name. They play the opposing character."""
    players = [simulated_opponent(name) for name in settings.opponents]
    for player in players:
        if isinstance(player, Model):
            player.matchup.require_character(matchup.opponent.name)
    return [Opponent(player, OpponentKind.FIXED) for player in players]


def new_learner(
    matchup: Matchup,
    settings: LearnSettings,
    new_network: NewNetwork,
    rng: np.random.Generator,
) -> Learner:
    """Make a learner with untrained networks."""
    policy_seed, value_seed, selection_seed = rng.integers(2**32, size=3).tolist()
    policy = new_network(
        matchup.layout, settings.teacher, CHOICE_COUNT, "centred", policy_seed
    )
    value = None
    if settings.value:
        kinds = len(OpponentKind)
        layout = layouts.true_state(matchup.character, matchup.opponent, kinds)
        value = new_network(layout, settings.value, 1, "squared", value_seed)
    rosters = rosters_of(matchup.character, matchup.opponent, matchup.rules)
    selection = new_selection(settings, selection_seed)
    return Learner(rosters, settings, policy, value, selection)


class League:
    """The learners of a matchup, and the snapshots that they play against.

    Between two iterations, `state` holds all that a resume needs to go on exactly.

    Args:
        matchup: The characters, rules and observation of our side.
        settings: How to learn.
        new_network: Builds the policy and value networks.
        seed: For all the random numbers.
        fixed: Opponents that do not learn, besides those that the settings name. If
            there are any, half of our side's actors play against them.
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
        self.fixed = [*fixed, *sparring_partners(matchup, settings)]
        self._seed = seed
        rng = np.random.default_rng(seed)
        self.learners = [
            new_learner(each, settings, new_network, rng) for each in self.matchups
        ]
        self.snapshots: list[list[Trainable]] = [
            [learner.policy.copy()] for learner in self.learners
        ]
        self.iterations = 0
        self.rows = 0

    def rng(self) -> np.random.Generator:
        """The random numbers of the coming iteration."""
        return np.random.default_rng([self._seed, 1 + self.iterations])

    def opponents(self, side: int, rng: np.random.Generator) -> list[Opponent]:
        """Draw one opponent for each actor of a learner: 0 is ours, 1 the other."""
        current = self.learners[-1 - side].policy
        earlier = self.snapshots[-1 - side]
        opponents = []
        for kind in _ACTORS:
            player: Player
            if kind == OpponentKind.RANDOM:
                player = BuiltIn.RANDOM
            elif kind == OpponentKind.CURRENT:
                player = current
            else:
                player = earlier[rng.integers(len(earlier))]
            opponents.append(Opponent(player, kind))
        if self.fixed and side == 0:
            drawn = rng.integers(len(self.fixed), size=len(opponents) // 2)
            opponents[1::2] = [self.fixed[index] for index in drawn]
        return opponents

    def run_iteration(self, progress: float, pool: Executor) -> None:
        """Learn for about a second, and take a snapshot of each learner.

        `progress` is the point of the schedule, from 0 to 1.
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
