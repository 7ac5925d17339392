"""Connections to a running game, made and ended in the ways that cannot freeze it.

The game's listener dies for good if a client connects and leaves without a byte, so
nothing here probes a port. A lockstep game freezes for good if a player closes normally
while its keys are awaited, so every connection is set to end with a reset, which holds
even when this process is killed.
"""

import contextlib
import math
import socket
import struct
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any, Self

from google.protobuf.message import DecodeError

from catneuro_base import clock
from fightingice_bridge.client import wire
from fightingice_bridge.game.errors import GameError

DEFAULT_PORT = 31415

_PLAY = b"\x01"
_RUN = b"\x02"
_STATE_FOLLOWS = b"\x01"
_ALL_OVER = b"\x00"
_LARGEST_BLOCK = 16 * 2**20  # a frame has 27 kB
_LINGER = struct.Struct("HH" if sys.platform == "win32" else "ii")
_RETRY_S = 0.1
_LISTEN_WAIT_S = 3.0


class Connection:
    """A socket to the game, as a player or as the one who asked for a game.

    `opening` is sent at once and tells the game which. Every read gives up after
    `timeout_s`, which may be infinite.
    """

    def __init__(self, host: str, port: int, opening: bytes, timeout_s: float) -> None:
        self.address = f"{host}:{port}"
        self._timeout_s = timeout_s
        self._socket = _connect(host, port, timeout_s)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _LINGER.pack(1, 0))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._send(opening)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def close_gently_later(self) -> None:
        """Make `close` an ordinary close instead of a reset.

        That is safe only once the game awaits nothing more on this connection.
        """
        # macOS refuses options on a socket whose peer has gone
        with contextlib.suppress(OSError):
            self._socket.setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, _LINGER.pack(0, 0)
            )

    def read_reply(self) -> Any:
        with self._explained():
            return wire.Reply.FromString(self._read_block())

    def is_dismissed(self) -> bool:
        """Wait for the next message, and return whether it says that all is over."""
        with self._explained():
            marker = self._socket.recv(1, socket.MSG_PEEK)
        return marker == _ALL_OVER

    def read_state(self) -> tuple[Any, bytes] | None:
        """Return the next `State` and its bytes, or None if the game has no more."""
        with self._explained():
            marker = self._read(1)
            if marker == _ALL_OVER:
                self.close_gently_later()
                return None
            if marker != _STATE_FOLLOWS:
                raise DecodeError(f"a message began with {marker!r}")
            payload = self._read_block()
            return wire.decode_state(payload), payload

    def send_keys(self, word: int) -> None:
        self._send(wire.block(wire.keys_message(word)))

    def _send(self, data: bytes) -> None:
        with self._explained():
            self._socket.sendall(data)

    def _read_block(self) -> bytes:
        length = int.from_bytes(self._read(4), "little")
        if length > _LARGEST_BLOCK:
            raise DecodeError(f"it announced a message of {length:,} bytes")
        return self._read(length)

    def _read(self, length: int) -> bytes:
        pieces = []
        while length:
            piece = self._socket.recv(length)
            if not piece:
                raise ConnectionError("closed by the other end")
            pieces.append(piece)
            length -= len(piece)
        return b"".join(pieces)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn the failures of a socket or of decoding into a GameError."""
        try:
            yield
        except TimeoutError:
            raise GameError(
                f"The game at {self.address} did not answer for {self._timeout_s:g} s."
                " Restart it: it stops answering for good once any program has"
                " connected and left without sending anything, as port checks do."
            ) from None
        except OSError as error:
            raise GameError(
                f"The connection to the game at {self.address} was lost ({error})."
            ) from None
        except DecodeError as error:
            raise GameError(
                f"The program at {self.address} does not talk like FightingICE 7"
                f" ({error})."
            ) from None


def _connect(host: str, port: int, timeout_s: float) -> socket.socket:
    if not 0 < port < 65536:
        raise GameError(f"The port must be from 1 to 65535, not {port}.")
    has_limit = math.isfinite(timeout_s)
    wait_s = min(timeout_s, _LISTEN_WAIT_S) if has_limit else math.inf
    deadline = clock.now() + wait_s
    while True:
        try:
            return socket.create_connection(
                (host, port), timeout_s if has_limit else None
            )
        except (OSError, UnicodeError) as error:
            may_be_starting = isinstance(error, ConnectionRefusedError)
            if not may_be_starting or clock.now() > deadline:
                raise GameError(
                    f"No game is listening at {host}:{port} ({error}). Start"
                    f" FightingICE with --pyftg-mode --limithp 400 400 --port {port}."
                ) from None
        time.sleep(_RETRY_S)


def join(
    host: str, port: int, player_index: int, name: str, timeout_s: float
) -> Connection:
    """Connect as P1 (0) or P2 (1).

    This disconnects whoever holds that place, so ask for the game first.
    """
    message = wire.Join(is_p1=player_index == 0, name=name)
    return Connection(host, port, _PLAY + wire.block(message), timeout_s)


def request_game(
    host: str,
    port: int,
    characters: Sequence[str],
    players: Sequence[str],
    timeout_s: float,
) -> Connection:
    """Ask for one game, and retry while the last one is still ending.

    Keep the returned connection open until the game is over. Asking for several games
    at once would get too few, since the game never resets its count of games played.
    """
    run = wire.Run(
        character_1=characters[0],
        character_2=characters[1],
        player_1=players[0],
        player_2=players[1],
        games=1,
    )
    deadline = clock.now() + timeout_s
    while True:
        with contextlib.ExitStack() as unless_accepted:
            connection = unless_accepted.enter_context(
                Connection(host, port, _RUN + wire.block(run), timeout_s)
            )
            reply = connection.read_reply()
            connection.close_gently_later()
            if not reply.refused:
                unless_accepted.pop_all()
                return connection
        if "auto mode" in reply.text:
            raise GameError(
                f"The game at {connection.address} takes no requests. Start it with"
                " --pyftg-mode."
            )
        if clock.now() > deadline:
            raise GameError(
                f"The game at {connection.address} refused to start for {timeout_s:g}"
                f" s, saying {reply.text!r} Let the game that it is playing finish, or"
                " restart it if it is frozen."
            )
        time.sleep(_RETRY_S)
