from concurrent.futures import ThreadPoolExecutor

import pytest

from catneuro.tasks.fighter.players import NetworkPlayer
from policy.league import League
from policy.matchups import matchup_of
from policy.settings import LearnSettings


@pytest.fixture(scope="session")
def pool():
    with ThreadPoolExecutor(2) as pool:
        yield pool


@pytest.fixture(scope="session")
def new_league(tabby):
    def make(opponent=tabby, seed=0, fixed=(), further=(), **settings):
        small = {"episodes": 6, "teacher": [32], "value": [16], "table_rows": 2000}
        settings = LearnSettings(**small | settings)
        return League(
            matchup_of(tabby, opponent, "7.1", settings, further),
            settings,
            NetworkPlayer.untrained,
            seed,
            fixed,
        )

    return make
