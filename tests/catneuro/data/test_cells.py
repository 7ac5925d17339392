import datetime as dt

import numpy as np
import pandas as pd
import pytest

from catneuro.data.cells import Cells, Form
from catneuro.data.frames import as_frame, find_columns
from catneuro.data.rows import DataError

NAN = np.nan


def seconds(*parts):
    return dt.datetime(*parts, tzinfo=dt.UTC).timestamp()


def read(cells, known=None, other=None, **options):
    return Cells(pd.DataFrame({"c": cells, "other": other}), **options).read("c", known)


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1"] * 3000 + ["1.5"], "number", [1] * 3000 + [1.5]),
        (["1.234", "2.345"], "number", [1.234, 2.345]),
        (["1 234,5", "\N{MINUS SIGN}2,5 €", "-"], "number", [1234.5, -2.5, NAN]),
        (["1,234,567", "1,234"], "number", [1234567, 1234]),
        (["12.5%", "3 %"], "number", [0.125, 0.03]),
        (["inf", "-1e3", "?"], "number", [np.inf, -1000, NAN]),
        (["TRUE", "false", ""], "boolean", [1, 0, NAN]),
        ([True, None, False], "boolean", [1, NAN, 0]),
        (pd.array([1, None], "Int64"), "number", [1, NAN]),
        (pd.to_timedelta(["1min", None]), "number", [60, NAN]),
        ([dt.date(1970, 1, 2), None], "date", [86_400, NAN]),
        (
            ["9999-12-31", "1/1/1970 1:00 PM"],
            "date",
            [seconds(9999, 12, 31), 13 * 3600],
        ),
    ],
)
def test_cells_get_their_kind_and_value(cells, kind, values):
    form, got = read(cells)
    assert form.kind == kind
    np.testing.assert_array_equal(got, values)


@pytest.mark.parametrize(
    "cells",
    [["1", "2", "3", "4", "more"], ["1.2.10", "1.3.11"], pd.Categorical([1, 2])],
)
def test_some_cells_with_digits_are_categories(cells):
    assert read(cells)[0].kind == "category"


def test_what_is_ambiguous_is_settled_by_the_table_or_the_user_and_else_refused():
    with pytest.raises(DataError, match=r"'1,234' in row 1 .*--decimal"):
        read(["5", "1,234"])
    assert (
        read(["1,234"], decimal=",")[1] == read(["1,234"], other=["0,5"])[1] == [1.234]
    )
    assert (
        read(["1.234"], other=["0,5"])[1]
        == read(["1,234"], Form("number", "."))[1]
        == [1234]
    )
    with pytest.raises(DataError, match=r"'01/02/2024' in row 0 .*--dates"):
        read(["01/02/2024"])
    with pytest.raises(DataError, match="--dates"):
        read(["13/02/2024", "02/13/2024"])
    for settled in (
        {"dates": "dmy"},
        {"other": ["25/12/2024"]},
        {"known": Form("date", dates="dmy")},
    ):
        assert read(["01/02/2024"], **settled)[1] == [seconds(2024, 2, 1)]


def test_a_stray_cell_does_not_retype_its_column():
    with pytest.raises(
        DataError, match=r"'12 kg' in row 40 of the column 'c' is not in the unit"
    ):
        read([*map(str, range(40)), "12 kg"])
    with pytest.raises(DataError, match="'2024-13-01' in row 1"):
        read(["2024-01-01", "2024-13-01"])
    with pytest.raises(
        DataError, match="'45300' in row 1 of the column 'c' is not a date"
    ):
        read(["1700000000", "45300"], Form("date"))


def test_images_and_sequences_are_refused_by_name():
    with pytest.raises(DataError, match="Images and sequences"):
        as_frame(np.zeros((5, 8, 8)))
    with pytest.raises(DataError, match="Images and sequences"):
        read([[1, 2], [3]])


def test_a_wrong_or_repeated_name_is_explained():
    with pytest.raises(DataError, match="Did you mean 'price'"):
        find_columns(pd.DataFrame(columns=["price"]), ["prize"])
    with pytest.raises(DataError, match="more than one column called 'a'"):
        as_frame(pd.DataFrame(columns=["a", "a"]))
