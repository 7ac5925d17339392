"""Finding out whether the cores or a GPU train a search's candidates faster."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from catneuro.training.trainer import Engine
from catneuro_base import clock


class FastestEngine:
    """Tries each engine once on each kind of work, and then takes the faster.

    The one in use is timed every time, so it is left if it falls behind.

    Args:
        engines: They are tried in this order.

    Example:
        >>> fastest = FastestEngine(Engine(), Engine(group_size=36))
        >>> with fastest.timed("first leg", amount=1000) as engine:
        ...     engine.together
        1
    """

    def __init__(self, *engines: Engine) -> None:
        self._engines = engines
        self._paces: dict[Hashable, list[float]] = {}

    @contextmanager
    def timed(self, kind: Hashable, amount: float) -> Iterator[Engine]:
        """The engine for that amount of work, which the block must do."""
        paces = self._paces.setdefault(kind, [0.0] * len(self._engines))
        choice = paces.index(min(paces))
        began = clock.now()
        yield self._engines[choice]
        paces[choice] = (clock.now() - began) / amount
