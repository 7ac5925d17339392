"""The error that this package raises for bad input."""

from catneuro_base.errors import CATNeuroError


class CATGameError(CATNeuroError):
    """An optimisation or a study cannot go on. The message names the cause."""
