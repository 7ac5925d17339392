"""The flow of knowledge between communities (Waris, 7.5.3): their importance, and
explorative balance.
"""

from collections.abc import Sequence

import networkx as nx
import numpy as np

from catneuro.culture.society import Floats, Integers

CATEGORIES = ("explorative", "neutral", "exploitative")
NEUTRAL = 3
_DAMPING = 0.85


def _members(community: int) -> list[int]:
    return [
        source for source in range(community.bit_length()) if community >> source & 1
    ]


def community_names(letters: Sequence[str]) -> list[str]:
    """A label such as D_N_T for each bit mask. The empty community is *."""
    return [
        "_".join(sorted(letters[k] for k in _members(mask))) or "*"
        for mask in range(1 << len(letters))
    ]


def community_exploration(exploration: Sequence[float]) -> Floats:
    """Listing 7-1: for each bit mask, the mean place of its sources on the scale from 1
    (exploits) to 5 (explores).
    """
    return np.array(
        [
            np.mean([exploration[k] for k in _members(mask)] or 0)
            for mask in range(1 << len(exploration))
        ]
    )


def category_of(exploration: Floats) -> Integers:
    """Indices into `CATEGORIES`."""
    return 1 - np.sign(exploration - NEUTRAL).astype(np.int64)


def category_flows(transitions: Integers, categories: Integers) -> Floats:
    """Transitions between the three categories, as shares of all transitions."""
    member = np.eye(len(CATEGORIES))[categories]
    return member.T @ transitions @ member / max(transitions.sum(), 1)


def importance(transitions: Integers) -> dict[int, float]:
    """The PageRank of every community that was seen."""
    graph = nx.from_numpy_array(transitions, create_using=nx.DiGraph)
    graph.remove_nodes_from(list(nx.isolates(graph)))
    return nx.pagerank(graph, alpha=_DAMPING, tol=1e-10, max_iter=1000)
