import numpy as np
import pandas as pd
import pytest

from catneuro.data.dataset import prepare
from catneuro.data.recipe import Recipe, first_rows
from catneuro.data.roles import Roles
from catneuro.data.rows import DataError
from catneuro.data.splits import Holdout

ROWS = 200
DAY_S = 86_400


def table(**columns):
    rng = np.random.default_rng(0)
    usual = {"x": rng.normal(size=ROWS), "y": rng.choice(["no", "yes"], ROWS)}
    return pd.DataFrame(usual | columns)


def as_file(frame):
    text = frame.astype(str).fillna("")
    text.attrs["skipped_rows"] = 0
    return text


def cycled(*cells):
    return np.resize(np.array(cells, object), ROWS)


def prepared(frame, validation=None, **roles):
    roles = Roles(**{"targets": ["y"]} | roles)
    return prepare(frame, roles, Holdout(0.2, 0.1, 0), validation)


def column(dataset, name):
    return {each.name: each for each in dataset.schema.encoding.columns}[name]


def note(dataset, start):
    return "".join(each for each in dataset.notes if each.startswith(start))


@pytest.mark.parametrize(
    ("cells", "task", "classes"),
    [
        (["None", "1", "2.0", "2"], None, ("1", "2", "None")),
        (["0", "1.0", "1", "0.0"], "classification", (0, 1)),
        (["TRUE", "True", "false"], "classification", (False, True)),
        (["NA", "EU", "APAC"], None, ("APAC", "EU", "NA")),
        (["0", "1", "NA"], None, (0, 1)),
        (["01", "02"], None, ("01", "02")),
        (["36 months", "60 months"], None, ("36 months", "60 months")),
        (["-1", "0", "1", "2"], None, (-1, 0, 1, 2)),
    ],
)
def test_a_files_labels_are_the_classes_that_were_meant(cells, task, classes):
    dataset = prepared(as_file(table(y=cycled(*cells))), task=task)
    assert dataset.schema.target.classes == classes
    assert (dataset.rows.targets.sum(1) == 1).all()


def test_a_label_that_may_be_missing_is_asked_about():
    frame = as_file(table(y=cycled("yes", "no", "NA")))
    with pytest.raises(DataError, match=r"'NA' in row 2.*--missing 'NA'"):
        prepared(frame)
    assert prepared(frame, missing=["NA"]).schema.target.classes == ("no", "yes")


def test_a_target_of_numbers_and_a_word_is_a_regression_on_the_numbers():
    y = [f"{row + 400} kg" if row % 4 else "unknown" for row in range(ROWS)]
    dataset = prepared(as_file(table(y=y)))
    assert (dataset.schema.target.task, dataset.rows.size) == ("regression", 150)
    assert dataset.schema.target.centres[0] == pytest.approx(500, abs=15)
    assert "50 rows that have no number" in note(dataset, "Left out")


@pytest.mark.parametrize(
    ("code", "values"),
    [
        (-200, np.linspace(1, 4, ROWS)),
        (-200, np.arange(ROWS) // 5 % 4 + 1),
        (-1, np.linspace(5, 900, ROWS)),
        (9999, np.linspace(-5, 40, ROWS)),
    ],
)
def test_a_missing_code_in_the_target_is_refused_with_both_ways_on(code, values):
    frame = table(y=np.where(np.arange(ROWS) % 5, values, code))
    with pytest.raises(DataError, match=f"--missing {code}. .*--numeric 'y'"):
        prepared(frame)
    assert prepared(frame, missing=[code]).rows.size == 160
    assert prepared(frame, numeric=["y"]).rows.size == ROWS


@pytest.mark.parametrize(
    "y",
    [
        np.where(np.arange(ROWS) % 2, np.linspace(900, 1000, ROWS), 0),
        np.linspace(0, 120, ROWS).clip(max=99),
        np.r_[99_999_999, np.linspace(40, 60, ROWS - 1)],
        np.linspace(-1.2, 3, ROWS).clip(min=-1),
        np.arange(ROWS) % 20 - 1,
    ],
    ids=["zeros", "capped", "one outlier", "returns", "counted from -1"],
)
def test_real_values_are_not_taken_for_missing_codes(y):
    assert prepared(table(y=y)).rows.size == ROWS


@pytest.mark.parametrize("size", [1e-34, 1e-200, 1e200])
def test_a_target_of_any_size_is_standardised(size):
    dataset = prepared(table(y=np.linspace(1, 2, ROWS) * size))
    assert dataset.rows.targets.std() == pytest.approx(1, abs=0.1)


def test_a_class_without_weight_is_kept():
    y = cycled("a", "b", "c")
    dataset = prepared(table(y=y, w=(y != "b") * 1.0), weight="w")
    assert dataset.schema.target.classes == ("a", "b", "c")
    assert not dataset.rows.targets[:, 1].any()


def test_na_is_a_category_of_its_own_and_only_a_gap_if_it_reads_as_one():
    both = column(prepared(table(c=cycled("EU", "NA", "", "APAC"))), "c")
    assert len({both.code_of(each) for each in ("EU", "NA", "", "APAC")} - {0}) == 4
    regions = column(prepared(table(c=cycled("EU", "NA", "APAC"))), "c")
    assert regions.code_of("") == 0
    colours = column(prepared(table(c=cycled("red", "NA", "blue"))), "c")
    assert colours.code_of("") == colours.code_of("null") == colours.code_of("NA") > 0


def test_different_words_among_numbers_are_told_apart():
    words = {0: "<5", 1: ">900"}
    dose = [words.get(row % 8, f"{row}.5") for row in range(ROWS)]
    dataset = prepared(table(dose=dose))
    assert column(dataset, "dose").flagged
    assert set(column(dataset, "dose (word)").codes) == {"", "<5", ">900"}
    assert dataset.schema.kinds == {"x": "number", "dose": "number"}


def test_a_time_split_keeps_what_began_lately():
    late = np.arange(ROWS) >= 160
    days = pd.date_range("2024-01-01", periods=ROWS)
    frame = table(day=days, flag=late, shop=np.where(late, "new", "old"))
    dataset = prepared(frame, time="day")
    assert list(dataset.schema.kinds) == ["x", "day", "flag", "shop"]
    assert column(dataset, "shop").code_of("new") > 0
    rows = first_rows(dataset.recipe.examples)
    parts = [(rows[part].min(), rows[part].max()) for part in dataset.splits[0]]
    assert parts == [(0, 169), (170, 179), (180, 199)]


def test_months_have_a_yearly_phase_and_times_a_daily_one():
    months = [f"{2000 + row // 12}-{row % 12 + 1:02}" for row in range(ROWS)]
    times = [f"{7 * row // 60:02}:{7 * row % 60:02}" for row in range(ROWS)]
    dataset = prepared(table(month=months, time=times), time="time")
    assert column(dataset, "month").periods_s == (365.2425 * DAY_S,)
    assert column(dataset, "time").periods_s == (DAY_S,)


PERSONAL = {
    "mail": "ann.secret{}@example.org",
    "url": "https://example.org/secret/{}",
    "bare url": "example.org/secret{}",
    "street": "{}1 Secret Hill Road, Leeds",
    "german street": "Secretstraße {}",
    "postcode": "Am Secret {}, 12345 Ulm",
    "phone": "+44 20 7946 09{}1",
    "ip": "192.0.2.{}",
    "prose": "Born in Secret {}, she studied law and has lived in Leeds since then",
    "short prose": "I love secret {} cats",
    "a biography": "Retired secret {} teacher from Leeds",
    "a shorter one": "Enjoys secret {}",
}


@pytest.mark.parametrize("kind", PERSONAL)
@pytest.mark.parametrize("count", [3, 20])
def test_personal_text_is_stored_only_if_named_as_a_category(kind, count):
    texts = [PERSONAL[kind].format(number) for number in range(count)]
    frame = table(c=cycled(*texts))
    dataset = prepared(frame)
    stored = (dataset.schema.to_json() + " ".join(dataset.notes)).lower()
    assert not any(text.lower() in stored for text in ("secret", *texts))
    assert "'c'" in note(dataset, ("Dropped as personal", "Free text"))
    assert texts[0] in prepared(frame, categorical=["c"]).schema.to_json()


def test_a_column_named_for_biographies_is_hidden_however_few_they_are():
    frame = table(bio=cycled("Secret gardener", "Nurse"), notes=cycled("yes", "no"))
    dataset = prepared(frame)
    assert "gardener" not in dataset.schema.to_json()
    assert set(column(dataset, "notes").codes) == {"yes", "no"}


def test_names_and_stray_addresses_are_not_stored_but_plain_labels_are():
    plain = [f"{low}0000-{low}9999" for low in range(1, 6)]
    plain += ["4 wheel drive", "Type I diabetes mellitus", "St. Louis", "1st place"]
    frame = table(
        LastName=cycled(*(f"Secret{letter}" for letter in "abcdefg")),
        name=cycled(*(f"Ann Secret{letter}" for letter in "abcdefg")),
        phone=cycled(*range(5551230001, 5551230020)).astype(int),
        source=cycled(*plain, "secret@example.org"),
        motto=cycled(*(f"Loves secret {each} and good coffee" for each in range(12))),
        email=cycled("yes", "no"),
    )
    dataset = prepared(frame)
    assert "secret" not in dataset.schema.to_json().lower()
    assert list(dataset.schema.kinds) == ["x", "name", "source", "motto", "email"]
    assert set(column(dataset, "source").codes) == set(plain)
    assert column(dataset, "name").code_of(" ann secretA") > 0


def test_merged_categories_are_counted_and_not_quoted():
    towns = ["Oslo", "Lyon"] * 90 + [f"Village {row}" for row in range(20)]
    dataset = prepared(table(town=towns))
    merged = 20 - dataset.recipe.tested[180:].sum()
    assert note(dataset, "Merged rare").endswith(
        f"'town' ({merged}, in {merged} rows)."
    )


def test_a_column_that_alone_gives_the_target_away_is_named():
    rng = np.random.default_rng(1)
    frame = table()
    churned = (frame["y"] == "yes").to_numpy()
    frame["reason"] = np.where(churned, rng.choice(list("abcdefgh"), ROWS), "stayed")
    frame["refund"] = np.where(churned, rng.random(ROWS), np.nan)
    frame["score"] = churned + rng.random(ROWS) / 2
    frame["useful"] = churned + rng.normal(0, 0.3, ROWS)
    frame["shop"] = [f"s{row % 70}" for row in range(ROWS)]
    assert "away: 'reason', 'refund', 'score'. " in note(prepared(frame), "Possible")
    price = rng.lognormal(0, 2, ROWS)
    frame = table(y=price, tax=price * 0.2, size=np.log(price) + rng.normal(size=ROWS))
    assert "away: 'tax'. " in note(prepared(frame), "Possible")
    assert not note(prepared(table(y=np.arange(ROWS) < 4)), "Possible")


def measurements(rows=ROWS):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(rng.normal(size=(rows, 5)), columns=list("abcde"))
    return frame.assign(y=rng.choice(["no", "yes"], rows))


def test_copies_are_found_though_they_were_rounded():
    original = measurements()
    frame = pd.concat(
        [original, original.round(2), original.round(4)], ignore_index=True
    )
    examples = prepared(frame).recipe.examples.reshape(3, ROWS)
    assert (examples == examples[0]).all(0).mean() > 0.95
    assert len(set(examples[0])) == ROWS


@pytest.mark.parametrize("digits", [4, 0])
@pytest.mark.parametrize("difference", ["time", "serial number", "some labels"])
def test_near_copies_are_kept_and_held_out_together(difference, digits, tmp_path):
    frame = pd.concat([measurements().round(digits)] * 3, ignore_index=True)
    if difference == "time":
        frame["stored"] = pd.date_range("2024-01-01", periods=600, freq="min")
    elif difference == "serial number":
        frame["ticket"] = 10**6 + 37 * np.arange(600)
    else:
        frame.loc[::7, "y"] = "yes"
    dataset = prepared(frame)
    parts = np.empty(dataset.rows.size)
    for number, part in enumerate(dataset.splits[0]):
        parts[part] = number
    part_of_copy = parts[dataset.recipe.examples].reshape(3, ROWS)
    assert (part_of_copy == part_of_copy[0]).all()
    assert dataset.rows.size > ROWS
    (tmp_path / "rows").write_bytes(dataset.recipe.to_parquet())
    np.testing.assert_array_equal(
        Recipe.read(tmp_path / "rows").families, dataset.groups
    )


def test_the_days_of_one_shop_are_no_copies():
    rng = np.random.default_rng(0)
    shop = np.arange(600) % 60
    days = pd.date_range("2024-01-01", periods=600)
    frame = pd.DataFrame({"day": days, "shop": [f"s{each}" for each in shop]})
    frame = frame.assign(area=shop * 1.37, rent=shop**1.5, y=shop % 2)
    assert prepared(frame).groups is None
    answers = pd.DataFrame(rng.integers(3, size=(600, 4)), columns=list("abcd"))
    assert prepared(answers.assign(day=days, y=answers.a > answers.b)).groups is None


def test_a_few_measured_rows_are_merged_but_the_levels_of_an_experiment_are_not():
    few = measurements(9)
    assert prepared(few.loc[few.index.repeat([1, 2, 4] * 3)]).rows.size == 9
    dose = np.arange(600) % 12 * 0.37
    assert prepared(pd.DataFrame({"dose": dose, "y": dose > 2})).rows.size == 600


def test_events_of_one_customer_are_no_copies_though_their_targets_mostly_agree():
    rng = np.random.default_rng(3)
    events = measurements(500).iloc[np.arange(2000) % 500].reset_index(drop=True)
    events["amount"] = rng.permutation(10**6)[:2000]
    events["y"] = events["amount"] > 985_000
    assert prepared(events).rows.size == 2000


def test_rows_of_the_validation_table_are_not_trained_on():
    frame = measurements()
    recipe = prepared(frame, frame[:40]).recipe
    assert np.flatnonzero(recipe.examples < 0).tolist() == list(range(40))
    assert note(prepared(frame, frame), "Possible leak")
