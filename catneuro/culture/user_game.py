"""The abstract game of Waris's chapter 5 (Listing 5-1), for games written in plain
Python.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from catneuro.culture.errors import CultureError
from catneuro.culture.society import Society


class Player(NamedTuple):
    """An individual as a game sees it. Higher fitness is better."""

    number: int
    source: int
    fitness: float
    previous_fitness: float
    streak: int
    """Generations for which it has kept its source."""
    generation: int
    n_sources: int
    memory: dict[str, Any]
    """The game's own notes on this player.

    They are saved with a search, so keep to what JSON can hold.
    """


class Game(Protocol):
    """Actions and payouts may be of any type.

    One game object may serve many runs: keep state in `Player.memory`.
    """

    def play(
        self, player: Player, neighbours: Sequence[Player], rng: np.random.Generator
    ) -> Sequence[Any]:
        """The player's action against each of its neighbours."""

    def payoff(
        self,
        player: Player,
        played: Sequence[Any],
        received: Sequence[Any],
        rng: np.random.Generator,
    ) -> Any:
        """The player's payout, from its own actions and those played against it, both
        in neighbour order.
        """

    def outcome(
        self,
        players: Sequence[Player],
        payouts: Sequence[Any],
        rng: np.random.Generator,
    ) -> Sequence[int]:
        """Everyone's next source."""


def play_game(
    game: Game,
    society: Society,
    memories: list[dict[str, Any]],
    rng: np.random.Generator,
) -> None:
    """Play one generation of a user's game, and write its outcome to `society.chosen`."""
    generation = int(society.clock[0])
    n_sources = len(society.weights)
    columns = (
        column.tolist()
        for column in (
            society.sources,
            society.fitness,
            society.previous,
            society.streak,
        )
    )
    players = [
        Player(i, source, fitness, previous, streak, generation, n_sources, memories[i])
        for i, (source, fitness, previous, streak) in enumerate(
            zip(*columns, strict=True)
        )
    ]
    circles = society.neighbours.tolist()
    played = [
        game.play(player, [players[n] for n in circles[player.number]], rng)
        for player in players
    ]
    for actions in played:
        if not hasattr(actions, "__len__") or len(actions) != len(circles[0]):
            raise CultureError(
                f"play must return an action for each of {len(circles[0])} neighbours,"
                f" not {actions!r}."
            )
    against = [
        dict(zip(circle, actions, strict=True))
        for circle, actions in zip(circles, played, strict=True)
    ]
    payouts = [
        game.payoff(player, played[i], [against[n][i] for n in circles[i]], rng)
        for i, player in enumerate(players)
    ]
    society.chosen[:] = checked_sources(
        game.outcome(players, payouts, rng), society, "The game's outcome"
    )
    society.streak[:] = (society.streak + 1) * (society.chosen == society.sources)


def checked_sources(sources: Any, society: Society, what: str) -> np.ndarray:
    array = np.asarray(sources)
    size = len(society.sources)
    n_sources = len(society.weights)
    if (
        array.shape != (size,)
        or array.dtype.kind not in "iu"
        or array.min() < 0
        or array.max() >= n_sources
    ):
        raise CultureError(
            f"{what} must be {size} whole numbers from 0 to {n_sources - 1}, not"
            f" {sources!r}."
        )
    return array
