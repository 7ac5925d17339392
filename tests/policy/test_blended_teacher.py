from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from fightingice_bridge import layouts
from fightingice_bridge.measures import MEASURE_NAMES
from fightingice_bridge.model import Model
from fightingice_bridge.observation import encode
from policy.blended_teacher import BlendedTeacher
from policy.table import read_table, write_table
from policy.table_building import build_table


@pytest.mark.parametrize(
    ("lead", "bold_share"), [(-300, 0), (-110, 0), (0, 5 / 8), (300, 8 / 11)]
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

    def favouring(choice):
        logits = np.eye(2, dtype=np.float32)[[choice]]
        return SimpleNamespace(layout=layout, logits=lambda *_: logits.copy())

    ((careful, bold),) = BlendedTeacher(favouring(0), favouring(1)).logits(
        slots, values
    )
    assert bold / (careful + bold) == pytest.approx(bold_share, abs=1e-5)


def test_a_table_with_a_bold_policy_is_taught_by_the_blend(new_league, pool, tmp_path):
    table = build_table(new_league(), pool)
    bold = build_table(new_league(seed=1), pool).teacher
    write_table(replace(table, bold=bold), tmp_path / "table.parquet")
    teacher = read_table(tmp_path / "table.parquet").whole_teacher()
    rows = table.slots, table.values
    blend = BlendedTeacher(Model(table.teacher), Model(bold))
    np.testing.assert_equal(teacher.logits(*rows), blend.logits(*rows))
    assert (teacher.logits(*rows) != table.whole_teacher().logits(*rows)).any()
