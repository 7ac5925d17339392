"""A running game as its clients see it: where it listens, and waiting for it."""

import contextlib
import selectors
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from catneuro_base import clock
from fightingice_bridge.client.connection import Connection, join
from fightingice_bridge.game.errors import GameError

_POLL_S = 0.1
_LAST_WORDS_S = 0.5


@dataclass(frozen=True)
class Server:
    """Where a game listens, and how long to wait for it.

    Args:
        host: Its host.
        port: Its port.
        timeout_s: The longest silence that is waited out. It may be infinite.
        has_failed: Says whether the game is known to have failed, which ends a wait.
    """

    host: str
    port: int
    timeout_s: float
    has_failed: Callable[[], bool] | None = None

    def join(self, index: int, name: str) -> Connection:
        """Take the place of P1 (0) or P2 (1)."""
        return join(self.host, self.port, index, name, self.timeout_s)

    def readable(self, connections: Mapping[int, Connection]) -> list[int]:
        """Wait for the game to send, and return on which connections, if on any."""
        deadline = clock.now() + self.timeout_s
        with selectors.DefaultSelector() as selector:
            for index, connection in connections.items():
                selector.register(connection, selectors.EVENT_READ, index)
            while True:
                ready = selector.select(_POLL_S)
                if self.has_failed and self.has_failed():
                    # Java is given a moment to print the rest of the cause.
                    time.sleep(_LAST_WORDS_S)
                    raise GameError("The game has failed.")
                if ready or clock.now() > deadline:
                    return sorted(key.data for key, _ in ready)

    @contextlib.contextmanager
    def await_game(
        self, places: Sequence[int], name: str
    ) -> Iterator[tuple[int, dict[int, Connection]]]:
        """Hold one place or both, until an organiser's game begins on one of them.

        Yield that place, and the connections that are still held. The game tells a
        player nothing before it has joined, so only holding both finds our side.
        """
        with contextlib.ExitStack() as stack:
            held = {
                index: stack.enter_context(self.join(index, name)) for index in places
            }
            while held:
                ready = self.readable(held)
                if not ready:
                    raise GameError(
                        f"The game at {self.host}:{self.port} sent nothing for"
                        f" {self.timeout_s:g} s: no other program asked it for a game"
                        " with an outside player on this side."
                    )
                index = ready[0]
                if not held[index].is_dismissed():
                    yield index, held
                    return
                del held[index]
        sides = " or ".join(f"P{index + 1}" for index in places)
        raise GameError(
            f"The game did not use {name} as {sides}. Another client took the place, or"
            " the game was played without it, or the game has closed."
        )
