"""The Cultural Algorithm as an Optuna sampler."""

from catneuro.sampler.cultural import CulturalSampler

__all__ = ["CulturalSampler"]
