"""A user's Python function as a player."""

import difflib
import reprlib
import threading
import traceback
from collections.abc import Callable

import numpy as np

from catneuro_base.plugins import import_object
from fightingice_bridge.choices import CHOICES
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.views import View, read_views

Function = Callable[[View], str]

_CHOICE_OF = {action.name: choice for choice, action in enumerate(CHOICES)}
# Users' functions need not be safe for threads.
_ONE_CALL_AT_A_TIME = threading.RLock()


class FunctionPlayer:
    """A player whose actions are chosen by a Python function.

    A bare function is accepted wherever this class is. Wrap it yourself only to name
    it, or to declare it stateless.

    Args:
        function: Takes a `View`, and returns one of the names in `view.legal`.
        name: For messages and logs. By default it is the function's own.
        stateless: Whether the function remembers nothing between calls. A match then
            plays many rounds at once, which is faster, and not one after another.

    Example:
        >>> FunctionPlayer(lambda view: view.legal[0], "statue", stateless=True).name
        'statue'
    """

    def __init__(
        self, function: Function, name: str | None = None, stateless: bool = False
    ) -> None:
        self.function = function
        self.name: str = name or getattr(function, "__name__", type(function).__name__)
        self.stateless = stateless

    @classmethod
    def load(cls, name: str) -> "FunctionPlayer":
        """Import `module:function`, which may also name a `FunctionPlayer`."""
        found = import_object(name, GameError)
        if isinstance(found, FunctionPlayer):
            return cls(found.function, name, found.stateless)
        if not callable(found) or isinstance(found, type):
            raise GameError(
                f"{name} is {reprlib.repr(found)}, not a function. A player is a"
                " function that takes a view and returns an action's name."
            )
        return cls(found, name)

    def choices(self, views: np.ndarray) -> np.ndarray:
        """Return the function's choice for each of some VIEW records."""
        with _ONE_CALL_AT_A_TIME:
            chosen = [self._choice(view) for view in read_views(views)]
        return np.array(chosen, np.int64)

    def _choice(self, view: View) -> int:
        try:
            action = self.function(view)
        except (Exception, SystemExit) as error:
            raise GameError(
                f"The player {self.name} raised {error!r} in frame"
                f" {view.frame}{_origin(error)}."
            ) from error
        if not isinstance(action, str) or action not in view.legal:
            raise GameError(
                f"The player {self.name} returned {reprlib.repr(action)} in frame"
                f" {view.frame}, {_fault(action)} It must return one of view.legal, in"
                f" which the first does nothing: {', '.join(view.legal)}."
            )
        return _CHOICE_OF[action]


def _origin(error: BaseException) -> str:
    """Say where an exception was raised, unless the call itself failed."""
    inside = traceback.extract_tb(error.__traceback__)[1:]
    if not inside:
        return ". It must take one argument, the view"
    return f", at line {inside[-1].lineno} of {inside[-1].filename}"


def _fault(action: object) -> str:
    if not isinstance(action, str):
        return "which is not an action's name."
    if action in _CHOICE_OF:
        return "which is not legal then."
    close = difflib.get_close_matches(action[:50].upper(), _CHOICE_OF, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return f"which is not an action that a player can ask for.{hint}"
