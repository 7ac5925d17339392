import json
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fightingice_bridge import layouts
from fightingice_bridge.arena import Arena, BuiltIn, new_bouts, rosters_of
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.measures import ABSENT, MEASURE_NAMES
from fightingice_bridge.model import Model
from fightingice_bridge.observation import Feature, Layout, densify, encode


def observed(feature, distance):
    layout = Layout({"unit": (feature,)})
    measures = np.zeros(len(MEASURE_NAMES), np.int32)
    measures[MEASURE_NAMES.index("distance")] = distance
    slots = np.zeros((1, layout.entries), np.int16)
    values = np.zeros((1, layout.entries), np.float32)
    encode(measures, layout.encoder, slots[0], values[0])
    return densify(slots, values, layout.width)[0]


@given(
    st.lists(st.integers(-50, 50), min_size=2, max_size=6, unique=True).map(sorted),
    st.integers(-200, 200),
)
def test_each_kind_of_feature_keeps_its_meaning(points, distance):
    points, held = tuple(points), min(max(distance, points[0]), points[-1])
    bins = observed(Feature("distance", "bins", points), distance)
    assert (bins.sum(), bins @ points) == pytest.approx((1, held), abs=1e-4)
    assert observed(Feature("distance", "flags", points), distance).tolist() == [
        each == distance for each in points
    ]
    assert observed(
        Feature("distance", "scalar", (-60, 60)), distance
    ) == pytest.approx(np.clip(distance / 60, -1, 1))


@pytest.mark.parametrize("kind", ["flags", "bins", "scalar"])
def test_an_absent_measure_sets_nothing(kind):
    assert not observed(Feature("distance", kind, (-5, 5)), ABSENT).any()


def test_the_dissertations_inputs_are_72_in_eight_units():
    assert [unit.width for unit in layouts.thesis().units] == [
        9,
        11,
        1,
        9,
        11,
        7,
        12,
        12,
    ]


def test_both_sides_see_the_same_at_the_start(tabby, model_file):
    rosters = rosters_of(tabby, tabby, "7.1")
    bouts = new_bouts(rosters, np.array([0, 1]), np.zeros(2, int), 400)
    decisions, _ = Arena(rosters, (Model(model_file), BuiltIn.IDLE), 2).advance(bouts)
    assert (decisions.slots[0] == decisions.slots[1]).all()
    assert (decisions.values[0] == decisions.values[1]).all()


def test_a_layout_survives_json_unless_it_reads_an_unknown_measure(tabby):
    layout = layouts.standard(tabby, tabby)
    text = json.dumps(asdict(layout))
    assert Layout.from_json(json.loads(text)) == layout
    with pytest.raises(GameError, match="mood, which needs a newer CATNeuro"):
        Layout.from_json(json.loads(text.replace('"rise"', '"mood"')))
