"""Plays one game of a running FightingICE: answers frames and reports rounds."""

import contextlib
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from fightingice_bridge.client.connection import Connection, request_game
from fightingice_bridge.client.frames import require_frame_count
from fightingice_bridge.client.player import Player
from fightingice_bridge.client.recorder import Recorder
from fightingice_bridge.client.server import Server
from fightingice_bridge.client.wire import Kind
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.rounds import Round

_REQUEST = -1  # stands beside the players' indices for the connection that asked
_MOST_REQUESTS = 3


@dataclass(frozen=True)
class RoundResult:
    """A finished round, from our player's side.

    HP is floored at 0, unless the game has no HP limit.
    """

    player_index: int  # 0 for P1
    own_hp: int
    opponent_hp: int
    frames: int
    # Frames that the game ran without asking us, which happens only in real time.
    skipped_frames: int
    recorded: Round | None = field(default=None, repr=False, compare=False)


class GameSession:
    """Our side of one game, which has several rounds.

    Args:
        players: Our one or two players, by index: 0 for P1.
        me: The index of the player whose results are reported.
        characters: The names of P1's and P2's characters.
        names: The names under which P1 and P2 play.
        titles: What a match log calls P1 and P2. If they are given, results carry
            their frames.
    """

    def __init__(
        self,
        players: Mapping[int, Player],
        me: int,
        characters: Sequence[str],
        names: Sequence[str],
        titles: Sequence[str] = (),
    ) -> None:
        self._players = players
        self._me = me
        self._characters = characters
        self._names = names
        self._titles = titles
        self._recorder = Recorder(players[me].controller) if titles else None
        self._started = False
        self._request_is_over = False
        # Until the game announces itself or a round ends, we may have joined late.
        self._may_be_late = True
        self._frames_in_round = 0
        self._frames_in_all = 0
        # Do not wait for the game's announcement: it can go to a connection that an
        # earlier client abandoned.
        for index in players:
            self._start_game(index, characters)

    def rounds(self, server: Server) -> Generator[RoundResult, None, None]:
        """Ask for the game and play it, yielding each round's result.

        Leaving sooner, in any way, resets the connections, and the game goes on without
        us.

        Joining disconnects whoever holds a place, so we ask first. But if an earlier
        client abandoned that place, the game begins at once, and may be over before we
        have joined. It is then known to be idle, so we join first and ask again.
        """
        for attempt in range(_MOST_REQUESTS):
            with contextlib.ExitStack() as stack:
                connections = {}
                if attempt == 0:
                    connections[_REQUEST] = stack.enter_context(self._request(server))
                for index in self._players:
                    joined = server.join(index, self._names[index])
                    connections[index] = stack.enter_context(joined)
                if attempt > 0:
                    connections[_REQUEST] = stack.enter_context(self._request(server))
                yield from self._play(server, connections)
            if self._frames_in_all or not self._request_is_over:
                break
        self._require_frames()

    def rounds_on(
        self, server: Server, connections: Mapping[int, Connection]
    ) -> Generator[RoundResult, None, None]:
        """Play an organiser's game, on the connections that hold places in it."""
        yield from self._play(server, connections)
        self._require_frames()

    def _request(self, server: Server) -> Connection:
        return request_game(
            server.host, server.port, self._characters, self._names, server.timeout_s
        )

    def _play(
        self, server: Server, connections: Mapping[int, Connection]
    ) -> Generator[RoundResult, None, None]:
        """Answer the game until it is over. `connections` are by index or _REQUEST."""
        listening = dict(connections)
        self._request_is_over = False
        while listening.keys() & self._players.keys():
            ready = server.readable(listening)
            if not ready:
                raise GameError(self._explain_silence(server))
            for index in ready:
                message = connections[index].read_state()
                if message is None:
                    del listening[index]
                    self._request_is_over |= index == _REQUEST
                elif index not in self._players:
                    raise GameError(
                        "The game is between two outside players, and this one took"
                        " both places. Give it its side: --side p1 or --side p2."
                    )
                elif result := self._handle(index, connections[index], *message):
                    yield result
            if self._request_is_over and not self._started:
                return

    def _require_frames(self) -> None:
        if not self._frames_in_all:
            raise GameError(
                f"The game ended without sending {self._names[self._me]} a frame."
                " Either a jar of that name in its data/ai played instead, or another"
                " client took the place."
            )

    def _start_game(self, index: int, characters: Sequence[str]) -> None:
        self._players[index].start_game(index, characters)
        if index == self._me:
            self._frames_in_round = 0
            if self._recorder:
                self._recorder.start_game()

    def _handle(
        self, index: int, connection: Connection, state: Any, payload: bytes
    ) -> RoundResult | None:
        """Act on one message to a player, and return a result if it ends our round."""
        self._started = True
        if state.kind == Kind.GAME_START:
            self._start_game(index, _pair(state.game.character_names))
            if index == self._me:
                self._may_be_late = False
        elif state.kind == Kind.FRAME:
            word = self._players[index].key(state.delayed)
            connection.send_keys(word)
            if index == self._me:
                self._frames_in_round += 1
                self._frames_in_all += 1
                require_frame_count(self._frames_in_round)
            if self._recorder:
                self._recorder.note(index, payload, word)
        elif state.kind in (Kind.ROUND_END, Kind.GAME_END):
            _pair(state.result.remaining_hps)
            require_frame_count(state.result.elapsed_frame)
            self._players[index].finish_round(state.result)
            if index == self._me:
                return self._finish_round(state.result)
        return None

    def _finish_round(self, result: Any) -> RoundResult | None:
        """Return a round's result, unless the round began before we had joined."""
        hps = result.remaining_hps
        frames = result.elapsed_frame
        skipped = max(0, frames - self._frames_in_round)
        self._frames_in_round = 0
        began_without_us = self._may_be_late and skipped > 0
        self._may_be_late = False
        if began_without_us:
            if self._recorder:
                self._recorder.start_game()
            return None
        recorded = None
        if self._recorder:
            recorded = replace(
                self._recorder.finish_round(result.current_round, frames),
                player_names=(self._titles[0], self._titles[1]),
            )
        return RoundResult(
            self._me, hps[self._me], hps[1 - self._me], frames, skipped, recorded
        )

    def _explain_silence(self, server: Server) -> str:
        silence = (
            f"The game at {server.host}:{server.port} sent nothing for"
            f" {server.timeout_s:g} s"
        )
        if not self._started:
            return (
                f"{silence} after agreeing to play. Either"
                f" {self._names[1 - self._me]!r} is not exactly the name of a jar in"
                " its data/ai, so that it waits for an outside player, or it has"
                " crashed and needs a restart. Its console then says why: the opponent"
                " may have failed to load, or it may lack one of the characters"
                f" ({' and '.join(self._characters)})."
            )
        if self._frames_in_all <= 1:
            return (
                f"{silence} at the first frame, and needs a restart. Its opponent has"
                " probably failed, and the game's console says why: it may lack a Java"
                " library, or be written for the game's old interface."
            )
        return (
            f"{silence} in the middle of a game. Its other player may have crashed or"
            " left; restart the game."
        )


def _pair(values: Sequence[Any]) -> Sequence[Any]:
    if len(values) != 2:
        raise GameError(
            f"The game sent {list(values)!s:.100} where FightingICE 7 sends one value"
            " for each player."
        )
    return values
