"""Collective Learning Automata, Tactic-Based Learning and the TruthTable game."""
