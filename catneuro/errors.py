"""The root of CATNeuro's errors, under its public name."""

from catneuro_base.errors import CATNeuroError

__all__ = ["CATNeuroError"]
