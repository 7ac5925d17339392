"""The error that the automata raise for bad input."""


class AutomatonError(ValueError):
    """A setting, stimulus, evaluation or file that an automaton cannot use. The message names the cause."""
