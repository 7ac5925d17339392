"""Made-up rows and populations, for the tests of groups."""

import functools
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
import torch

from catneuro.data.rows import Rows
from catneuro.genome.lowering import Lowering
from catneuro.network.values import Input
from catneuro.network.weights import initial_weights
from catneuro.ops.activation import Activation
from catneuro.ops.norm import Normalise
from catneuro.runs.graph_search import graph_evolution
from catneuro.runs.search_settings import SearchSettings
from catneuro.search.ranking import Score
from catneuro.training.group.member import GroupMember, grouped

INPUTS = (
    Input("x", (6,)),
    Input("bins", (3,), levels=(9, 1, 4), ordered=True),
    Input("kinds", (2,), levels=(3, 11)),
    Input("s", (20,), entries=3),
)
ROWS = 256
OUTPUTS = 5
BATCH = 16
LOWERING = Lowering(INPUTS, OUTPUTS, 40)
DEVICES = [
    "cpu",
    pytest.param(
        "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
    ),
]
everywhere = pytest.mark.parametrize("device", DEVICES)


def made_up_rows():
    rng = np.random.default_rng(0)
    parts = (
        rng.normal(size=(ROWS, 6)),
        rng.random((ROWS, 3)) * [9, 1, 4],
        rng.integers([3, 11], size=(ROWS, 2)),
    )
    odds = np.where(
        rng.random((ROWS, OUTPUTS)) < [0, 0.2, 0.2, 0.2, 0.2],
        np.nan,
        np.exp(2 * parts[0][:, :OUTPUTS]),
    )
    slots = rng.integers(20, size=(ROWS, 3)).astype("i2")
    values = rng.random((ROWS, 3), "f4")
    targets = (odds / np.nansum(odds, 1, keepdims=True)).astype("f4")
    return Rows(
        np.hstack(parts).astype("f4"),
        slots,
        values,
        targets,
        0.5 + rng.random((ROWS, 1), "f4"),
    )


DATA = made_up_rows()
ALL = np.arange(ROWS)


@functools.cache
def population(seed, dropouts=(0.0,)):
    """Candidates after some generations of drift."""
    space = {
        "widths": (3, 30),
        "activations": get_args(Activation),
        "norm_probability": 0,
    }
    chosen = SearchSettings(
        population=12, brood=1, space=space | {"recipes": {"dropouts": dropouts}}
    )
    evolution = graph_evolution(chosen, LOWERING, seed)
    rng = np.random.default_rng(seed)
    for _ in range(5):
        for each in evolution.ask_generation():
            evolution.tell(each.number, Score((1 + rng.random(), 1)))
    return evolution.ask_generation()


def normalised(network, over):
    *body, output = network.ops
    norm = Normalise("norm", output.sources[-1:], over)
    return replace(
        network,
        ops=(*body, norm, replace(output, sources=(*output.sources[:-1], "norm"))),
    )


def networks_of(seed, dropouts=(0.0,)):
    """With every kind of operation among them."""
    networks = [LOWERING(each.assembly) for each in population(seed, dropouts)]
    return [
        normalised(*pair)
        for pair in zip(networks, ("batch", "layer") * 3, strict=False)
    ] + networks[6:]


def started(networks, device="cpu", loss="divergence"):
    rng = np.random.default_rng(0)
    noisy = (
        {
            name: w + rng.uniform(0, 0.1, w.shape).astype("f4")
            for name, w in initial_weights(each, rng).items()
        }
        for each in networks
    )
    return [
        GroupMember(network, weights, loss, device)
        for network, weights in zip(networks, noisy, strict=True)
    ]


def batches_for(steps, updates):
    return np.random.default_rng(1).integers(ROWS, size=(updates, len(steps), BATCH))


def train(steps, updates=6, rates=0.01):
    group = grouped(steps)
    group.train(
        DATA,
        batches_for(steps, updates),
        np.full((updates, len(steps)), rates),
        [0.1] * len(steps),
    )
    return group
