import numpy as np

from catneuro.report.fights import action_counts, by_round
from catneuro.tasks.fighter.analysis import fights_of, play_fights
from fightingice_bridge.arena import BuiltIn
from fightingice_bridge.match_log import read_rounds
from fightingice_bridge.matches import Match
from fightingice_bridge.model import Model


def test_relative_scores_are_those_of_the_same_match(model_file):
    model = Model(model_file)
    rounds = by_round(play_fights(model, BuiltIn.RANDOM, model.matchup, 6, seed=3))
    match = Match(
        (model, BuiltIn.RANDOM),
        (model.matchup.character, model.matchup.opponent),
        model.matchup.rules,
    )
    assert rounds.relative_score.tolist() == match.score(6, 3).hp_differences.tolist()
    assert rounds.side.tolist() == [0, 1] * 3


def test_an_idle_opponent_lands_nothing_and_never_attacks_on_either_side(model_file):
    fights = play_fights(BuiltIn.LOOK_AHEAD, BuiltIn.IDLE, Model(model_file).matchup, 2)
    assert (by_round(fights).hits_landed > 5).all()
    assert not by_round(fights).hits_taken.any()
    assert "offence" in action_counts(fights)
    assert set(action_counts(fights, ours=False).index.get_level_values("kind")) == {
        "defence",
        "tactical",
    }


def test_hits_in_the_real_game_s_rounds_are_where_its_own_counter_rises(shared_game):
    played = [
        each
        for path in sorted(shared_game.glob("traces/*.npz"))[:4]
        for each in read_rounds(path, shared_game)
    ]
    rises = np.array(
        [(np.diff(each.player("hit_count"), axis=0) > 0).sum(0) for each in played]
    )
    hits = by_round(fights_of(played))[["hits_landed", "hits_taken"]].to_numpy()
    assert rises.sum() > 50
    assert (hits >= rises).all()
    # the counter can be reset in the frame of a hit
    assert hits.sum() <= 1.03 * rises.sum()
