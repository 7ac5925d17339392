"""Collective Learning Automata, Tactic-Based Learning and the TruthTable game."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "automaton": ["Automaton", "Belief", "Tactic"],
        "errors": ["AutomatonError"],
        "settings": ["Settings", "Thresholds"],
    },
)
