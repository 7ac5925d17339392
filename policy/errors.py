"""The error that this package raises for bad input."""

from catneuro_base.errors import CATNeuroError


class PolicyError(CATNeuroError):
    """A policy table cannot be made or read. The message names the cause."""
