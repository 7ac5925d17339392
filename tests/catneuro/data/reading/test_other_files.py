"""Workbooks, Parquet and Feather, and the limits on every format."""

import datetime as dt
import gzip
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

from catneuro.data import limits
from catneuro.data.files import read_table
from catneuro.data.reading.formats import is_table
from catneuro.data.rows import DataError
from catneuro.runs.files import digest

SALES = [["size", "sold"], [1.846, "yes"], [988, "no"]]
FRAME = pd.DataFrame({"size": np.arange(24) / 4, "year": [2023] * 12 + [2024] * 12})


def workbook(path, hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if name in hidden:
            sheet.sheet_state = "hidden"
    book.save(path)
    return path


def test_a_sheet_keeps_its_cells_and_its_row_numbers(tmp_path):
    rows = [
        [],
        [None, "Sales"],
        [None, "size", "day", "at", "zip", "ok", 2024],
        [None, 1.846, dt.date(2024, 1, 13), dt.time(9, 30), "02134", True, "#DIV/0!"],
        [],
        [None, 988, dt.datetime(2024, 2, 3, 4, 5), None, 'a,\n"b', False, 0.5],
    ]
    frame = read_table(workbook(tmp_path / "T.XLSX", Data=rows), ["size"])
    assert list(frame) == ["size", "day", "at", "zip", "ok", "2024"]
    assert frame.to_numpy().tolist() == [
        ["1.846", "2024-01-13", "09:30:00", "02134", "True", "#DIV/0!"],
        ["988", "2024-02-03 04:05:00", "", 'a,\n"b', "False", "0.5"],
    ]
    assert frame.index.tolist() == [4, 6]
    assert frame.attrs["decimal"] == "."


@pytest.mark.parametrize("name", ["sales.xls", "sales.xlsb"])
def test_binary_workbooks_are_read_or_refused_if_cut(name, tmp_path):
    """They were written by xlwt and pyxlsbwriter, with a hidden sheet in front."""
    path = Path(__file__).with_name("workbooks") / name
    frame = read_table(path, ["size"])
    assert list(frame) == ["size", "day", "zip", "ok", "note"]
    assert frame.to_numpy().tolist() == [
        ["1.846", "2024-01-13", "02134", "True", "Köln, 東京"],
        ["988", "2024-02-03 04:05:00", "", "False", 'a,\n"b'],
    ]
    (tmp_path / name).write_bytes(path.read_bytes()[:2000])
    with pytest.raises(DataError, match="cannot be read as a workbook"):
        read_table(tmp_path / name, ["size"])


def test_the_one_sheet_with_the_wanted_columns_is_read_and_named(tmp_path):
    about = [["column", "meaning"], ["sold", "whether it sold"], ["size", "in m2"]]
    path = workbook(
        tmp_path / "t.xlsx", ["Old"], About=about, Old=SALES, Empty=[], Data=SALES
    )
    assert "the sheet 'Data'" in read_table(path, ["sold"]).attrs["notes"][0]
    with pytest.raises(DataError, match="none of 'About', 'Data' has 'price'"):
        read_table(path, ["price"])


def test_the_user_chooses_among_sheets_that_would_all_do(tmp_path):
    path = workbook(tmp_path / "t.xlsx", North=SALES, South=SALES[:2])
    with pytest.raises(DataError, match=r"'North', 'South' each have 'sold'.*--sheet"):
        read_table(path, ["sold"])
    assert len(read_table(path, ["sold"], sheet="south")) == 1
    with pytest.raises(DataError, match=r"no sheet 'East'.*'North', 'South'"):
        read_table(path, ["sold"], sheet="East")


@pytest.mark.parametrize("name", ["t.parquet", "T.PQ", "t.feather", "t.arrow"])
def test_columnar_files_keep_their_types(tmp_path, name):
    frame = FRAME.assign(town=["Köln", None] * 12, day=pd.Timestamp("2024-01-13"))
    table = pa.Table.from_pandas(frame.set_index("size"))
    if name.lower().endswith("q") or name.endswith("parquet"):
        pyarrow.parquet.write_table(table, tmp_path / name)
    else:
        pyarrow.feather.write_feather(table, tmp_path / name)
    expected = frame.set_axis(pd.RangeIndex(1, 25))
    pd.testing.assert_frame_equal(read_table(tmp_path / name, ["size"]), expected)


def test_a_folder_of_parts_is_one_table_in_the_parts_order(tmp_path):
    for part in range(12):
        FRAME[2 * part : 2 * part + 2].to_parquet(tmp_path / f"part-{part}.parquet")
    known = digest(tmp_path)
    (tmp_path / "_SUCCESS").touch()
    assert is_table(tmp_path)
    assert digest(tmp_path) == known
    assert read_table(tmp_path, ["size"]).to_dict("list") == FRAME.to_dict("list")

    FRAME.assign(town="Bonn").to_parquet(tmp_path / "part-3.parquet")
    assert digest(tmp_path) != known
    with pytest.raises(DataError, match="only one has 'town'"):
        read_table(tmp_path, ["size"])


def test_the_names_of_partitions_become_a_column(tmp_path):
    FRAME.to_parquet(tmp_path / "t.parquet", partition_cols=["year"])
    frame = read_table(tmp_path / "t.parquet", ["size"])
    assert frame.to_dict("list") == FRAME.to_dict("list")


@pytest.mark.parametrize(
    ("limit", "value", "text", "cause"),
    [
        ("MAX_ROWS", 2, "a,y\n" + "1,2\n" * 3, "over 2 rows"),
        ("MAX_CELLS", 5, "a,y\n" + "1,2\n" * 3, "over 5 cells"),
        ("MAX_COLUMNS", 10_000, "y" + ",x" * 10_000, "over 10,000 columns"),
        ("MAX_FILE_BYTES", 5, "a,y\n1,2\n", "GiB, which is the limit"),
        ("MAX_LINE_BYTES", 1 << 20, "y\n" + "x" * (3 << 20), "Line 2 of .* than 1 MiB"),
    ],
    ids=lambda value: str(value)[:14],
)
def test_text_past_a_limit_is_refused(tmp_path, monkeypatch, limit, value, text, cause):
    monkeypatch.setattr(limits, limit, value)
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(DataError, match=cause):
        read_table(tmp_path / "t.csv", ["y"])


def test_gzip_that_expands_to_gigabytes_is_refused(tmp_path):
    member = gzip.compress((b"1," + b"2" * 1000 + b"\n") * 4000)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"a,y\n") + member * 200)
    with pytest.raises(DataError, match="expands to over 512 MiB"):
        read_table(tmp_path / "t.csv.gz", ["y"])


@pytest.mark.parametrize("is_nested", [False, True])
def test_parquet_that_repeats_one_long_text_is_refused(tmp_path, is_nested):
    cells = pa.DictionaryArray.from_arrays(np.zeros(100_000, "i4"), ["x" * 100_000])
    if is_nested:
        cells = pa.ListArray.from_arrays([0, len(cells)], cells)
    path = tmp_path / "t.parquet"
    pyarrow.parquet.write_table(pa.table({"y": cells}), path, store_schema=False)
    with pytest.raises(DataError, match="expands to over"):
        read_table(path, ["y"])


@pytest.mark.parametrize("name", ["t.parquet", "t.feather"])
def test_columnar_numbers_that_expand_too_far_are_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_EXPANDED_BYTES", 1 << 20)
    frame = pd.DataFrame({"y": np.zeros(1 << 18)})
    write = frame.to_parquet if name == "t.parquet" else frame.to_feather
    write(tmp_path / name, compression="zstd")
    with pytest.raises(DataError, match="expands to over 1 MiB"):
        read_table(tmp_path / name, ["y"])


def test_a_workbook_with_a_cell_in_the_far_corner_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = "y"
    book.active["XFD1048576"] = 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(DataError, match="past the limits for a workbook"):
        read_table(tmp_path / "t.xlsx", ["y"])


def test_a_workbook_that_unpacks_to_too_much_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_EXPANDED_BYTES", 1 << 20)
    path = workbook(tmp_path / "t.xlsx", Data=SALES)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * (1 << 20))
    with pytest.raises(DataError, match="past the limits for a workbook"):
        read_table(path, ["sold"])
