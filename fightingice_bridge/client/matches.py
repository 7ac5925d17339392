"""Plays a match in the real game: one that we start, or one that is already running."""

import contextlib
import dataclasses
import itertools
import math
import warnings
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

from fightingice_bridge.client.connection import DEFAULT_PORT
from fightingice_bridge.client.installation import Installation
from fightingice_bridge.client.java_failures import JavaFailures
from fightingice_bridge.client.launcher import LOOPBACK, launch
from fightingice_bridge.client.player import NAME, Player
from fightingice_bridge.client.server import Server
from fightingice_bridge.client.session import GameSession, RoundResult
from fightingice_bridge.controller import Controller
from fightingice_bridge.game.characters import BUILT_IN
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.game.state import ROUND_FRAMES
from fightingice_bridge.opponents import name_of
from fightingice_bridge.rounds import Round
from fightingice_bridge.sides import Side, sides_of

TIMEOUT_S = 20.0

OnRound = Callable[[RoundResult], object]
Results = Generator[RoundResult, None, None]

_MOST_GAMES_WITHOUT_A_RESULT = 3
_STOCK_CHARACTERS = ("ZEN", "GARNET", "LUD", "NEZ")


@dataclass(frozen=True)
class RealMatch:
    """The players and the length of a match in the real game.

    Args:
        controller: Our player.
        opponent: The name of a jar in the game's data/ai, or a second controller. With
            None we ask for no game, and join one that another program asks for.
        rounds: The number of rounds.
        side: "p1", "p2" or "both". With "both", our rounds as P1 come first. In a game
            that we join, it means whichever side the organiser gives us.
        opponent_character: By default the second controller's character, or else the
            first that our model learned against.

    Example:
        >>> match = RealMatch(Controller("model.onnx"), "MctsAi23i", rounds=5)
        >>> match.rounds_by_side
        (3, 2)
    """

    controller: Controller
    opponent: str | Controller | None
    rounds: int
    side: Side = "both"
    opponent_character: str | None = None

    def __post_init__(self) -> None:
        sides_of(self.rounds, self.side)  # refuses a bad count or side
        if self.opponent is self.controller:
            raise GameError(
                "One controller cannot play both sides. Make a second one from the same"
                " model."
            )
        if isinstance(self.opponent, Controller):
            self.opponent.matchup.require_character(self.characters[1])

    @property
    def controllers(self) -> list[Controller]:
        return [
            each
            for each in (self.controller, self.opponent)
            if isinstance(each, Controller)
        ]

    @property
    def characters(self) -> tuple[str, str]:
        """The names of our character and of the opponent's."""
        matchup = self.controller.matchup
        usual = matchup.opponent
        if isinstance(self.opponent, Controller):
            usual = self.opponent.matchup.character
        return matchup.character.name, self.opponent_character or usual.name

    @property
    def titles(self) -> tuple[str, str]:
        """What a match log calls our player and the opponent."""
        ours = name_of(self.controller.model)
        if isinstance(self.opponent, Controller):
            return ours, name_of(self.opponent.model)
        return ours, self.opponent or "opponent"

    @property
    def rounds_by_side(self) -> tuple[int, int]:
        """The number of our rounds as P1, and as P2."""
        as_p2 = int(sides_of(self.rounds, self.side).sum())
        return self.rounds - as_p2, as_p2


def launched_rounds(
    match: RealMatch,
    game: Installation | Path | str,
    *,
    watch: bool = False,
    round_frames: int = ROUND_FRAMES,
    timeout_s: float = TIMEOUT_S,
    record: bool = False,
) -> Results:
    """Check the match now, and return a generator that plays it as `play_launched`."""
    installation = game if isinstance(game, Installation) else Installation.at(game)
    for character in match.characters:
        installation.require_character(character)
    if not isinstance(match.opponent, Controller):
        match = dataclasses.replace(
            match, opponent=installation.opponent(match.opponent or "")
        )

    def rounds() -> Results:
        for controller in match.controllers:
            controller.round_frames = round_frames
        failures = JavaFailures(opponent=match.titles[1])
        started = launch(
            installation,
            rounds_per_game=max(match.rounds_by_side),
            round_frames=round_frames,
            watch=watch,
            failures=failures,
        )
        with started as port:
            server = Server(LOOPBACK, port, timeout_s, lambda: failures.found)
            with contextlib.closing(_counted_rounds(match, server, record)) as played:
                yield from itertools.islice(played, match.rounds)

    return rounds()


def connected_rounds(
    match: RealMatch,
    host: str = LOOPBACK,
    port: int = DEFAULT_PORT,
    *,
    timeout_s: float | None = None,
    record: bool = False,
) -> Results:
    """Check the match now, and return a generator that plays it as `play_connected`."""
    if match.opponent is None:
        server = Server(host, port, timeout_s or math.inf)
    else:
        _require_plausible_characters(match)
        server = Server(host, port, timeout_s or TIMEOUT_S)
    return _counted_rounds(match, server, record)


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
    """Start the game in a folder, play one game on each side, and stop it."""
    played = launched_rounds(
        match,
        game,
        watch=watch,
        round_frames=round_frames,
        timeout_s=timeout_s,
        record=log is not None,
    )
    return _collect(played, log, on_round)


def play_connected(
    match: RealMatch,
    host: str = LOOPBACK,
    port: int = DEFAULT_PORT,
    *,
    timeout_s: float | None = None,
    log: Path | None = None,
    on_round: OnRound | None = None,
) -> list[RoundResult]:
    """Play in a game that is running, and leave it ready for its next client.

    Its games have a length of its own choosing. Rounds beyond a side's share are
    played, but not counted. By default a silent game is given up after 20 s, but an
    organiser's game is waited for without limit.
    """
    record = log is not None
    played = connected_rounds(match, host, port, timeout_s=timeout_s, record=record)
    return _collect(played, log, on_round)


def _require_plausible_characters(match: RealMatch) -> None:
    """Refuse a character that is neither one of the game's own nor a learned one.

    A game crashes if it is asked for a character that it lacks, and it cannot be asked
    which ones it has.
    """
    names = list(_STOCK_CHARACTERS)
    for controller in match.controllers:
        names += [each.name for each in controller.known_characters().values()]
    known = [name for name in dict.fromkeys(names) if name != BUILT_IN]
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


def _session(
    match: RealMatch, ours: list[Player], me: int, record: bool
) -> GameSession:
    """Prepare a game in which our player has this index."""
    opponent_name = match.opponent if isinstance(match.opponent, str) else f"{NAME}2"
    p1_first = slice(None, None, -1 if me else 1)
    return GameSession(
        dict(zip((me, 1 - me), ours, strict=False)),
        me,
        match.characters[p1_first],
        (NAME, opponent_name)[p1_first],
        match.titles[p1_first] if record else (),
    )


def _one_game(
    match: RealMatch,
    ours: list[Player],
    places: list[int],
    server: Server,
    record: bool,
) -> Results:
    """Ask for a game with us in the one place, or join an organiser's in any."""
    if match.opponent is not None:
        yield from _session(match, ours, places[0], record).rounds(server)
        return
    with server.await_game(places, NAME) as (me, connections):
        yield from _session(match, ours, me, record).rounds_on(server, connections)


def _counted_rounds(match: RealMatch, server: Server, record: bool) -> Results:
    """Play games on each side in turn, until each has had its share of rounds."""
    ours = [Player(each) for each in match.controllers]
    shares = [([me], wanted) for me, wanted in enumerate(match.rounds_by_side)]
    if match.opponent is None and match.side == "both":
        shares = [([0, 1], match.rounds)]
    empty_games = 0
    for places, wanted in shares:
        while wanted > 0:
            empty_games += 1
            results = _one_game(match, ours, places, server, record)
            with contextlib.closing(results):
                for result in results:
                    empty_games = 0
                    wanted -= 1
                    if wanted >= 0:
                        yield result
            if empty_games == _MOST_GAMES_WITHOUT_A_RESULT:
                raise GameError(
                    f"{empty_games} games in a row ended without a result, as they do"
                    " for a player that is late in real time. Free the machine, or"
                    " start the game with --input-sync."
                )
            if empty_games:
                warnings.warn(
                    "A game ended without a result, so another is played in its place.",
                    stacklevel=1,
                )


def _collect(
    played: Results,
    log: Path | None,
    on_round: OnRound | None,
) -> list[RoundResult]:
    """Gather the results. Each round is logged before `on_round` hears of it."""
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
