"""Noticing that a store has stopped answering."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

from catneuro.runs.errors import RunError
from catneuro_base import clock

Client = TypeVar("Client")

# These move files, or wait for the store to do so.
_SLOW_CALLS = (
    "log_artifact",
    "log_model_artifacts",
    "download_artifacts",
    "create_model_version",
)
_SLOW_FACTOR = 6


class Watch:
    """Times the calls that one thread makes to a store, for another thread to read.

    Our own work between the calls, such as a match, is never held against the store.

    Args:
        patience_s: How long the store may take over one call.

    Attributes:
        overdue_at: When the call in progress will be overdue, on `clock.now`.
        given_up: Whether nobody waits for the store any more.

    Example:
        >>> watch = Watch(15)
        >>> watch.call(sorted, [2, 1])
        [1, 2]
    """

    def __init__(self, patience_s: float) -> None:
        self.patience_s = patience_s
        self.overdue_at = math.inf
        self.given_up = False

    def call(self, function: Callable[..., Any], *given: Any, **named: Any) -> Any:
        patience_s = self.patience_s
        if function.__name__ in _SLOW_CALLS:
            patience_s *= _SLOW_FACTOR
        self.overdue_at = clock.now() + patience_s
        try:
            answer = function(*given, **named)
        finally:
            self.overdue_at = math.inf
        if self.given_up:
            raise RunError("The run's folder is no longer this thread's to write in.")
        return answer

    def give_up(self) -> None:
        """Have the call in progress fail, if it ever returns."""
        self.given_up = True

    def watching(self, client: Client) -> Client:
        """The client, with every call of its methods timed."""
        return cast(Client, _Watched(client, self))


class _Watched:
    def __init__(self, client: Any, watch: Watch) -> None:
        self._client = client
        self._watch = watch

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._client, name)
        if not callable(found):
            return found
        return functools.partial(self._watch.call, found)
