"""A given number of rounds in the real game: one that we start, or one that is running
already.
"""

import contextlib
import dataclasses
import itertools
import warnings
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fightingice_bridge.client.connection import DEFAULT_PORT
from fightingice_bridge.client.installation import Installation
from fightingice_bridge.client.launcher import LOOPBACK, launch
from fightingice_bridge.client.player import NAME, Player
from fightingice_bridge.client.session import GameSession, RoundResult, Server
from fightingice_bridge.controller import Controller
from fightingice_bridge.game.characters import BUILT_IN
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.game.state import ROUND_FRAMES
from fightingice_bridge.rounds import Round

TIMEOUT_S = 20.0

OnRound = Callable[[RoundResult], object]

_MOST_GAMES_WITHOUT_A_RESULT = 3
_STOCK_CHARACTERS = ("ZEN", "GARNET", "LUD", "NEZ")


@dataclass(frozen=True)
class RealMatch:
    """Who plays whom, and how much.

    `opponent` is the name of a jar in the game's data/ai, or a second controller. With
    None we ask for no game, and join one that another program asks for. A jar plays the
    character that our model was learned against, unless `opponent_character` names
    another. With `side` "both", P1 comes first and gets the odd round.
    """

    controller: Controller
    opponent: str | Controller | None
    rounds: int
    side: Literal["p1", "p2", "both"] = "both"
    opponent_character: str | None = None

    def __post_init__(self) -> None:
        if self.rounds < 1:
            raise GameError(f"A match needs at least 1 round, not {self.rounds}.")
        if self.side not in ("p1", "p2", "both"):
            raise GameError(f"The side must be p1, p2 or both, not {self.side!r}.")
        if self.opponent is self.controller:
            raise GameError(
                "One controller cannot play both sides. Make a second one from the same"
                " model."
            )
        if isinstance(self.opponent, Controller):
            self.opponent.model.matchup.require_character(self.characters[1])

    @property
    def controllers(self) -> list[Controller]:
        return [
            each
            for each in (self.controller, self.opponent)
            if isinstance(each, Controller)
        ]

    @property
    def characters(self) -> tuple[str, str]:
        """Ours, then the opponent's."""
        matchup = self.controller.model.matchup
        usual = (
            self.opponent.model.matchup.character
            if isinstance(self.opponent, Controller)
            else matchup.opponent
        )
        return matchup.character.name, self.opponent_character or usual.name

    @property
    def rounds_by_side(self) -> tuple[int, int]:
        as_p1 = {"p1": self.rounds, "p2": 0, "both": (self.rounds + 1) // 2}[self.side]
        return as_p1, self.rounds - as_p1


def play_launched(
    match: RealMatch,
    game: Installation | Path | str,
    *,
    watch: bool = False,
    round_frames: int = ROUND_FRAMES,
    timeout_s: float = TIMEOUT_S,
    log: Path | None = None,
    on_round: OnRound | None = None,
) -> list[RoundResult]:
    """Start the game in a folder, play one game a side, and end it with the last round."""
    installation = game if isinstance(game, Installation) else Installation.at(game)
    for character in match.characters:
        installation.require_character(character)
    if not isinstance(match.opponent, Controller):
        match = dataclasses.replace(
            match, opponent=installation.opponent(match.opponent or "")
        )

    def rounds() -> Generator[RoundResult, None, None]:
        per_game = max(match.rounds_by_side)
        with (
            launch(
                installation,
                rounds_per_game=per_game,
                round_frames=round_frames,
                watch=watch,
            ) as port,
            contextlib.closing(
                _counted_rounds(
                    match, Server(LOOPBACK, port, timeout_s), log is not None
                )
            ) as played,
        ):
            yield from itertools.islice(played, match.rounds)

    return _collect(rounds(), log, on_round)


def play_connected(
    match: RealMatch,
    host: str = LOOPBACK,
    port: int = DEFAULT_PORT,
    *,
    timeout_s: float = TIMEOUT_S,
    log: Path | None = None,
    on_round: OnRound | None = None,
) -> list[RoundResult]:
    """Play in a game that is running, and leave it ready for its next client.

    Its games have a length of its own choosing. Rounds beyond a side's share are
    played, but not counted.
    """
    if match.opponent is not None:
        _require_plausible_characters(match)
    return _collect(
        _counted_rounds(match, Server(host, port, timeout_s), log is not None),
        log,
        on_round,
    )


def _require_plausible_characters(match: RealMatch) -> None:
    """A game dies if it is asked for a character that it lacks, and it cannot be asked
    which ones it has.
    """
    matchups = [each.model.matchup for each in match.controllers]
    learned = [
        character.name
        for each in matchups
        for character in (each.character, each.opponent)
    ]
    known = [
        name
        for name in dict.fromkeys([*_STOCK_CHARACTERS, *learned])
        if name != BUILT_IN
    ]
    for name in match.characters:
        if name == BUILT_IN:
            raise GameError(
                f"{BUILT_IN} is the built-in fighter, which the real game does not"
                " have. Learn a model for one of the game's characters, with --game."
            )
        if name not in known:
            raise GameError(
                f"The game is not known to have a character {name!r}. Choose from:"
                f" {', '.join(known)}."
            )


def _counted_rounds(
    match: RealMatch, server: Server, record: bool
) -> Generator[RoundResult, None, None]:
    ours = [Player(each) for each in match.controllers]
    names = NAME, match.opponent if isinstance(match.opponent, str) else f"{NAME}2"
    fruitless = 0
    for me, wanted in enumerate(match.rounds_by_side):
        players = dict(zip((me, 1 - me), ours, strict=False))
        order = slice(None, None, -1 if me else 1)
        while wanted > 0:
            session = GameSession(
                players, me, match.characters[order], names[order], record
            )
            fruitless += 1
            with contextlib.closing(
                session.rounds(server, request=match.opponent is not None)
            ) as results:
                for result in results:
                    fruitless = 0
                    wanted = wanted - 1
                    if wanted >= 0:
                        yield result
            if fruitless == _MOST_GAMES_WITHOUT_A_RESULT:
                raise GameError(
                    f"{fruitless} games in a row ended without a result, as they do for"
                    " a player that is late in real time. Free the machine, or start"
                    " the game with --input-sync."
                )
            if fruitless:
                warnings.warn(
                    "A game ended without a result, so another is played in its place.",
                    stacklevel=1,
                )


def _collect(
    played: Generator[RoundResult, None, None],
    log: Path | None,
    on_round: OnRound | None,
) -> list[RoundResult]:
    if log is not None and (log.is_dir() or not log.parent.is_dir()):
        raise GameError(f"The log {log} must be a file in a folder that exists.")
    results = []

    def recordings() -> Iterator[Round]:
        for result in played:
            if result.recorded:
                yield result.recorded
            results.append(dataclasses.replace(result, recorded=None))
            if on_round:
                on_round(results[-1])

    with contextlib.closing(played):
        if log is None:
            list(recordings())
        else:
            # needs pyarrow, which playing does not
            from fightingice_bridge.match_log import write_log

            write_log(log, recordings())
    return results
