"""Dense layers."""

from catneuro.genome.graph import Dense

__all__ = ["Dense"]
