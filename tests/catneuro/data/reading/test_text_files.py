"""Each test writes a file as people do, and checks the cells and the rows' numbers."""

import bz2
import gzip

import numpy as np
import pytest

from catneuro.data.files import read_table
from catneuro.data.rows import DataError

NAMES = ["size", "day", "town", "sold"]
ROWS = [
    [f"{row * 37 % 90 + 10}.5", f"2024-01-{row + 1:02}", town, sold]
    for row, (town, sold) in enumerate(
        [("Köln", "yes"), ("Bonn", "no"), ("Bonn", "yes")] * 8
    )
]
HEADER = ",".join(NAMES) + "\n"
LINES = [",".join(row) + "\n" for row in ROWS]
BODY = "".join(LINES)
CLEAN = HEADER + BODY
SIZES = sum(float(row[0]) for row in ROWS)


@pytest.fixture
def read(tmp_path):
    def read(content, wanted=("sold",), name="t.csv", **options):
        content = content.encode() if isinstance(content, str) else content
        (tmp_path / name).write_bytes(content)
        return read_table(tmp_path / name, wanted, **options)

    return read


def cells(frame):
    return [[cell.strip() for cell in row] for row in frame.to_numpy().tolist()]


def with_line(place, line):
    return HEADER + "".join([*LINES[:place], line, *LINES[place:]])


SAVED = {
    "clean": (CLEAN, 0),
    "tabs": (CLEAN.replace(",", "\t"), 0),
    "bars": (CLEAN.replace(",", "|"), 0),
    "semicolons": (CLEAN.replace(",", ";"), 0),
    "runs of spaces": (CLEAN.replace(",", "  \t ").replace("\n", " \n "), 1),
    "numpy's header": ("# " + CLEAN.replace(",", " "), 0),
    "spaces after commas": (CLEAN.replace(",", ", "), 0),
    "windows": ("\N{BOM}" + CLEAN.replace("\n", "\r\n"), 0),
    "old mac": (CLEAN.replace("\n", "\r"), 0),
    "no last line end": (CLEAN.strip(), 0),
    "all quoted": ('"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1], 0),
    "empty columns": (CLEAN.replace("\n", ",,\n"), 0),
    "commas end the rows": (HEADER + BODY.replace("\n", ",\n"), 0),
    "commas end some rows": (CLEAN.replace("no\n", "no,,\n"), 0),
    "a comma ends the header": (HEADER.replace("\n", ",\n") + BODY, 0),
    "titles": ("Houses sold, by town, 2024\nsold\n,,,\nTarget,sold,,\n" + CLEAN, 4),
    "details as wide as the table": ("Fields,a,b,sold\nBy,us,in,May\n\n" + CLEAN, 3),
    "a title with a quote": ('"Houses\n' + CLEAN, 1),
    "a long preamble": ("# size, day, town, sold\n" * 900 + CLEAN, 900),
    "a hint": ("sep=;\n" + CLEAN.replace(",", ";"), 1),
    "empty rows": (with_line(3, '\n,,,\n  \n"",""\n') + "\n\x1a", 6),
    "a comment": (with_line(3, "# checked, up to here\n"), 1),
    "joined files": (with_line(3, "\N{BOM}" + HEADER), 1),
    "units": (with_line(0, "m2,date,,\n"), 1),
    "one word for every question": (with_line(0, "Response,Response,,\n"), 1),
    "dashes for units": (with_line(0, "-,-,,\n"), 1),
    "a survey": (with_line(0, "How big?,When?,Where?,Sold?\n{Q1},{Q2},{Q3},{Q4}\n"), 2),
    "a footer": (CLEAN + "\n(24 rows)\nSource: us, and others\n", 3),
    "a padded footer": (CLEAN + "Source: the land registry,,,\n", 1),
    "a total in Czech": (CLEAN + f"{SIZES},,Součet,\n", 1),
    "a total without a label": (CLEAN + f"{SIZES},,,\n", 1),
    "a total that is first": (with_line(0, f"{SIZES},,Σύνολο,\n"), 1),
    "a total that does not add up": (CLEAN + "12,,Gesamt,\n", 1),
    "a total and a mean": (CLEAN + f"{SIZES},,Összesen,\n{SIZES / 24},,Mean,\n", 2),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, how):
    text, skipped = SAVED[how]
    frame = read(text)
    assert list(frame) == NAMES
    assert cells(frame) == ROWS
    assert frame.attrs["skipped_rows"] == skipped
    assert bool(frame.attrs["notes"]) == bool(skipped)


def test_rows_keep_their_numbers_and_skipped_ones_are_named(read):
    frame = read("Title\n" + with_line(1, "\n\n") + f"{SIZES},,Yekûn,\n")
    assert frame.index.tolist() == [3, *range(6, 29)]
    assert frame.attrs["notes"][0].endswith(
        "row 1 (above the table); rows 4 to 5 (empty); row 29 (a total)."
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", CLEAN.encode("cp1252")),
        ("t.txt", CLEAN.replace(",", "\t").encode("utf-16")),
        ("t.txt", ("\N{BOM}" + CLEAN).encode("utf-16-be")),
        ("T.CSV.GZ", gzip.compress(CLEAN.encode("cp1252"))),
        ("t.bz2", bz2.compress(CLEAN.encode())),
    ],
    ids=["cp1252", "utf-16", "big-endian", "gzip", "bzip2"],
)
def test_encodings_and_compression_are_found(read, name, content):
    assert cells(read(content, name=name)) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_the_encoding_may_show_only_far_down_and_across_chunks(read, encoding):
    towns = ["Bonn" * 100] * 3000 + ["€ü" * 101] * 6000
    frame = read(("town\n" + "\n".join(towns)).encode(encoding), ["town"])
    assert frame["town"].tolist() == towns


def test_any_other_encoding_can_be_named(read):
    text = CLEAN.replace("Köln", "Киев")
    assert read(text.encode("cp1251"), encoding="cp1251")["town"].iloc[0] == "Киев"
    for content, encoding in [
        (text.encode("cp1251"), "utf-8"),
        (CLEAN.encode("utf-16-le"), None),
    ]:
        with pytest.raises(DataError, match="--encoding"):
            read(content, encoding=encoding)
    with pytest.raises(DataError, match="no text encoding 'hex'"):
        read(CLEAN, encoding="hex")


@pytest.mark.parametrize("places", [[0], [5], [23], [2, 3], [2, 9, 20]])
@pytest.mark.parametrize("column", [0, 2, 3])
def test_a_stray_quote_takes_no_row_with_it(read, places, column):
    rows = [list(row) for row in ROWS]
    for place in places:
        rows[place][column] = '"' + rows[place][column]
    frame = read(HEADER + "".join(",".join(row) + "\n" for row in rows))
    assert cells(frame) == rows
    assert f" {places[0] + 2}" in frame.attrs["notes"][0]


@pytest.mark.parametrize(("first", "last"), [(2, 3), (2, 20), (0, 23)])
def test_stray_quotes_that_pair_up_are_refused(read, first, last):
    rows = [list(row) for row in ROWS]
    rows[first][2] = '"Bonn'
    rows[last][2] = 'Bonn 12"'
    with pytest.raises(DataError, match=f"A quote in row {first + 2} "):
        read(HEADER + "".join(",".join(row) + "\n" for row in rows))


def test_a_cell_may_have_several_lines(read):
    frame = read('id,note\n1,"Flat 2\n12, High St"\n2,"a\r\n\r\n""b"", c"\n', ["note"])
    assert frame["note"].tolist() == ["Flat 2\n12, High St", 'a\r\n\r\n"b", c']
    assert frame.index.tolist() == [2, 3]


def test_a_nul_in_one_cell_does_not_make_the_file_binary(read):
    assert len(read(CLEAN.replace("Köln", "Köln\0", 1))) == len(ROWS)


def test_a_label_may_be_the_name_of_its_column(read):
    rows = "".join(f"m{row},x,{['toxic', 'edible'][row % 2]}\n" for row in range(20))
    frame = read(",cap,toxic\n" + rows, ["toxic"])
    assert list(frame) == ["Unnamed: 0", "cap", "toxic"]
    assert len(frame) == 20


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("wanted", ["x3", "sold", "yes"])
def test_a_file_without_a_header_loses_no_row(read, separator, wanted):
    frame = read(BODY.replace(",", separator), [wanted])
    assert list(frame) == ["x0", "x1", "x2", "x3"]
    assert cells(frame) == ROWS
    assert frame.attrs["header_row"] == 0


def test_a_label_given_as_the_target_does_not_hide_the_header(read):
    assert list(read(CLEAN, ["no"])) == NAMES


def test_a_first_row_with_gaps_is_no_title(read):
    assert len(read(",,Bonn,\n" + BODY, ["x3"])) == 25


def test_decimal_commas_do_not_pass_for_separators(read):
    assert cells(read("1,5;2,5;3\n4,5;0,1;2\n", ["x2"]))[0] == ["1,5", "2,5", "3"]


@pytest.mark.parametrize(
    "header", ["0,1,2", "2021,2019,2020", "400.5,401.0,401.5", "1.5,0.2,9.5,class"]
)
def test_numbers_may_be_names(read, header):
    names = header.split(",")
    rows = "\n0,1,2\n3,1,0\n0,2,2\n"
    if len(names) == 4:
        rows = rows.replace("2\n", "2,a\n").replace("0\n", "0,b\n")
    frame = read(header + rows, names[-1:])
    assert list(frame) == names
    assert len(frame) == 3


def test_the_user_may_say_where_the_header_is(read):
    assert cells(read("sold,a,b,c,d\n" * 3000 + CLEAN, header=3001)) == ROWS
    assert cells(read(CLEAN, header=0))[0] == NAMES
    assert list(read(BODY, header=1)) == ROWS[0]


def test_long_cells_and_wide_headers_are_read(read):
    assert len(read(CLEAN.replace("Köln", "x" * 300_000, 1))["town"].iloc[0]) == 300_000
    names = [f"a rather long name {place}" for place in range(7000)]
    frame = read(",".join(names) + ("\n1" + ",2.5" * 6999) * 3, names[-1:])
    assert list(frame) == names
    assert len(frame) == 3


@pytest.mark.parametrize("at_the_end", [False, True])
def test_an_example_that_dwarfs_the_rest_is_no_total(read, at_the_end):
    rng = np.random.default_rng(0)
    for _ in range(25):
        others = rng.lognormal(3, 1, (30, 3)).round(1)
        factors = rng.choice([0.6, 0.8, 1.3, 1.9, 50], 3)
        giant = (others.sum(0) * factors).round(1).tolist()
        if rng.random() < 0.3:
            giant[0] = ""
        lines = [f"p{at},planet,{a},{b},{c}" for at, (a, b, c) in enumerate(others)]
        kind = rng.choice(["star", "planet"])
        lines.insert(30 * at_the_end, ",".join(["Sun", kind, *map(str, giant)]))
        assert len(read("\n".join(["name,kind,a,b,y", *lines]), ["y"])) == 31


@pytest.mark.parametrize(
    ("label", "factor"), [("All shops", 3), ("", 3), ("Σύνολο", 1.03)]
)
def test_a_total_that_no_longer_adds_up_is_still_one(read, label, factor):
    numbers = np.random.default_rng(0).integers(1, 50, (30, 2))
    lines = [f"shop {at},{n},{y}" for at, (n, y) in enumerate(numbers)]
    n, y = (factor * numbers.sum(0)).round()
    assert len(read("\n".join(["shop,n,y", f"{label},{n},{y}", *lines]), ["y"])) == 30


def test_a_lone_column_of_messages_keeps_its_commas_and_its_gaps(read):
    frame = read('text\nyes, do\n""\n\n#1 fan\nno\nwell\n', ["text"])
    assert frame["text"].tolist() == ["yes, do", "", "#1 fan", "no", "well"]


def test_subtotals_are_known_by_their_sums(read):
    lines = ["shop,n,y"]
    groups = np.random.default_rng(0).integers(1, 50, (3, 6, 2))
    for shop, group in zip("abc", groups, strict=True):
        lines += [f"{shop},{n},{y}" for n, y in group]
        lines.append(f"{shop} kokku,{group[:, 0].sum()},{group[:, 1].sum()}")
    lines.append(f"Kõik,{groups[..., 0].sum()},{groups[..., 1].sum()}")
    frame = read("\n".join(lines), ["y"])
    assert frame[["n", "y"]].astype(int).to_numpy().tolist() == (
        groups.reshape(-1, 2).tolist()
    )


@pytest.mark.parametrize("place", [0, 24])
@pytest.mark.parametrize(
    "line",
    [
        "99999999,2024-02-01,Bonn,no",
        "unknown,2024-02-01,New York,maybe",
        "12,,New York,",
        ",,Wien,",
        "12,2024-02-01,Bonn,average",
        "#1,2024-02-01,Bonn,no",
    ],
)
def test_an_unusual_example_is_kept(read, place, line):
    assert cells(read(with_line(place, line + "\n")))[place] == line.split(",")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.csv", CLEAN + "1,2\n", "Row 26 of .* has 2 cells"),
        ("t.csv", CLEAN + "70", "Row 26 of .* has 1 cell"),
        ("t.csv", with_line(3, "a remark\n"), "Row 5 of .* has 1 cell"),
        ("t.csv", CLEAN.replace("Köln", "Köln, Rhein"), "Row 2 of .* has 5 cells"),
        ("t.csv", with_line(3, "1,2024-01-01,Köln, Rhein,\n"), "Row 5 of .* 5 cells"),
        ("t.csv", "", "is empty"),
        ("t.csv", "\n,,\n", "is empty"),
        ("t.csv", "size,sold\n", "no rows"),
        ("t.parquet", CLEAN, "cannot be read"),
        ("t.feather", CLEAN, "cannot be read"),
        ("t.xlsx", CLEAN, "cannot be read as a workbook"),
        ("t.csv.gz", CLEAN, "cannot be read"),
        ("t.JSON", "[]", "is JSON"),
        ("t.jsonl.gz", "", "is JSON"),
        ("t.txt", '[\n {"sold": 1}]', "is JSON"),
        ("t.data", "% about\n\n@RELATION t\n@data\n1,2\n", "is an ARFF file"),
        ("t.csv", "<!DOCTYPE html>\n<p>Sign in", "is HTML"),
        ("t.zip", "", "unpacked"),
    ],
    ids=lambda value: value[-12:],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(read, name, text, cause):
    with pytest.raises(DataError, match=cause):
        read(text, name=name)
