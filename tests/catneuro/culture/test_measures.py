import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catneuro.culture import neighbours
from catneuro.culture.flow import (
    CATEGORIES,
    category_flows,
    category_of,
    community_exploration,
    community_names,
    importance,
)
from catneuro.culture.measures import (
    count_transitions,
    diffusion,
    find_communities,
    new_census,
    segregation,
)

NETWORK = neighbours(36)
deals = st.lists(st.integers(0, 4), min_size=36, max_size=36).map(
    lambda deal: np.array(deal, np.uint8)
)


def test_segregation_runs_from_an_even_mix_to_a_single_source():
    assert (
        segregation(
            new_census(neighbours(10, "ring"), 5), np.arange(10, dtype=np.uint8) % 5
        )
        == 0
    )
    census = new_census(NETWORK, 5)
    assert census.district.shape == (36, 19)
    assert segregation(census, np.zeros(36, np.uint8)) == pytest.approx(1.6)


def test_diffusion_is_2_between_opposite_corners():
    corners = np.tile([[1.0, 1.0], [-1.0, -1.0]], (2, 1))
    assert diffusion(new_census(neighbours(4, "ring"), 5), corners) == pytest.approx(2)


def mined(sources):
    """Each individual's communities, from every itemset of every neighbourhood."""
    baskets = [
        sorted(Counter(sources[[i, *NETWORK[i]]].tolist()).items()) for i in range(36)
    ]
    itemsets = [
        [items for n in range(1, 6) for items in itertools.combinations(basket, n)]
        for basket in baskets
    ]
    support = Counter(itertools.chain(*itemsets))
    frequent = {
        items
        for items, count in support.items()
        if count >= 3 and sum(dict(items).values()) >= 3
    }
    return [
        {sum(1 << source for source, _ in items) for items in frequent & set(own)}
        or {0}
        for own in itemsets
    ]


@given(deals, deals)
def test_communities_and_transitions_match_plain_itemset_mining(before, after):
    census = new_census(NETWORK, 5)
    find_communities(census, before, census.before)
    find_communities(census, after, census.after)
    count_transitions(census)
    expected = Counter(
        itertools.chain(*map(itertools.product, mined(before), mined(after)))
    )
    assert {
        link: count for link, count in np.ndenumerate(census.transitions) if count
    } == expected


def test_communities_are_named_and_classed_as_in_listing_7_1():
    names = community_names("SHDNT")
    exploration = community_exploration([1, 2, 3, 4, 5])
    classes = dict(
        zip(names, np.take(CATEGORIES, category_of(exploration)), strict=True)
    )
    assert exploration[names.index("D_H_T")] == pytest.approx(10 / 3)
    assert [classes[name] for name in ("D_H_T", "D", "H_S", "*")] == [
        *CATEGORIES,
        "exploitative",
    ]


def test_flows_and_pagerank_of_a_small_graph():
    transitions = np.array([[0, 0, 0], [0, 0, 3], [0, 0, 1]])
    assert category_flows(transitions, np.array([1, 2, 0])).tolist() == [
        [0.25, 0, 0],
        [0, 0, 0],
        [0.75, 0, 0],
    ]
    assert importance(transitions) == pytest.approx({1: 0.075, 2: 0.925})
