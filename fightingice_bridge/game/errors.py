"""The error that the bridge raises for bad input."""

from catneuro_base.errors import CATNeuroError


class GameError(CATNeuroError):
    """A game folder, character, model, log or connection cannot be used.

    The message names the cause.
    """
