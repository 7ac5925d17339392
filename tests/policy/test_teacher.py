from types import SimpleNamespace

import numpy as np
import pytest

from fightingice_bridge import layouts
from fightingice_bridge.measures import MEASURE_NAMES
from fightingice_bridge.observation import encode
from policy.teacher import Teacher, sees_the_lead


@pytest.mark.parametrize(
    ("lead", "bold_share"), [(-300, 0), (-70, 0), (0, 0.4), (300, 0.95)]
)
def test_the_bold_policy_counts_for_nothing_once_the_player_is_far_behind(
    tabby, lead, bold_share
):
    layout = layouts.with_round(layouts.standard(tabby, tabby))
    measures = np.full(len(MEASURE_NAMES), 7, np.int32)
    measures[MEASURE_NAMES.index("lead")] = lead
    slots = np.empty((1, layout.entries), np.int16)
    values = np.empty((1, layout.entries), np.float32)
    encode(measures, layout.encoder, slots[0], values[0])

    def sure_of(choice):
        """The last choice, which it would like even more, is not legal."""
        logits = np.array([[0, 0, 90]], np.float32)
        logits[0, choice] = 30
        return SimpleNamespace(layout=layout, logits=lambda *_: logits)

    legal = np.array([[True, True, False]])
    (mixed,) = Teacher(sure_of(0), sure_of(1)).probabilities(slots, values, legal)
    assert mixed == pytest.approx([1 - bold_share, bold_share, 0], abs=1e-5)


def test_earlier_layouts_do_not_see_the_lead(tabby):
    assert not sees_the_lead(layouts.standard(tabby, tabby))
    assert not sees_the_lead(layouts.thesis())
