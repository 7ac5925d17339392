import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catneuro.data.cells import Cells, Form
from catneuro.data.cells.date_text import first_year_of, parse_date
from catneuro.data.frames import as_frame, few_rows, find_columns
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


def many(pattern, count=30):
    return [pattern.format(number) for number in range(11, 11 + count)]


@pytest.mark.parametrize(
    ("cells", "unit", "values"),
    [
        (["97.1 kg", "42 Kg", "3kgs", "800 g"], "kg", [97.1, 42, 3, 0.8]),
        (["120 kr", "1.200,50 kr.", "99,- kr"], "kr", [120, 1200.5, 99]),
        (["R$ 12.50", "-R$ 3", "R$ (4)"], "R$", [12.5, -3, -4]),
        (["USD 5", "$6", "7"], "$", [5, 6, 7]),
        (["€1.5M", "€900K", "€0"], "€", [1.5e6, 9e5, 0]),
        (["1.5k", "950", "2M"], "", [1500, 950, 2e6]),
        (["1 year", "2 years", "6 months"], "year", [1, 2, 0.5]),
        (["-3.5 °C", "21°C"], "°c", [-3.5, 21]),
        (["\uff16\uff13\uff0e\uff15円", "7円"], "円", [63.5, 7]),
        (["$13/mo", "$9.50/mo"], "$/mo", [13, 9.5]),
        (["R 12", "R7.50"], "R", [12, 7.5]),
        (["54 m²", "71 m²"], "m²", [54, 71]),
        (["1200 sq ft", "950 sq ft"], "sq ft", [1200, 950]),
    ],
)
def test_numbers_keep_their_value_whatever_their_unit(cells, unit, values):
    form, got = read(cells)
    assert (form.kind, form.unit) == ("number", unit)
    np.testing.assert_allclose(got, values)
    np.testing.assert_allclose(read(cells, form)[1], values)


def test_units_that_cannot_be_converted_are_refused():
    with pytest.raises(DataError, match=r"'€5' in row 30 .* one unit"):
        read([*many("${}"), "€5"])
    with pytest.raises(DataError, match="is not a number in kg"):
        read(["5 cm"], Form(unit="kg"))


@pytest.mark.parametrize(
    "cells",
    [
        ["02134", "10001", "94110"],
        [*many("{}A"), *many("{}B"), *many("{}C")],
        many("SKU {}"),
        many("{}-AB"),
        many("{}-49"),
        ["1st", "2nd", "3rd"],
        ["None", "1", "2"],
        ["nan(1)"],
        ["<5", ">5"],
        ["*", "**", "***"],
        ["09:00-17:00", "08:00-12:00"],
    ],
    ids=lambda cells: cells[0],
)
def test_codes_with_digits_are_categories(cells):
    form, values = read(cells)
    assert (form.kind, list(values)) == ("category", cells)


def test_postal_codes_are_categories_even_without_a_zero_in_front():
    frame = pd.DataFrame({"ZipCode": [98101, 10001], "zip_size": [98101, 10001]})
    assert [Cells(frame).read(name)[0].kind for name in frame] == ["category", "number"]


@pytest.mark.parametrize(
    "word", ["unknown", "<5", "#DIV/0!", "\\N", "***", "90 or more"]
)
@pytest.mark.parametrize("count", [10, 90])
def test_numbers_are_kept_however_often_a_word_stands_among_them(word, count):
    cells = [*many("{}.5"), *[word] * count]
    form, values = read(cells)
    np.testing.assert_array_equal(values, [*np.arange(11.5, 41), *[NAN] * count])
    np.testing.assert_array_equal(read([word], form)[1], [NAN])


def test_numbers_are_kept_among_many_different_words():
    words = [f"see note {letter}" for letter in "abcdefghijklmn"]
    assert np.isnan(read([*many("{}.5"), *words])[1]).sum() == len(words)


def test_a_date_in_an_unknown_zone_is_refused():
    with pytest.raises(DataError, match="in row 0 of the column 'c' is not a date"):
        read(["2022-02-13 10:00 IST"])


def test_a_mistyped_number_is_no_word():
    with pytest.raises(DataError, match=r"'1O5' in row 30 .*--missing.*--categorical"):
        read([*many("{}"), "1O5"])
    with pytest.raises(DataError, match="'1O5' in row 0"):
        read(["1O5"], Form(words=True))
    with pytest.raises(DataError, match=r"'1,5' in row 30 .*--decimal \."):
        read([*many("{}.5"), "1,5"])


@pytest.mark.parametrize(
    "cells", [["-200", "-200.0", "7"], [-200, -200, 7], ["-200,0", "n.d.", "7"]]
)
def test_the_users_missing_tokens_are_missing_however_they_are_written(cells):
    values = read(cells, missing=["-200", "n.d."])[1]
    np.testing.assert_array_equal(values, [NAN, NAN, 7])


def test_whole_numbers_below_a_thousand_show_that_a_mark_groups_thousands():
    rents = [*many("9{}"), *many("1.8{}")]
    assert read(rents)[1][[0, -1]].tolist() == [911, 1840]
    assert read([each.replace(".", ",") for each in rents])[1][-1] == 1840
    assert read(rents, other=many("{}.5", 60))[1][-1] == 1.84
    with pytest.raises(DataError, match="--decimal"):
        read(["988", "1.846"])
    workbook = pd.DataFrame({"c": rents})
    workbook.attrs["decimal"] = "."
    assert Cells(workbook).read("c")[1][-1] == 1.84


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2022-02-13 10:00:00 GMT+9", (2022, 2, 13, 1)),
        ("2022-02-13 10:00 UTC-03:30", (2022, 2, 13, 13, 30)),
        ("Sun Feb 13 2022 10:00:00 GMT+0900 (Japan Standard Time)", (2022, 2, 13, 1)),
        ("13.02.2022 10:00 CET", (2022, 2, 13, 9)),
        ("13/02/2022 18.00.00", (2022, 2, 13, 18)),
        ("2022-02-13T10:00:00.5Z", (2022, 2, 13, 10, 0, 0, 500_000)),
        ("2/13/2022 12:05 AM", (2022, 2, 13, 0, 5)),
        *((month, (2015, 4, 1)) for month in ("2015-04", "4/2015", "April 2015")),
        *((month, (2015, 4, 1)) for month in ("Apr-15", "2015M04", "2015-Q2")),
        ("13JAN2024", (2024, 1, 13)),
        ("2015-W01", (2014, 12, 29)),
        (pd.Period("2015-04"), (2015, 4, 1)),
    ],
)
def test_dates_with_zones_and_months_are_read(text, expected):
    form, values = read([text])
    assert (form.kind, values.tolist()) == ("date", [seconds(*expected)])


@pytest.mark.parametrize(
    "cells",
    [
        ["00:00", "13:30"],
        ["00.00.00", "13.30.00"],
        ["12 am", "1:30 PM"],
        [dt.time(0), dt.time(13, 30)],
    ],
)
def test_times_of_day_are_seconds_since_midnight(cells):
    form, values = read(cells)
    assert (form.kind, values.tolist()) == ("time", [0, 48_600])


@pytest.mark.parametrize(
    ("first", "last", "is_past"),
    [
        (1945, 2001, False),
        (1922, 2001, False),
        (1930, 1955, False),
        (1927, 2026, False),
        (1995, 2024, False),
        (2020, 2034, False),
        (1927, 1934, True),
    ],
)
def test_years_of_two_digits_stay_in_one_run_and_out_of_the_far_future(
    first, last, is_past
):
    dates = [parse_date(f"1/1/{year % 100:02}") for year in range(first, last + 1)]
    first_year = first_year_of(dates, 2026, is_past)
    assert [date.seconds(first_year)[0] for date in dates] == [
        seconds(year, 1, 1) for year in range(first, last + 1)
    ]


def test_a_short_year_alone_is_in_the_century_that_training_showed():
    form, _ = read([f"12/30/{year % 100:02}" for year in range(1945, 2002)])
    assert read(["6/8/56"], form)[1] == [seconds(1956, 6, 8)]


def test_a_model_of_version_1_reads_as_it_did():
    former = Form("date", version_1=True)
    values = read(["1/1/56", "2022-02-13 10:00:00 GMT+9"], former)[1]
    assert values.tolist() == [seconds(2056, 1, 1), seconds(2022, 2, 13, 19)]


@pytest.mark.parametrize("number", [20220201, 44_593.0, 202202011230, "20220201"])
def test_numbers_that_are_no_seconds_are_refused_among_dates(number):
    with pytest.raises(DataError, match="in row 0 of the column 'c' is not a date"):
        read([number], Form("date"))
    assert read([1.7e9, 1.7e12, 0], Form("date"))[1].tolist() == [1.7e9, 1.7e9, 0]


def test_rows_for_a_model_are_refused_if_their_neighbours_would_change_them():
    frame = pd.DataFrame({"c": ["01/02/2024", "13/02/2024"]})
    trained = Form("date", dates="mdy")
    with pytest.raises(DataError, match='dates="dmy"'):
        Cells(frame).read("c", trained)
    frame.attrs["skipped_rows"] = 0  # one program wrote all of a file
    assert Cells(frame).read("c", trained)[1][0] == seconds(2024, 2, 1)


def test_a_refusal_does_not_quote_personal_text():
    with pytest.raises(DataError, match=r"^a text of 16 characters in row 0"):
        read(["ann1@example.org"], Form())


WRITERS = {
    "plain": repr,
    "comma": lambda number: f"{number:.2f}".replace(".", ","),
    "american": lambda number: f"${number:,.2f}",
    "german": lambda number: f"{number:_.2f} €".replace(".", ",").replace("_", "."),
    "swiss": lambda number: f"CHF {number:_.2f}".replace("_", "'"),
    "accounts": lambda number: f"({-number:,.2f})" if number < 0 else f"{number:,.2f}",
    "unit": lambda number: f"{number:_.2f} kWh".replace("_", " "),
}


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=8),
    st.sampled_from(sorted(WRITERS)),
)
def test_numbers_written_in_any_way_read_back_together_and_alone(cents, how):
    numbers = [each / 100 for each in cents]
    cells = [*map(WRITERS[how], numbers), ""]
    form, values = read(cells)
    alone = [read_alone(cell, form) for cell in cells]
    np.testing.assert_array_equal([values, alone], [[*numbers, NAN]] * 2)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(
        st.datetimes(dt.datetime(1900, 1, 1), dt.datetime(2200, 1, 1)), max_size=5
    ),
    st.sampled_from(
        [
            "%Y-%m-%dT%H:%M",
            "%Y-%m-%d %H:%M:00Z",
            "%d.%m.%Y %H:%M",
            "%m/%d/%Y %I:%M %p",
            "%d %B %Y, %H:%M",
        ]
    ),
)
def test_dates_written_in_any_way_read_back_together_and_alone(stamps, how):
    stamps = [dt.datetime(2024, 1, 31), *stamps]
    cells = [stamp.strftime(how) for stamp in stamps]
    form, values = read(cells)
    expected = [seconds(*stamp.timetuple()[:5]) for stamp in stamps]
    assert values.tolist() == [read_alone(cell, form) for cell in cells] == expected


def read_alone(cell, form):
    return Cells(few_rows({"c": cell}).named(["c"])).numbers("c", form)[0]
