import dataclasses

import numpy as np
import pandas as pd
import pytest

from fightingice_bridge.model import Model
from policy import table as module
from policy.errors import PolicyError
from policy.selection import probabilities
from policy.table import read_table, write_table
from policy.table_building import build_table


@pytest.fixture(scope="module")
def table(new_league, pool):
    league = new_league()
    league.run_iteration(0, pool)
    return build_table(league, pool)


def test_rows_hold_the_teachers_distribution_over_legal_actions(table):
    legal = ~np.isnan(table.probabilities)
    expected = probabilities(
        Model(table.teacher).logits(table.slots, table.values), legal
    )
    np.testing.assert_allclose(np.nan_to_num(table.probabilities), expected, atol=1e-5)
    assert len(table) == 2000
    assert 2 <= legal.sum(1).min() <= legal.sum(1).max() <= 27
    assert (np.diff(table.episodes) >= 0).all()


def test_a_table_comes_back_whole_and_other_tools_can_read_it(table, tmp_path):
    write_table(table, tmp_path / "table")
    np.testing.assert_equal(vars(read_table(tmp_path / "table")), vars(table))
    row = pd.read_parquet(tmp_path / "table").iloc[0]
    assert row["probabilities"][row["legal"]].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("column", "value"), [("slots", 30_000), ("values", np.inf), ("probabilities", 2)]
)
def test_an_impossible_row_is_named(table, tmp_path, column, value):
    array = getattr(table, column).copy()
    array[17, 0] = value
    write_table(dataclasses.replace(table, **{column: array}), tmp_path / "table")
    with pytest.raises(PolicyError, match="Row 17 "):
        read_table(tmp_path / "table")


def test_other_files_are_refused(table, tmp_path, monkeypatch):
    write_table(table, tmp_path / "table")
    content = (tmp_path / "table").read_bytes()
    (tmp_path / "cut").write_bytes(content[:5000])
    (tmp_path / "altered").write_bytes(content[:5000] + bytes(8) + content[5008:])
    pd.DataFrame({"a": [1]}).to_parquet(tmp_path / "other")
    for name, message in {
        "none": "no policy",
        "cut": "damaged",
        "altered": "damaged",
        "other": "but not a",
    }.items():
        with pytest.raises(PolicyError, match=message):
            read_table(tmp_path / name)
    monkeypatch.setattr(module, "FORMAT_VERSION", 0)
    with pytest.raises(PolicyError, match=r"format 2.*Upgrade"):
        read_table(tmp_path / "table")
