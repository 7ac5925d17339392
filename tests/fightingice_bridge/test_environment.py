import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from fightingice_bridge import FightEnv, VectorFightEnv
from fightingice_bridge.choices import CHOICES
from fightingice_bridge.game.actions import Action
from fightingice_bridge.game.errors import GameError


@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_checker(model_file):
    check_env(gymnasium.make("catneuro/Fight-v0", opponent=str(model_file)).unwrapped)


def test_standing_still_outlasts_the_idle_player_but_not_the_look_ahead():
    for opponent, ending, reward in (
        ("idle", [False, True], 0),
        ("look-ahead", [True, False], -400),
    ):
        env = FightEnv(opponent)
        total = 0.0
        ended = [False]
        env.reset(seed=0)
        while not any(ended):
            _, gain, *ended, _ = env.step(CHOICES.index(Action.STAND))
            total += gain
        assert (ended, total) == (ending, reward)


def test_rewards_add_up_to_each_rounds_result_across_resets(model_file):
    env = VectorFightEnv(16, model_file)
    rng = np.random.default_rng(0)
    observations, info = env.reset(seed=1)
    totals = np.zeros(16)
    finished = 0
    while finished < 24:
        actions = (rng.random(info["action_mask"].shape) * info["action_mask"]).argmax(
            1
        )
        observations, rewards, terminated, truncated, info = env.step(actions)
        totals += rewards
        assert observations in env.observation_space
        assert totals.tolist() == (info["hp"][:, 0] - info["hp"][:, 1]).tolist()
        finished += (terminated | truncated).sum()
        totals[terminated | truncated] = 0


def test_bad_input_is_refused():
    with pytest.raises(GameError, match="no opponent 'Thunder'"):
        FightEnv("Thunder")
    env = FightEnv()
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    env.reset()
    with pytest.raises(GameError, match="from 0 to 42"):
        env.step(43)
