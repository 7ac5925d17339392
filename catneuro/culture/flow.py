"""The flow of knowledge between communities (Waris, 7.5.3).

A community is a set of knowledge sources, held as a bit mask.
"""

from collections.abc import Sequence

import networkx as nx
import numpy as np

from catneuro.culture.society import Floats, Integers

CATEGORIES = ("explorative", "neutral", "exploitative")
NEUTRAL = 3
_DAMPING = 0.85


def _members(community: int) -> list[int]:
    """The sources whose bits are set."""
    sources = range(community.bit_length())
    return [source for source in sources if (community >> source) & 1]


def community_names(letters: Sequence[str]) -> list[str]:
    """A label such as D_N_T for each bit mask. The empty community is *."""
    names = ["*"]
    for mask in range(1, 1 << len(letters)):
        names.append("_".join(sorted(letters[k] for k in _members(mask))))
    return names


def community_exploration(exploration: Sequence[float]) -> Floats:
    """The mean exploration of each community's sources (Listing 7-1).

    The scale runs from 1 (exploits) to 5 (explores). The empty community gets 0.
    """
    means = np.zeros(1 << len(exploration))
    for mask in range(1, len(means)):
        means[mask] = np.mean([exploration[k] for k in _members(mask)])
    return means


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
