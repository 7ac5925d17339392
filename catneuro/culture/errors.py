"""The error that this package raises for bad input."""

import difflib
from collections.abc import Iterable

from catneuro_base.errors import CATNeuroError


class CultureError(CATNeuroError):
    """A topology, a game or its rules cannot be used. The message names the cause."""


def unknown(kind: str, name: str, known: Iterable[str]) -> CultureError:
    """The error for a name that is not among `known`, with the closest that is."""
    choices = list(known)
    close = difflib.get_close_matches(name, choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return CultureError(
        f"There is no {kind} {name!r}.{hint} Choose one of: {', '.join(choices)}."
    )
