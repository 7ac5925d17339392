"""What holds for any table, checked on seeded random ones."""

import csv
import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from catneuro.data.files import read_table
from catneuro.data.rows import DataError

LETTERS = list("abcXYZ019 äé€,;|\t\"'#\n\\-")


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_column(rng, rows):
    kind = rng.integers(5)
    if kind == 0:
        cells = [str(each) for each in rng.integers(-5, 10 ** rng.integers(1, 5), rows)]
    elif kind == 1:
        cells = [f"{each:.3f}" for each in rng.lognormal(size=rows)]
    elif kind == 2:
        cells = [f"2024-03-{day:02}" for day in rng.integers(1, 29, rows)]
    elif kind == 3:
        cells = [pick(rng, ["red", "New York", "y", "NA"]) for _ in range(rows)]
    else:
        cells = ["".join(rng.choice(LETTERS, rng.integers(12))) for _ in range(rows)]
    share_empty = pick(rng, [0, 0, 0.3])
    return ["" if rng.random() < share_empty else cell for cell in cells]


def random_table(rng):
    """Its names and rows. The target `y` is a number, so that no row is empty."""
    rows = int(pick(rng, [1, 2, 5, 12, 40]))
    columns = {
        f"c {place}": random_column(rng, rows) for place in range(rng.integers(6))
    }
    columns["y"] = [str(each) for each in rng.integers(100, size=rows)]
    names = [str(name) for name in rng.permutation(list(columns))]
    return names, [[columns[name][row] for name in names] for row in range(rows)]


def written(rng, records, folder):
    """A text file of these records, with a random separator, encoding and so on."""
    text = io.StringIO(newline="")
    csv.writer(
        text,
        delimiter=pick(rng, ",;\t|"),
        quoting=pick(rng, [csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator=pick(rng, ["\n", "\r\n"]),
    ).writerows(records)
    encoding = pick(rng, ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    content = text.getvalue().encode(encoding)
    path = folder / pick(rng, ["t.csv", "T.TXT", "t.csv.gz"])
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


@pytest.mark.parametrize("seed", range(4))
def test_any_table_written_as_text_reads_back_equal(tmp_path, seed):
    for case in range(50):
        rng = np.random.default_rng([seed, case])
        names, rows = random_table(rng)
        frame = read_table(written(rng, [names, *rows], tmp_path), ["y"])
        assert list(frame) == names, case
        assert frame.to_numpy().tolist() == rows, case


@pytest.mark.parametrize("seed", range(4))
def test_any_table_in_another_format_reads_back_equal(tmp_path, seed):
    names, rows = random_table(np.random.default_rng(seed))
    pd.DataFrame(rows, columns=names).to_parquet(tmp_path / "t.parquet")
    pd.DataFrame(rows, columns=names).to_feather(tmp_path / "t.feather")
    book = openpyxl.Workbook()
    for record in (names, *rows):
        book.active.append(record)
    book.save(tmp_path / "t.xlsx")
    for path in tmp_path.iterdir():
        frame = read_table(path, ["y"])
        assert list(frame) == names
        assert frame.to_numpy().tolist() == rows


@pytest.mark.parametrize("seed", range(4))
def test_rows_read_and_rows_skipped_are_the_rows_of_the_file(tmp_path, seed):
    for case in range(50):
        rng = np.random.default_rng([seed, case])
        names, rows = random_table(rng)
        records = [pick(rng, [["Report"], [], ["# y"]]) for _ in range(rng.integers(3))]
        if len(names) == 1:
            records = []
        records.append(names)
        numbers = []
        for row in rows:
            if rng.random() < 0.2:
                records.append(pick(rng, [[], [""] * len(names), names]))
            records.append(row)
            numbers.append(len(records))
        frame = read_table(written(rng, records, tmp_path), ["y"])
        assert frame.index.tolist() == numbers, case
        assert frame.to_numpy().tolist() == rows, case
        assert len(frame) + frame.attrs["skipped_rows"] + 1 == len(records), case


@pytest.mark.parametrize("seed", range(4))
def test_quotes_put_anywhere_lose_no_row(tmp_path, seed):
    refused = 0
    for case in range(40):
        rng = np.random.default_rng([seed, case])
        body = [f"{row},{pick(rng, ['ok', 'late'])},{row % 7}.5\n" for row in range(30)]
        letters = list("".join(body))
        for _ in range(rng.integers(1, 6)):
            letters.insert(rng.integers(len(letters) - 1), '"')
        (tmp_path / "t.csv").write_text("id,note,y\n" + "".join(letters))
        try:
            frame = read_table(tmp_path / "t.csv", ["y"])
        except DataError:
            refused += 1
            continue
        ids = [cell.replace('"', "") for cell in frame["id"]]
        assert ids == [str(row) for row in range(30)], case
    assert refused < 20
