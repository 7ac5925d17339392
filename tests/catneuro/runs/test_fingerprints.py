import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catneuro.data.files import read_table
from catneuro.runs.errors import RunError
from catneuro.runs.files import digest
from catneuro.runs.fingerprints import differences, find_again, outline


def people(rows=100):
    return pd.DataFrame(
        {
            "age": np.arange(rows) % 70,
            "town": [f"t{row % 9}" for row in range(rows)],
            "note": "",
        }
    )


@given(
    st.integers(1, 3000),
    st.floats(0, 0.999),
    st.sampled_from(["age", "town", "note"]),
    st.booleans(),
)
def test_one_changed_cell_is_placed(tmp_path_factory, rows, where, column, as_csv):
    def seen(frame):
        if as_csv:
            frame.to_csv(
                path := tmp_path_factory.mktemp("given") / "t.csv", index=False
            )
        return outline(read_table(path, ["age"]) if as_csv else frame)

    row = int(where * rows)
    changed = people(rows)
    changed.loc[row, column] = 99 if column == "age" else "x"
    assert differences(seen(people(rows)), seen(people(rows))) == ""
    said = differences(seen(people(rows)), seen(changed))
    first, last = re.fullmatch(
        rf"cells differ in '{column}'; first in rows? (\d+)(?: to (.*))?", said
    ).groups()
    last = rows + as_csv if last == "the end" else int(last or first)
    assert int(first) <= row + 1 + as_csv <= last < int(first) + 13


@pytest.mark.parametrize(
    ("other", "said"),
    [
        (people(1200), "it has 1,200 rows, not 100"),
        (
            people().rename(columns={"age": "years"}),
            "it lacks the column 'age'; it has the new column 'years'",
        ),
        (people().iloc[:, ::-1], "its columns are in another order"),
        (people().assign(note=[[1]] * 100), "cells differ in 'note'; first in row 1"),
    ],
)
def test_another_shape_is_named(other, said):
    assert differences(outline(people()), outline(other)) == said


def test_a_file_is_found_by_its_content_where_it_moved_with_the_run(tmp_path):
    was = tmp_path / "old/data/t.csv"
    now = tmp_path / "new/data/t.csv"
    for path, text in ((was, "other"), (now, "same")):
        path.parent.mkdir(parents=True)
        path.write_text(text)
    known = {"sha256": digest(now)}
    assert find_again(was, known, tmp_path / "new/runs/run") == now
    now.unlink()
    with pytest.raises(RunError, match="its bytes have changed"):
        find_again(was, known, tmp_path / "new/runs/run")
    was.unlink()
    with pytest.raises(RunError, match="no longer there"):
        find_again(was, known, tmp_path / "new/runs/run")


def test_a_run_that_began_on_windows_finds_its_file_here(tmp_path):
    now = tmp_path / "t.csv"
    now.write_text("same")
    was = Path(r"C:\Users\me\t.csv")
    assert find_again(was, {"sha256": digest(now)}, tmp_path / "runs/run") == now
