"""The error that this package raises for bad input."""


class CATGameError(ValueError):
    """An optimisation or a study cannot go on. The message names the cause."""
