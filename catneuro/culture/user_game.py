"""Distribution games written in plain Python (Waris, chapter 5, Listing 5-1)."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from catneuro.culture.errors import CultureError
from catneuro.culture.society import Society


class Player(NamedTuple):
    """An individual as a game sees it. Higher fitness is better.

    Args:
        number: Its position in the population.
        source: Its current knowledge source.
        fitness: Its fitness in this generation.
        previous_fitness: Its fitness a generation ago.
        streak: The generations for which it has kept its source.
        generation: The generations played so far.
        n_sources: The number of knowledge sources.
        memory: The game's own notes on this player. They are saved with a search, so
            keep to values that JSON can hold.

    Example:
        >>> def improved(player: Player) -> bool:
        ...     return player.fitness > player.previous_fitness
    """

    number: int
    source: int
    fitness: float
    previous_fitness: float
    streak: int
    generation: int
    n_sources: int
    memory: dict[str, Any]


class Game(Protocol):
    """A distribution game of your own. Actions and payouts may be of any type.

    One game object may serve many runs, so keep any state in `Player.memory`.

    Example:
        >>> class CopyTheFittest:
        ...     def play(self, player, neighbours, rng):
        ...         return [(player.fitness, player.source) for _ in neighbours]
        ...
        ...     def payoff(self, player, played, received, rng):
        ...         return max(received)
        ...
        ...     def outcome(self, players, payouts, rng):
        ...         return [source for _, source in payouts]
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
        """The player's payout from the actions that it played and received.

        Both are in the order of its neighbours.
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
    """Play one generation of a user's game, and write the outcome to `chosen`."""
    players = _players(society, memories)
    neighbours = society.neighbours.tolist()
    degree = len(neighbours[0])

    played = []
    for player, numbers in zip(players, neighbours, strict=True):
        actions = game.play(player, [players[n] for n in numbers], rng)
        if not hasattr(actions, "__len__") or len(actions) != degree:
            raise CultureError(
                f"play must return an action for each of {degree} neighbours,"
                f" not {actions!r}."
            )
        played.append(actions)

    # against[i][j] is the action that i played against j.
    against = [
        dict(zip(numbers, actions, strict=True))
        for numbers, actions in zip(neighbours, played, strict=True)
    ]
    payouts = []
    for i, player in enumerate(players):
        received = [against[n][i] for n in neighbours[i]]
        payouts.append(game.payoff(player, played[i], received, rng))

    outcome = game.outcome(players, payouts, rng)
    society.chosen[:] = checked_sources(outcome, society, "The game's outcome")
    kept = society.chosen == society.sources
    society.streak[:] = np.where(kept, society.streak + 1, 0)


def _players(society: Society, memories: list[dict[str, Any]]) -> list[Player]:
    generation = society.clock.item()
    return [
        Player(
            number=i,
            source=society.sources.item(i),
            fitness=society.fitness.item(i),
            previous_fitness=society.previous.item(i),
            streak=society.streak.item(i),
            generation=generation,
            n_sources=len(society.weights),
            memory=memories[i],
        )
        for i in range(len(society.sources))
    ]


def checked_sources(sources: Any, society: Society, what: str) -> np.ndarray:
    """`sources` as an array, if it holds a valid source for each individual."""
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
