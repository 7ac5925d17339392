"""Learning from nothing, against a league of the random player, the current opponent
and its earlier snapshots.

In a mirror match one trainee is its own opponent. Two different characters are learned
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
from policy.networks import NewNetwork, Trainable, Weights, nested, part
from policy.selection import new_selection
from policy.settings import LearnSettings
from policy.trainee import Kind, Opponent, Pace, Trainee

_LANES = (Kind.RANDOM, *[Kind.CURRENT] * 4, *[Kind.EARLIER] * 3)
_CYCLES_PER_SEASON = 3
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


def new_trainee(
    matchup: Matchup,
    settings: LearnSettings,
    new_network: NewNetwork,
    rng: np.random.Generator,
) -> Trainee:
    policy_seed, value_seed, selection_seed = rng.integers(2**32, size=3).tolist()
    true_state = layouts.true_state(matchup.character, matchup.opponent, len(Kind))
    return Trainee(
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
    """Learns in seasons.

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
        self.trainees = [
            new_trainee(each, settings, new_network, rng) for each in self.matchups
        ]
        self.snapshots: list[list[Trainable]] = [
            [trainee.policy.copy()] for trainee in self.trainees
        ]
        self.seasons = self.rows = 0

    def rng(self) -> np.random.Generator:
        """The random numbers of the coming season."""
        return np.random.default_rng([self._seed, 1 + self.seasons])

    def opponents(self, side: int, rng: np.random.Generator) -> list[Opponent]:
        """One for each lane of the trainee on that side."""
        current = self.trainees[-1 - side].policy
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

    def season(self, progress: float, pool: Executor) -> None:
        """Learn for a second or so, at a point of the schedule from 0 to 1, and take a
        snapshot.
        """
        rng = self.rng()
        pace = Pace.at(progress, self.settings)
        for _ in range(_CYCLES_PER_SEASON):
            for side, trainee in enumerate(self.trainees):
                self.rows += trainee.cycle(self.opponents(side, rng), pace, rng, pool)
        self.seasons += 1
        for trainee, snapshots in zip(self.trainees, self.snapshots, strict=True):
            # optimisers start afresh, as they would after a resume
            trainee.restore(trainee.state())
            snapshots.append(trainee.policy.copy())
            if len(snapshots) > _MAX_SNAPSHOTS:
                del snapshots[rng.integers(_MAX_SNAPSHOTS)]

    def state(self) -> Weights:
        state = {"counts": np.array([self.seasons, self.rows, len(self.snapshots[0])])}
        for side, trainee in enumerate(self.trainees):
            state |= nested(f"trainee{side}", trainee.state())
            for age, snapshot in enumerate(self.snapshots[side]):
                state |= nested(f"snapshot{side}.{age}", snapshot.weights())
        return state

    def restore(self, state: Weights) -> None:
        self.seasons, self.rows, count = state["counts"].tolist()
        for side, trainee in enumerate(self.trainees):
            trainee.restore(part(f"trainee{side}", state))
            self.snapshots[side] = [
                trainee.policy.copy(part(f"snapshot{side}.{age}", state))
                for age in range(count)
            ]
