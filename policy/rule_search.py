"""Evolves tables of rules that beat the learner or stall it, while it trains on them.

The rounds that the learner plays anyway are the tables' trials, so the search is free.
"""

import numpy as np

from fightingice_bridge.arena import AWAY, HOME, hp_of
from fightingice_bridge.choices import CHOICE_COUNT, FIRST_IN_AIR
from fightingice_bridge.game.state import ROUND_FRAMES
from fightingice_bridge.rule_tables import SITUATIONS, TABLE_SHAPE, RuleTables
from policy.episodes import have_ended
from policy.networks import Weights, add_prefix, strip_prefix

_PARENTS = 256  # the latest tables whose rounds have ended
_TOURNAMENT = 12
_NEW_SHARE = 0.35
_MOST_NEW_RULES = 6
_MOST_MUTATIONS = 3
_CONDITION_CHANCE = 0.4  # that a rule asks about one part of the situation
_IN_AIR_CHANCE = 0.35
_ONE_OF_TWO_CHANCE = 0.25
_SURVIVAL_HP = 300  # what lasting a whole round is worth to a table
# Doing nothing, walking, jumping and guarding come before the attacks.
_GROUND_MOVEMENTS = 10
_AIR_MOVEMENTS = 2
_MOVEMENT_CHANCE = 0.35


def _random_choice(in_air: bool, attacks: bool, rng: np.random.Generator) -> int:
    first = FIRST_IN_AIR if in_air else 0
    end = CHOICE_COUNT if in_air else FIRST_IN_AIR
    if not attacks or rng.random() < _MOVEMENT_CHANCE:
        end = first + (_AIR_MOVEMENTS if in_air else _GROUND_MOVEMENTS)
    return int(rng.integers(first, end))


def _add_rule(table: np.ndarray, attacks: bool, rng: np.random.Generator) -> None:
    """Give one random choice to all the situations that meet random conditions."""
    in_air = rng.random() < _IN_AIR_CHANCE
    conditions = []
    for size in SITUATIONS[1:]:
        condition = slice(None)
        if rng.random() < _CONDITION_CHANCE:
            first, last = sorted(rng.integers(size, size=2))
            condition = slice(first, last + 1)
        conditions.append(condition)
    places = slice(1) if rng.random() < _ONE_OF_TWO_CHANCE else slice(None)
    table[int(in_air)][*conditions, places] = _random_choice(in_air, attacks, rng)


def _new_table(attacks: bool, rng: np.random.Generator) -> np.ndarray:
    """Make a table of one move on the ground and one in the air, and a few rules."""
    table = np.empty(TABLE_SHAPE, np.int8)
    table[0] = _random_choice(False, attacks, rng)
    table[1] = _random_choice(True, attacks, rng)
    for _ in range(rng.integers(-_MOST_NEW_RULES, _MOST_NEW_RULES + 1)):
        _add_rule(table, attacks, rng)
    return table


class RuleSearch(RuleTables):
    """A population of tables, in which each plays one round and is then replaced.

    Its successor is new, or a mutant of one that lately took much HP or lasted long.

    Args:
        count: The number of tables, which is that of the rounds in a batch.
        rng: For the first tables.
        attacks: Whether a table may attack. Those that may not are *stallers*. They
            need a population of their own, since few random tables are so passive.

    Example:
        >>> RuleSearch(4, np.random.default_rng(0)).tables.shape[0]
        4
    """

    def __init__(
        self, count: int, rng: np.random.Generator, attacks: bool = True
    ) -> None:
        super().__init__(np.array([_new_table(attacks, rng) for _ in range(count)]))
        self._attacks = attacks
        self._parents = self.tables[:0]
        self._fitness = np.zeros(0)

    def renew(self, bouts: np.ndarray, rng: np.random.Generator) -> None:
        """Replace the tables whose rounds have ended. Table i plays `bouts[i]`."""
        ended = np.flatnonzero(have_ended(bouts))
        lead = hp_of(bouts, AWAY).clip(0) - hp_of(bouts, HOME).clip(0)
        fitness = lead + _SURVIVAL_HP * bouts["fight"]["frame"] / ROUND_FRAMES
        self._parents = np.concatenate([self.tables[ended], self._parents])[:_PARENTS]
        self._fitness = np.concatenate([fitness[ended], self._fitness])[:_PARENTS]
        for place in ended:
            self.tables[place] = self._successor(rng)

    def _successor(self, rng: np.random.Generator) -> np.ndarray:
        if rng.random() < _NEW_SHARE:
            return _new_table(self._attacks, rng)
        drawn = rng.integers(len(self._parents), size=_TOURNAMENT)
        table = self._parents[drawn[self._fitness[drawn].argmax()]].copy()
        for _ in range(rng.integers(_MOST_MUTATIONS + 1)):
            _add_rule(table, self._attacks, rng)
        return table

    def state(self) -> Weights:
        return {
            "tables": self.tables.copy(),
            "parents": self._parents,
            "fitness": self._fitness,
        }

    def restore(self, state: Weights) -> None:
        """A run of an earlier release has no tables, and goes on with these."""
        if state:
            self.tables = state["tables"].copy()
            self._parents = state["parents"]
            self._fitness = state["fitness"]


class RulePlayers:
    """The two populations of tables that play one character.

    Args:
        count: The number of tables in each.
        rng: For the first tables.

    Attributes:
        searches: Tables that may attack, and then stallers.

    Example:
        >>> fighters, stallers = RulePlayers(4, np.random.default_rng(0)).searches
    """

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        self.searches = RuleSearch(count, rng), RuleSearch(count, rng, attacks=False)

    def state(self) -> Weights:
        fighters, stallers = self.searches
        return fighters.state() | add_prefix("stallers", stallers.state())

    def restore(self, state: Weights) -> None:
        fighters, stallers = self.searches
        fighters.restore(state)
        stallers.restore(strip_prefix("stallers", state))
