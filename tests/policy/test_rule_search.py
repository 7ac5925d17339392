import numpy as np

from fightingice_bridge.arena import Arena, BuiltIn, rosters_of
from fightingice_bridge.choices import CHOICES
from fightingice_bridge.game.actions import Action
from fightingice_bridge.matches import Match
from fightingice_bridge.rule_tables import TABLE_SHAPE, RuleTables
from fightingice_bridge.scripted import one_move_player
from policy.opponents import Opponent, OpponentKind
from policy.rule_search import RuleSearch
from policy.streams import Streams


def lead_against(player, opponent, tabby, rounds):
    return Match((player, opponent), (tabby, tabby), "7.1").score(rounds, 0)


def test_a_table_of_one_move_plays_as_the_function_of_that_move_does(tabby):
    move = CHOICES.index(Action.STAND_B)
    table = RuleTables(np.full((1, *TABLE_SHAPE), move, np.int8))
    ours, function = (
        lead_against(player, BuiltIn.RANDOM, tabby, 6).hp_differences.tolist()
        for player in (table, one_move_player("STAND_B"))
    )
    assert ours == function


def gain_by_evolving(search, tabby, rng, rounds):
    rosters = rosters_of(tabby, tabby, "7.1")
    before = lead_against(search, BuiltIn.RANDOM, tabby, rounds)
    streams = Streams([rosters], 64)
    for _ in range(80):
        bouts = streams.next_stretch(0, Opponent(search, OpponentKind.RULES), rng)
        Arena(rosters, (BuiltIn.RANDOM, search), 64).run(bouts)
    after = lead_against(search, BuiltIn.RANDOM, tabby, rounds)
    return after.mean_hp_difference - before.mean_hp_difference


def test_the_tables_grow_stronger_against_the_player_that_they_meet(tabby):
    rng = np.random.default_rng(0)
    assert gain_by_evolving(RuleSearch(64, rng), tabby, rng, 128) > 80


def test_stallers_never_attack_and_come_to_lose_less(tabby):
    rng = np.random.default_rng(0)
    search = RuleSearch(64, rng, attacks=False)
    assert gain_by_evolving(search, tabby, rng, 512) > 20
    assert all(CHOICES[choice] < Action.THROW_A for choice in np.unique(search.tables))
