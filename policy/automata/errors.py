"""The error that the automata raise for bad input."""

from catneuro_base.errors import CATNeuroError


class AutomatonError(CATNeuroError):
    """A setting, stimulus, evaluation or file that an automaton cannot use.

    The message names the cause.
    """
