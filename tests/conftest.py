from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_game():
    """A folder beside the checkout with the real game's character files, traces and captures."""
    folder = Path(__file__).parents[2] / "shared" / "fightingice"
    if not folder.is_dir():
        pytest.skip("the reference material in ../shared/fightingice is absent")
    return folder
