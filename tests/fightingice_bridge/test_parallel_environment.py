import copy

import numpy as np
import pytest

from fightingice_bridge import FightEnv
from fightingice_bridge.game.errors import GameError

checks = pytest.importorskip("pettingzoo.test")

from fightingice_bridge import ParallelFightEnv  # noqa: E402


@pytest.mark.filterwarnings("error")
def test_it_passes_pettingzoos_checks():
    checks.parallel_api_test(ParallelFightEnv(), num_cycles=3600)
    checks.parallel_seed_test(ParallelFightEnv)


def test_a_round_is_that_of_the_single_environment_with_the_same_actions():
    single = FightEnv(lambda view: view.legal[-1], side="p2")
    both = ParallelFightEnv()
    observation, _ = single.reset()
    observations, infos = both.reset()
    rng = np.random.default_rng(0)
    totals = np.zeros(2)
    while both.agents:
        actions = {"p1": np.flatnonzero(infos["p1"]["action_mask"])[-1]}
        if infos["p2"]["must_act"]:
            np.testing.assert_array_equal(observations["p2"], observation)
            actions["p2"] = rng.choice(np.flatnonzero(infos["p2"]["action_mask"]))
            observation, _, *ending, info = single.step(actions["p2"])
        observations, rewards, terminated, truncated, infos = both.step(actions)
        totals += list(rewards.values())
    assert [terminated["p2"], truncated["p2"]] == ending
    assert infos["p2"]["hp"].tolist() == info["hp"].tolist() != [400, 400]
    lead = info["hp"][0] - info["hp"][1]
    assert totals.tolist() == [-lead, lead]


def test_it_is_drawn_and_copied_and_refuses_bad_actions():
    env = ParallelFightEnv(render_mode="rgb_array")
    env.reset()
    twin = copy.deepcopy(env)
    for actions, message in (({"p1": 0}, "p2"), ({"p1": 0, "p2": 43}, "0 to 42")):
        with pytest.raises(GameError, match=message):
            env.step(actions)
    env.step({"p1": 1, "p2": 1})
    assert (env.render() != twin.render()).any()
    twin.step({"p1": 1, "p2": 1})
    np.testing.assert_array_equal(env.render(), twin.render())
