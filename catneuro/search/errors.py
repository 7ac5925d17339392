"""The error that this package raises for bad input."""

from catneuro_base.errors import CATNeuroError


class SearchError(CATNeuroError):
    """The search cannot go on as asked. The message names the cause."""
