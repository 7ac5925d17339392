"""The error that networks and operations raise for bad input."""

from catneuro_base.errors import CATNeuroError


class NetworkError(CATNeuroError):
    """A network or one of its layers cannot be used. The message names the cause."""
