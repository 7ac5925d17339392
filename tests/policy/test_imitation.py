import dataclasses

import numpy as np
import pytest

from catneuro.tasks.fighter.players import NetworkPlayer
from fightingice_bridge.arena import BuiltIn
from fightingice_bridge.game.actions import Action
from fightingice_bridge.matches import Match
from fightingice_bridge.rounds import UNKNOWN_KEY
from policy.errors import PolicyError
from policy.imitation import imitate


def rounds_against(opponent, tabby, count):
    return list(
        next(
            Match((BuiltIn.RANDOM, opponent), (tabby, tabby), "7.1").groups(
                count, "both", 0
            )
        ).rounds()
    )


def shares_of_actions(rounds):
    actions = np.concatenate(
        [played.player("action")[:, 1 - played.our_side] for played in rounds]
    )
    return np.bincount(actions, minlength=len(Action)) / len(actions)


def test_an_imitation_plays_like_its_original_without_its_keys(new_league, tabby, pool):
    rounds = rounds_against(BuiltIn.LOOK_AHEAD, tabby, 20)
    for played in rounds:
        played.keys[:] = UNKNOWN_KEY
    copy = imitate(rounds, new_league().matchup, NetworkPlayer.untrained, 0)
    original, copied, chance = (
        shares_of_actions(each)
        for each in (
            rounds,
            *(rounds_against(p, tabby, 20) for p in (copy.player, BuiltIn.RANDOM)),
        )
    )
    assert np.abs(copied - original).sum() < 0.5 * np.abs(chance - original).sum()

    league = new_league(fixed=[copy])
    assert [
        each.player is copy.player for each in league.opponents(0, 0, league.rng())
    ].count(True) == 5
    league.run_iteration(0, pool)
    assert league.rows > 1000


def test_matches_of_other_characters_or_of_none_are_refused(new_league, tabby):
    matchup = new_league(opponent=dataclasses.replace(tabby, name="TOM")).matchup
    with pytest.raises(PolicyError, match="we are learning TABBY against TOM"):
        imitate(
            rounds_against(BuiltIn.RANDOM, tabby, 1),
            matchup,
            NetworkPlayer.untrained,
            0,
        )
    with pytest.raises(PolicyError, match="0 decisions"):
        imitate([], matchup, NetworkPlayer.untrained, 0)
