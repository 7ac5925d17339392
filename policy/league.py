"""Learns a policy from nothing, by self-play against a league.

In a mirror match one learner is its own opponent. Any other opposing character has a
learner of its own, which is learned together with ours.
"""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np

from fightingice_bridge.arena import BuiltIn, Player
from fightingice_bridge.model import Matchup
from policy.curriculum import (
    BOLD,
    CAREFUL,
    OPENING,
    STAGES,
    TACTICS,
    WHOLE_LEAGUE,
    Stage,
    hyperparameters_at,
    stage_at,
)
from policy.exploiters import Exploiters
from policy.learner import Hyperparameters, new_learner
from policy.matchups import opposing_matchup, sparring_partners
from policy.networks import (
    NewNetwork,
    Trainable,
    Weights,
    add_prefix,
    strip_prefix,
    widened,
)
from policy.opponents import Opponent, OpponentKind, Styled
from policy.rule_search import RuleSearch
from policy.settings import LearnSettings
from policy.teacher import Teacher, sees_the_lead

_CYCLES_PER_ITERATION = 3
_MAX_SNAPSHOTS = 40
# So many snapshots are of the policy at the end of the TACTICS stage. It attacks in
# ways that the others do not, and the bold policy must meet those often.
_TACTICIAN_SNAPSHOTS = 12
_OURS = 0


class League:
    """The learners of a matchup, and the players that they meet.

    Between two iterations, `state` holds all that a resume needs to go on exactly.

    Args:
        matchup: The characters, rules and observation of our side.
        settings: How to learn.
        new_network: Builds the policy and value networks.
        seed: For all the random numbers.
        fixed: Opponents that do not learn, besides those that the settings name. If
            there are any, half of our side's actors play against them.

    Attributes:
        learners: Ours, and then one for each opposing character but our own.
        snapshots: Each learner's earlier policies, oldest first.
        stage: The stage of the latest iteration. In the last, only our learner goes on.

    Example:
        >>> league = League(matchup, LearnSettings(), NetworkPlayer.untrained, seed=0)
        >>> league.run_iteration(0.0, pool)
        >>> league.teacher.probabilities(slots, values, legal)
    """

    def __init__(
        self,
        matchup: Matchup,
        settings: LearnSettings,
        new_network: NewNetwork,
        seed: int,
        fixed: Sequence[Opponent] = (),
    ) -> None:
        self.matchup = matchup
        self.settings = settings
        self.fixed = [*fixed, *sparring_partners(matchup, settings)]
        self._seed = seed
        rng = np.random.default_rng(seed)
        matchups = [matchup] + [
            opposing_matchup(matchup, opponent, settings)
            for opponent in matchup.opponents
            if opponent != matchup.character
        ]
        self.learners = [
            new_learner(each, settings, new_network, rng) for each in matchups
        ]
        self.snapshots: list[list[Trainable]] = [
            [learner.averaged()] for learner in self.learners
        ]
        self.stage = OPENING
        self._rule_searches = [
            [RuleSearch(settings.episodes, rng) for _ in each.opponents]
            for each in matchups
        ]
        self._exploiters = Exploiters(matchup, settings, new_network, seed)
        self.iterations = 0
        self.rows = 0

    def settled(self, side: int = _OURS) -> Trainable:
        """A learner's careful policy, which is the result of its self-play so far."""
        return self.snapshots[side][-1]

    @property
    def bold(self) -> Trainable | None:
        """Our policy in the last stage, once that has begun."""
        return self.learners[_OURS].averaged() if self.stage == BOLD else None

    @property
    def teacher(self) -> Teacher:
        """Our side's policy, as students copy it."""
        return Teacher(self.settled(), self.bold)

    def rng(self) -> np.random.Generator:
        """The random numbers of the coming iteration."""
        return np.random.default_rng([self._seed, 1 + self.iterations])

    def side_against(self, side: int, character: int) -> int:
        """Return the learner that plays one of a learner's opposing characters."""
        opponent = self.learners[side].matchup.opponents[character]
        return [each.matchup.character for each in self.learners].index(opponent)

    def opponents(
        self,
        side: int,
        character: int,
        rng: np.random.Generator,
        kinds: Sequence[OpponentKind] = WHOLE_LEAGUE,
    ) -> list[Opponent]:
        """Draw players of an opposing character, one for each of a learner's actors."""
        other = self.side_against(side, character)
        current = self.settled(other)
        if not self.stage.is_frozen:
            current = self.learners[other].policy.copy()
        earlier = self.snapshots[other]
        opponents = []
        for kind in kinds:
            player: Player
            if kind == OpponentKind.EXPLOITER and side == _OURS:
                opponents.append(self._exploiters.opponent(rng))
                continue
            if kind == OpponentKind.RANDOM:
                player = BuiltIn.RANDOM
            elif kind == OpponentKind.RULES:
                player = self._rule_searches[side][character]
            elif kind == OpponentKind.CURRENT:
                player = current
            elif kind == OpponentKind.STYLED:
                player = Styled(current, rng)
            else:
                player = earlier[rng.integers(len(earlier))]
            opponents.append(Opponent(player, kind, character=character))
        if self.fixed and side == _OURS:
            drawn = rng.integers(len(self.fixed), size=len(opponents) // 2)
            opponents[1::2] = [self.fixed[index] for index in drawn]
        return opponents

    def run_iteration(self, progress: float, pool: Executor) -> None:
        """Learn for a few cycles, and in self-play take a snapshot of each learner.

        `progress` is the point of the schedule, from 0 to 1.
        """
        rng = self.rng()
        if not sees_the_lead(self.matchup.layout):
            progress *= BOLD.start  # it could not tell when to be bold
        if stage_at(progress).start > self.stage.start:
            self._begin(stage_at(progress), rng)
        hyperparameters = hyperparameters_at(self.stage, progress, self.settings)
        first = self.iterations * _CYCLES_PER_ITERATION
        for turn in range(first, first + _CYCLES_PER_ITERATION):
            self._cycle(turn % len(self.matchup.opponents), hyperparameters, rng, pool)
        self.iterations += 1
        self._exploiters.restart_optimisers()
        for learner in self.learners:
            learner.restart_optimisers()
        if not self.stage.is_frozen:
            self._take_snapshots(1, rng)

    def _begin(self, stage: Stage, rng: np.random.Generator) -> None:
        if self.stage == TACTICS:
            self._take_snapshots(_TACTICIAN_SNAPSHOTS, rng)
        self.stage = stage
        for learner in self.learners:
            learner.restart_average()

    def _cycle(
        self,
        character: int,
        hyperparameters: Hyperparameters,
        rng: np.random.Generator,
        pool: Executor,
    ) -> None:
        """Our learner meets one opposing character, whose learner then meets ours."""
        exploiting = None
        if self.stage == CAREFUL:
            # As a single task, it fills the time in which the others wait.
            target = self.learners[_OURS].averaged()
            exploiting = pool.submit(self._exploiters.cycle, target, *rng.spawn(1))
        other = self.side_against(_OURS, character)
        meetings = [(_OURS, character)]
        if other != _OURS and self.stage != BOLD:
            meetings.append((other, 0))
        for side, against in meetings:
            opponents = self.opponents(side, against, rng, self.stage.opponents)
            learner = self.learners[side]
            self.rows += learner.cycle(opponents, hyperparameters, rng, pool)
        if exploiting:
            self.rows += exploiting.result()

    def _take_snapshots(self, copies: int, rng: np.random.Generator) -> None:
        for learner, snapshots in zip(self.learners, self.snapshots, strict=True):
            snapshots += [learner.averaged()] * copies
            while len(snapshots) > _MAX_SNAPSHOTS:
                del snapshots[rng.integers(len(snapshots) - 1)]

    def state(self) -> Weights:
        state = {
            "counts": np.array([self.iterations, self.rows, len(self.snapshots[0])])
        }
        state["stage"] = np.array([STAGES.index(self.stage)])
        state |= add_prefix("exploiter", self._exploiters.state())
        for side, learner in enumerate(self.learners):
            state |= add_prefix(f"trainee{side}", learner.state())
            for age, snapshot in enumerate(self.snapshots[side]):
                state |= add_prefix(f"snapshot{side}.{age}", snapshot.weights())
            for character, search in enumerate(self._rule_searches[side]):
                state |= add_prefix(f"rules{side}.{character}", search.state())
        return state

    def restore(self, state: Weights) -> None:
        self.iterations, self.rows, count = state["counts"].tolist()
        self.stage = STAGES[state.get("stage", [0])[0]]
        if state.get("is_frozen", [False])[0]:  # as release 0.4.0 saved the last stage
            self.stage = BOLD
        self._exploiters.restore(strip_prefix("exploiter", state))
        for side, learner in enumerate(self.learners):
            learner.restore(strip_prefix(f"trainee{side}", state))
            saved = [
                strip_prefix(f"snapshot{side}.{age}", state) for age in range(count)
            ]
            policy = learner.policy
            self.snapshots[side] = [
                policy.copy(widened(each, policy)) for each in saved
            ]
            for character, search in enumerate(self._rule_searches[side]):
                search.restore(strip_prefix(f"rules{side}.{character}", state))
