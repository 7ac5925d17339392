"""The error that jobs raise for bad input."""


class JobError(ValueError):
    """A job cannot start or go on. The message names the cause and, where there is one, the way out."""
