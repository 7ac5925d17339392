"""The error that jobs raise for bad input."""

from catneuro_base.errors import CATNeuroError


class RunError(CATNeuroError):
    """A job cannot start or go on.

    The message names the cause and, where there is one, the way out.
    """
