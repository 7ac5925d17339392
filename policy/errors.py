"""The error that this package raises for bad input."""


class PolicyError(ValueError):
    """A policy table cannot be made or read. The message names the cause."""
