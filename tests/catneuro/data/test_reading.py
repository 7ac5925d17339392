import datetime as dt
import gzip

import numpy as np
import pandas as pd
import pytest

from catneuro.data import limits
from catneuro.data.cells import Cells, Form
from catneuro.data.files import read_table
from catneuro.data.frames import as_frame, find_columns
from catneuro.data.rows import DataError

CLEAN = "size,day,town,sold\n1234.5,2024-01-13,Köln,yes\n-0.25,2024-02-03,Bonn,no\n,,Bonn,no\n"
NAN = np.nan


def seconds(*parts):
    return dt.datetime(*parts, tzinfo=dt.UTC).timestamp()


def assert_is_the_clean_table(path, encoding="utf-8"):
    frame = as_frame(read_table(path, ["sold"], encoding))
    size, day, town = (
        Cells(frame).read(name)[1]
        for name in find_columns(frame, ["size", "day", "town"])
    )
    np.testing.assert_array_equal(size, [1234.5, -0.25, NAN])
    np.testing.assert_array_equal(day, [seconds(2024, 1, 13), seconds(2024, 2, 3), NAN])
    assert ([each.strip() for each in town], frame.shape) == (
        ["Köln", "Bonn", "Bonn"],
        (3, 4),
    )


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "german": "size;day;town;sold\n1.234,5;13.01.2024;Köln;yes\n-0,25;03.02.2024;Bonn;no\n;;Bonn;no\n",
    "american": 'size,day,town,sold\n"$1,234.50",1/13/24,Köln,yes\n($0.25),2/3/24,Bonn,no\nNA,N/A,Bonn,no\n',
    "windows": "\N{BOM}" + CLEAN.replace("\n", "\r\n"),
    "titled": "Houses sold, by town, 2024\nsold\n,,,\n" + CLEAN,
    "hinted": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("yes\n", "yes\n\n,,,\n  \n") + "\n\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "header spelling": CLEAN.replace("size,day,town,sold", " SIZE ,Day,Town ,Sold"),
    "spaces": CLEAN.replace(",", ", "),
    "repeated header": CLEAN.replace("yes\n", "yes\nsize,day,town,sold\n"),
    "named months": (
        CLEAN.replace("2024-01-13", "13 Jan 2024").replace(
            "2024-02-03", '"February 3, 2024"'
        )
    ),
    "zones": (
        CLEAN.replace("2024-01-13", "2024-01-13T01:00:00+01:00").replace(
            "2024-02-03", "2024/2/3 0:00"
        )
    ),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, how):
    (tmp_path / "t.csv").write_bytes(SAVED[how].encode())
    assert_is_the_clean_table(tmp_path / "t.csv")


def test_gzip_parquet_and_named_encodings(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert_is_the_clean_table(tmp_path / "t.csv.gz")
    pd.read_csv(tmp_path / "t.csv.gz", parse_dates=["day"]).set_index("day").to_parquet(
        tmp_path / "t.parquet"
    )
    assert_is_the_clean_table(tmp_path / "t.parquet")
    for encoding in ("cp1252", "utf-16"):
        (tmp_path / "t.csv").write_bytes(CLEAN.encode(encoding))
        assert_is_the_clean_table(tmp_path / "t.csv", encoding)
        with pytest.raises(DataError, match="--encoding"):
            read_table(tmp_path / "t.csv", ["sold"])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.csv", CLEAN + "1,2\n", "Row 5 of .* has 2 cells"),
        ("t.csv", CLEAN.replace("Köln", "Köln, Rhein"), "Row 2 of .* has 5 cells"),
        ("t.csv", "", "is empty"),
        ("t.csv", "size,sold\n", "no rows"),
        ("t.xlsx", CLEAN, "spreadsheet"),
        ("t.parquet", CLEAN, "cannot be read"),
        ("t.csv.gz", CLEAN, "cannot be read"),
        ("t.csv", "sold" + ",x" * 10_000, "over 10,000 columns"),
    ],
    ids=lambda value: value[:12],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(
    tmp_path, name, text, cause
):
    (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(DataError, match=cause):
        read_table(tmp_path / name, ["sold"])


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    (tmp_path / "t.csv").write_text(CLEAN, encoding="utf-8")
    with pytest.raises(DataError, match="over 2 rows"):
        read_table(tmp_path / "t.csv", ["sold"])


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
        DataError, match=r"'12 kg' in row 40 of the column 'c' is not a number"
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
