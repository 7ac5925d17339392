"""Learns a policy from nothing, by self-play against a league.

In a mirror match one learner is its own opponent. Any other opposing character has a
learner of its own, which is learned together with ours.
"""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np

from fightingice_bridge.arena import BuiltIn, Player
from fightingice_bridge.model import Matchup
from policy.curriculum import STAGES, WHOLE_LEAGUE, Stage, hyperparameters_at, stage_at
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
from policy.opponents import Opponent, OpponentKind, Sharpened, Styled
from policy.rule_search import RulePlayers
from policy.settings import LearnSettings

_CYCLES_PER_ITERATION = 3
_MAX_SNAPSHOTS = 40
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
        snapshots: Each learner's earlier policies in self-play, oldest first.
        attackers: Each learner's policies at the ends of the frozen stages. They win
            more than the others do, and are easier to exploit.

    Example:
        >>> league = League(matchup, LearnSettings(), NetworkPlayer.untrained, seed=0)
        >>> league.run_iteration(0.0, pool)
        >>> league.settled().logits(slots, values)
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
        self.attackers: list[list[Trainable]] = [[] for _ in self.learners]
        self._stage_index = 0
        self._rule_players = [
            [RulePlayers(settings.episodes, rng) for _ in each.opponents]
            for each in matchups
        ]
        self._exploiters = Exploiters(matchup, settings, new_network, seed)
        self.iterations = 0
        self.rows = 0

    @property
    def stage(self) -> Stage:
        """The stage of the latest iteration."""
        return STAGES[self._stage_index]

    def settled(self, side: int = _OURS) -> Trainable:
        """A learner's policy, as its latest self-play left it."""
        return self.snapshots[side][-1]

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
        """Draw players of an opposing character, one for each of a learner's actors.

        If the tables of rules have a second place, it goes to the stallers.
        """
        other = self.side_against(side, character)
        current = self.settled(other)
        if not self.stage.is_frozen:
            current = self.learners[other].policy.copy()
        rule_searches = iter(self._rule_players[side][character].searches)
        opponents = []
        for kind in kinds:
            player: Player
            if kind == OpponentKind.EXPLOITER and side == _OURS:
                opponents.append(self._exploiters.opponent(rng))
                continue
            if kind == OpponentKind.RANDOM:
                player = BuiltIn.RANDOM
            elif kind == OpponentKind.RULES:
                player = next(rule_searches)
            elif kind == OpponentKind.CURRENT:
                player = current
            elif kind == OpponentKind.STYLED:
                player = Styled(current, rng)
            else:
                player = self._earlier(other, rng)
            opponents.append(Opponent(player, kind, character=character))
        if self.fixed and side == _OURS:
            drawn = rng.integers(len(self.fixed), size=len(opponents) // 2)
            opponents[1::2] = [self.fixed[index] for index in drawn]
        return opponents

    def _earlier(self, side: int, rng: np.random.Generator) -> Player:
        attackers = self.attackers[side]
        if attackers and rng.random() < self.stage.attacker_share:
            attacker = attackers[rng.integers(len(attackers))]
            return Sharpened(attacker) if rng.random() < 0.5 else attacker
        snapshots = self.snapshots[side]
        return snapshots[rng.integers(len(snapshots))]

    def run_iteration(self, progress: float, pool: Executor) -> None:
        """Learn for a few cycles, and in self-play take a snapshot of each learner.

        `progress` is the point of the schedule, from 0 to 1.
        """
        rng = self.rng()
        if stage_at(progress) != self._stage_index:
            self._begin(stage_at(progress))
        hyperparameters = hyperparameters_at(progress, self.settings)
        first = self.iterations * _CYCLES_PER_ITERATION
        for turn in range(first, first + _CYCLES_PER_ITERATION):
            self._cycle(turn % len(self.matchup.opponents), hyperparameters, rng, pool)
        self.iterations += 1
        self._exploiters.restart_optimisers()
        for learner in self.learners:
            learner.restart_optimisers()
        if not self.stage.is_frozen:
            self._take_snapshots(rng)

    def _begin(self, stage_index: int) -> None:
        for learner, attackers in zip(self.learners, self.attackers, strict=True):
            if self.stage.is_frozen:
                attackers.append(learner.averaged())
            learner.restart_average()
        self._stage_index = stage_index

    def _cycle(
        self,
        character: int,
        hyperparameters: Hyperparameters,
        rng: np.random.Generator,
        pool: Executor,
    ) -> None:
        """Our learner meets one opposing character, whose learner then meets ours."""
        exploiting = None
        if self.stage.trains_exploiters:
            # As a single task, it fills the time in which the others wait.
            target = self.learners[_OURS].averaged()
            exploiting = pool.submit(self._exploiters.cycle, target, *rng.spawn(1))
        other = self.side_against(_OURS, character)
        meetings = [(_OURS, character)]
        if other != _OURS:
            meetings.append((other, 0))
        for side, against in meetings:
            opponents = self.opponents(side, against, rng, self.stage.opponents)
            learner = self.learners[side]
            self.rows += learner.cycle(opponents, hyperparameters, rng, pool)
        if exploiting:
            self.rows += exploiting.result()

    def _take_snapshots(self, rng: np.random.Generator) -> None:
        for learner, snapshots in zip(self.learners, self.snapshots, strict=True):
            snapshots.append(learner.averaged())
            while len(snapshots) > _MAX_SNAPSHOTS:
                del snapshots[rng.integers(len(snapshots) - 1)]

    def state(self) -> Weights:
        state = {
            "counts": np.array([self.iterations, self.rows, len(self.snapshots[0])])
        }
        state["stage"] = np.array([self._stage_index, len(self.attackers[0])])
        state |= add_prefix("exploiter", self._exploiters.state())
        for side, learner in enumerate(self.learners):
            state |= add_prefix(f"trainee{side}", learner.state())
            for age, snapshot in enumerate(self.snapshots[side]):
                state |= add_prefix(f"snapshot{side}.{age}", snapshot.weights())
            for age, attacker in enumerate(self.attackers[side]):
                state |= add_prefix(f"attacker{side}.{age}", attacker.weights())
            for character, players in enumerate(self._rule_players[side]):
                state |= add_prefix(f"rules{side}.{character}", players.state())
        return state

    def restore(self, state: Weights) -> None:
        self.iterations, self.rows, count = state["counts"].tolist()
        # A release before 0.5.0 saved neither.
        self._stage_index, attackers = map(int, state.get("stage", (0, 0)))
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
            self.attackers[side] = [
                policy.copy(strip_prefix(f"attacker{side}.{age}", state))
                for age in range(attackers)
            ]
            for character, players in enumerate(self._rule_players[side]):
                players.restore(strip_prefix(f"rules{side}.{character}", state))
