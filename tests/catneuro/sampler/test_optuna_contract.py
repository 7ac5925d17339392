"""Optuna's own tests for any sampler."""

import pytest
from optuna.testing import pytest_samplers

from catneuro.sampler import CulturalSampler


class TestCulturalSampler(
    pytest_samplers.BasicSamplerTestCase,
    pytest_samplers.RelativeSamplerTestCase,
    pytest_samplers.MultiObjectiveSamplerTestCase,
):
    @pytest.fixture
    def sampler(self):
        """These studies are short, so the search begins after one trial."""
        return lambda: CulturalSampler(seed=0, n_startup_trials=1)
