"""The error that the bridge raises for bad input."""


class GameError(ValueError):
    """A game folder, character, model, log or connection cannot be used. The message names the cause."""
