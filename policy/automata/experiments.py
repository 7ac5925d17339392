"""The designs of Armstrong's six experiments (chapter 4), as lists of treatments.

Experiments 1, 3 and 5 try a grid of thresholds on a game. Experiments 2, 4 and 6 look
closely at three settings from the grid before them. To each of those three we add a
control, which has borrowing switched off.
"""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

from policy.automata.errors import AutomatonError
from policy.automata.settings import Settings, Thresholds
from policy.automata.truth_table import STATES, Game

COLLECTION_LENGTHS = (1, 2, 4, 6, 12)


class Treatment(NamedTuple):
    """One game, with the settings of the automata that play it."""

    game: Game
    settings: Settings
    # "strong", "average" or "weak", where she picked these thresholds as such
    case: str = ""
    featured: bool = False  # whether she draws its curves

    @property
    def learner(self) -> str:
        """The kind of automaton: "standard", "tactic" or "control"."""
        if self.settings.selection == "tactic" and not self.settings.borrowing:
            return "control"
        return self.settings.selection


class Case(NamedTuple):
    """Thresholds that Armstrong looks at closely."""

    name: str
    thresholds: Thresholds
    featured: tuple[tuple[int, int], ...]  # states and collection lengths


class Design(NamedTuple):
    """An experiment: its game, the levels of its grid, and its named cases."""

    game: Game
    levels: tuple[float, ...]
    cases: tuple[Case, ...]


_ONE_TARGET = Design(
    Game(),
    (50, 55, 70, 80, 95, 99.99),
    (
        Case("strong", Thresholds(70, 70, 70, 70), ((1, 6), (2, 6), (3, 12), (6, 4))),
        Case("average", Thresholds(99.99, 95, 50, 50), ((3, 12),)),
        Case("weak", Thresholds(95, 95, 95, 50), ((3, 2), (3, 6))),
    ),
)
_TWO_TARGETS = Design(
    Game(targets=2),
    (50, 70, 90, 95, 99.99),
    (
        Case("strong", Thresholds(70, 70, 70, 50), ((6, 12),)),
        Case("average", Thresholds(99.99, 99.99, 99.99, 99.99), ((2, 4),)),
        Case("weak", Thresholds(99.99, 50, 50, 50), ((2, 12),)),
    ),
)
_SWITCHING = Design(
    Game(switching=True),
    (50, 70, 90, 98, 99.99),
    (
        Case("strong", Thresholds(90, 90, 90, 70), ((1, 12), (2, 12), (6, 12))),
        Case("average", Thresholds(99.99, 99.99, 70, 70), ((3, 6),)),
        Case("weak", Thresholds(99.99, 50, 50, 50), ((6, 1), (6, 2))),
    ),
)
_DESIGNS = {
    1: _ONE_TARGET,
    2: _ONE_TARGET._replace(levels=()),
    3: _TWO_TARGETS,
    4: _TWO_TARGETS._replace(levels=()),
    5: _SWITCHING,
    6: _SWITCHING._replace(levels=()),
}


def threshold_grid(levels: tuple[float, ...]) -> list[Thresholds]:
    """List every valid way to set the four thresholds to these levels."""
    grid = []
    for support, withdrawal, independence, dependence in product(levels, repeat=4):
        if withdrawal <= support and dependence <= independence <= support:
            grid.append(Thresholds(support, withdrawal, independence, dependence))
    return grid


def single(game: Game, settings: Settings) -> list[Treatment]:
    """The Standard automaton, then the one asked for, then its control."""
    return [
        Treatment(game, replace(settings, selection="standard")),
        Treatment(game, settings, featured=True),
        Treatment(game, replace(settings, borrowing=False)),
    ]


def design(number: int) -> Design:
    if number not in _DESIGNS:
        raise AutomatonError(
            f"The experiments are numbered 1 to {len(_DESIGNS)}, so there is no"
            f" {number}."
        )
    return _DESIGNS[number]


def treatments(design: Design, settings: Settings) -> list[Treatment]:
    """The whole design, with all but the thresholds from `settings`.

    In each game the Standard one comes first.
    """
    cases = {case.thresholds: case for case in design.cases}
    grid = dict.fromkeys([*threshold_grid(design.levels), *cases])
    listed = []
    for length, state in product(COLLECTION_LENGTHS, STATES):
        game = replace(design.game, state=state, collection_length=length)
        listed.append(Treatment(game, replace(settings, selection="standard")))
        for thresholds in grid:
            name, _, featured = cases.get(thresholds, Case("", thresholds, ()))
            tactical = replace(settings, thresholds=thresholds)
            is_featured = (state, length) in featured
            listed.append(Treatment(game, tactical, name, is_featured))
            if name:
                control = replace(tactical, borrowing=False)
                listed.append(Treatment(game, control, name))
    return listed
