"""Tables as people save them, from the file to the rows that are held out."""

import numpy as np
import pandas as pd
import pytest

from catneuro.data.cells import Cells
from catneuro.data.dataset import prepare
from catneuro.data.files import read_table
from catneuro.data.roles import Roles
from catneuro.data.rows import DataError
from catneuro.data.splits import Holdout

ROWS = 150


def prepared(frame):
    return prepare(frame, Roles(targets=("y",)), Holdout(0.2, 0.1, 0))


def with_column(name, cells):
    rng = np.random.default_rng(0)
    columns = {"a": rng.normal(size=ROWS), "y": rng.normal(size=ROWS)}
    return pd.DataFrame(columns | {name: np.resize(cells, ROWS)})


def stacked(frame):
    return pd.concat([frame] * 3, ignore_index=True)


def coin_flips(rng):
    frame = pd.DataFrame(rng.normal(size=(ROWS, 5)), columns=list("abcde"))
    return frame.assign(y=rng.integers(0, 2, ROWS))


DISGUISES = {
    "batch": lambda frame, rng: frame.assign(batch=np.repeat(list("pqr"), ROWS)),
    "draw": lambda frame, rng: frame.assign(draw=rng.random(len(frame))),
    "gaps": lambda frame, rng: frame.assign(e=frame["e"][rng.random(len(frame)) < 0.6]),
    "digits": lambda frame, rng: frame.assign(
        a=frame["a"] + rng.normal(0, 1e-8, len(frame))
    ),
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_disguised_copies_never_straddle_a_split_or_look_like_a_leak(disguise):
    rng = np.random.default_rng(1)
    dataset = prepared(DISGUISES[disguise](stacked(coin_flips(rng)), rng))
    originals = np.tile(np.arange(ROWS), 3)
    is_trained = np.isin(dataset.recipe.examples, dataset.splits[0].train)
    assert not set(originals[is_trained]) & set(originals[~is_trained])
    assert not [note for note in dataset.notes if "leak" in note]


def test_few_categories_as_dummies_repeat_by_nature():
    rng = np.random.default_rng(0)
    levels = {"a": "abcde", "b": "wxyz", "c": "pq"}
    frame = pd.DataFrame({name: rng.choice(list(levels[name]), 900) for name in levels})
    dummies = pd.get_dummies(frame).astype(int)
    dataset = prepared(dummies.assign(y=dummies["a_a"] | dummies["b_x"]))
    assert sum(map(len, dataset.splits[0])) == 900


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("x", "1200 sq. ft.", 1200),
        ("x", "6.5 l/100km", 6.5),
        ("x", "120 mm Hg", 120),
        ("x", "Rs. 450/-", 450),
        ("x", "'-12.5", -12.5),
        ("x", "5'11\"", 71),
        ("x", "1h 30m", 90),
        ("x", "9h30", 34_200),
        ("x", "9.30 Uhr", 34_200),
        ("x", "1 days 02:00:00", 93_600),
        ("x", "1:23.5", 83.5),
        ("x", "11.2024", 11.2024),
        ("amount", "000450", 450),
    ],
)
def test_quantities_are_read(name, text, value):
    assert Cells(pd.DataFrame({name: [text]})).read(name)[1].tolist() == [value]


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("13. März 2024", "2024-03-13"),
        ("13 févr. 2024", "2024-02-13"),
        ("13 de enero de 2024", "2024-01-13"),
        ("2024年1月13日", "2024-01-13"),
        ("2024. 1. 13.", "2024-01-13"),
        ("04.2024", "2024-04-01"),
        ("Okt 2024", "2024-10-01"),
        ("13JAN2024:10:30:00", "2024-01-13 10:30"),
        ("13/Jan/2024:10:30:00 +0200", "2024-01-13 08:30"),
        ("Sat Jan 13 10:30:00 +0100 2024", "2024-01-13 09:30"),
        ("20240113T103000Z", "2024-01-13 10:30"),
        ("13.01.2024 10.30", "2024-01-13 10:30"),
        ("Jan 13, 2024 at 1:30\u202fPM", "2024-01-13 13:30"),
    ],
)
def test_dates_of_other_languages_and_programs_are_read(text, moment):
    form, values = Cells(pd.DataFrame({"x": [text]})).read("x")
    assert form.kind == "date"
    assert values.tolist() == [pd.Timestamp(moment).timestamp()]


def test_seasons_are_no_months():
    seasons = [f"{year}-{(year + 1) % 100:02}" for year in range(2000, 2014)]
    assert Cells(pd.DataFrame({"x": seasons})).read("x")[0].kind == "category"


@pytest.mark.parametrize("codes", [[-9999, -8888], [-99], [2047]])
def test_codes_in_a_target_are_named(codes):
    frame = with_column("x", ["u", "v"])
    frame["y"] *= 12
    frame.loc[:19, "y"] = np.resize(codes, 20)
    with pytest.raises(DataError, match=" ".join(f"--missing {x}" for x in codes)):
        prepared(frame)


@pytest.mark.parametrize(
    ("name", "pattern", "is_stored"),
    [
        ("owner", "Maria Garcia{}", False),
        ("x", "blog{}.example.org", False),
        ("x", "東京の会社員です。趣味は旅行{}", False),
        ("version", "1.2.0.{}", True),
        ("sku", "100-200-300{}", True),
        ("phone", "Galaxy S{}", True),
    ],
)
def test_only_personal_categories_are_hidden(name, pattern, is_stored):
    texts = [pattern.format(number) for number in range(8)]
    (column,) = prepared(with_column(name, texts)).schema.encoding.categories
    assert (texts[0] in column.codes) == is_stored
    assert len(set(map(column.code_of, texts))) == len(texts)


@pytest.mark.parametrize(
    ("place", "statistics"),
    [(ROWS, ["sum", "mean", "min", "max"]), (ROWS // 2, ["sum"]), (ROWS, [])],
)
def test_totals_are_skipped_and_a_company_called_total_is_not(
    tmp_path, place, statistics
):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 90, (ROWS, 2)).round(2), columns=["n", "y"])
    frame.index = [*rng.choice(["Shell", "Esso"], ROWS - 1), "Total"]
    frame.iloc[-1] = [12.0, 70.0]
    added = frame.agg(statistics) if statistics else frame[:0]
    added.index = [f"Σ{number}" for number in range(len(added))]
    pd.concat([frame[:place], added, frame[place:]]).to_csv(tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv", ["y"])["y"].astype(float).tolist() == list(
        frame["y"]
    )
