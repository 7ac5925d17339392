import numpy as np
import pandas as pd
import pytest

from catneuro.data.dataset import prepare
from catneuro.data.files import read_table
from catneuro.data.preparation import categories
from catneuro.data.preparation.bins import bin_edges
from catneuro.data.recipe import first_rows
from catneuro.data.roles import Roles
from catneuro.data.rows import DataError
from catneuro.data.schema import Schema
from catneuro.data.splits import Holdout


def table(rows=200, **columns):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {"x": rng.normal(size=rows), "y": rng.choice(["no", "yes"], rows)} | columns
    )


def prepared(frame, validation=None, count=1, **roles):
    return prepare(
        frame,
        Roles(**{"targets": ["y"]} | roles),
        Holdout(0.2, 0.1, 0, count),
        validation,
    )


@pytest.mark.parametrize(
    ("columns", "task", "classes"),
    [
        ({"y": ["b", "a"] * 100}, "classification", ("a", "b")),
        ({"y": [True, False] * 100}, "classification", (False, True)),
        ({"y": [3.0, 1.0, 2.0, 1.0] * 50}, "classification", (1, 2, 3)),
        ({"y": np.arange(200) % 30}, "regression", ()),
        ({"y": [0.5, 0.25] * 100}, "regression", ()),
        ({"y": [0.5, 0.25] * 100, "z": [0.5, 0.75] * 100}, "soft-labels", ("y", "z")),
        ({"y": [0.5, 0.25] * 100, "z": [0.5, np.nan] * 100}, "regression", ()),
    ],
)
def test_the_task_is_inferred(columns, task, classes):
    schema = prepared(table(**columns), targets=list(columns)).schema
    assert (schema.target.task, schema.target.classes) == (task, classes)
    assert Schema.from_json(schema.to_json(), "it") == schema


def test_the_task_can_be_overridden():
    assert prepared(
        table(y=[1, 2] * 100), task="regression"
    ).schema.target.centres == pytest.approx((1.5,), abs=0.1)
    assert (
        len(
            prepared(
                table(y=np.arange(200) % 30), task="classification"
            ).schema.target.classes
        )
        == 30
    )


def test_constants_identifiers_and_rows_without_a_target_are_dropped_and_named():
    ids = {
        "row": np.arange(200),
        "userId": np.arange(200) * 977,
        "name": [f"n{i}" for i in range(200)],
    }
    frame = table(**ids, one=1.0, gap=np.nan, word="same", income=np.arange(200) * 977)
    frame.loc[[3, 7], "y"] = None
    dataset = prepared(frame)
    assert [column.name for column in dataset.schema.encoding.columns] == [
        "x",
        "income",
    ]
    assert dataset.notes == [
        "Left out 2 rows that have no target: 3, 7.",
        "Dropped as identifiers: 'row', 'userId', 'name'.",
        "Dropped as constant: 'one', 'gap', 'word'.",
    ]
    assert [
        each.name
        for each in prepared(
            frame, numeric=["row"], ignore=["x"]
        ).schema.encoding.columns
    ] == [
        "row",
        "income",
    ]


def test_the_test_rows_have_no_part_in_the_encoding():
    rng = np.random.default_rng(1)
    frame = table(
        3000,
        t=np.arange(3000),
        kind=rng.choice(list("abc"), 3000),
        y=rng.normal(size=3000),
    )
    changed = frame.copy()
    changed.loc[2700:, ["x", "kind", "y"]] = 1e6, "late", 50.0
    first = prepared(frame, time="t")
    second = prepared(changed, time="t")
    assert first.schema == second.schema
    rows = first_rows(first.recipe.examples)
    assert [(rows[part].min(), rows[part].max()) for part in first.splits[0]] == [
        (0, 2099),
        (2100, 2699),
        (2700, 2999),
    ]


def test_groups_are_held_out_whole_and_are_no_input():
    frame = table(shop=np.arange(200) % 20)
    dataset = prepared(frame, group="shop", count=3)
    assert (dataset.schema.offered, len(dataset.splits)) == (("x",), 3)
    shops = frame["shop"][first_rows(dataset.recipe.examples)].to_numpy()
    for split in dataset.splits:
        assert [len(set(shops[part])) for part in split] == [14, 4, 2]


def test_a_validation_table_is_only_for_validation():
    split = prepared(table(), table(30).rename(columns=str.upper)[["Y", "X"]]).splits[0]
    assert (split.validation.tolist(), len(split.train) + len(split.test)) == (
        list(range(200, 230)),
        200,
    )


def test_copies_of_measured_rows_cannot_leak_but_coincidences_stay():
    dataset = prepared(pd.concat([table(), table()[:50]], ignore_index=True))
    assert (dataset.rows.size, sorted(set(dataset.rows.sample_weight.ravel()))) == (
        200,
        pytest.approx([0.8, 1.6]),
    )
    assert prepared(table(x=np.arange(200) % 4)).rows.size == 200


def test_spaces_stored_accents_and_slips_of_case_make_no_new_category():
    clean = prepared(table(kind=["é", "a", "A", "b"] * 50))
    assert np.array_equal(
        prepared(table(kind=["e\u0301", " a", "A ", "b"] * 50)).rows.dense,
        clean.rows.dense,
    )
    column = prepared(
        table(kind=["é", "a", "A", "b"] * 48 + ["B"] * 4 + ["b"] * 4)
    ).schema.encoding.categories[0]
    codes = [
        column.codes[column.known_as(each)] for each in ("a", "A", "b", "B", "é", " É")
    ]
    assert (len(set(codes)), codes[2], codes[4]) == (4, codes[3], codes[5])


def test_codes_are_known_however_a_program_has_respelt_them():
    column = prepared(
        table(zip=["01234", "7.0"] * 100), categorical=["zip"]
    ).schema.encoding.categories[0]
    assert [column.code_of(each) for each in ("1234", "7", "70")] == [
        column.codes["01234"],
        column.codes["7.0"],
        0,
    ]


def test_a_long_file_is_read_alike_when_its_text_is_let_go(tmp_path, monkeypatch):
    table(a=["0,5", "1,5"] * 100, b=["1.000", "2.000"] * 100).drop(columns="x").to_csv(
        tmp_path / "t.csv", index=False
    )
    kept = prepared(read_table(tmp_path / "t.csv", ["y"])).schema
    monkeypatch.setattr("catneuro.data.table._LONG_FILE_ROWS", 10)
    assert prepared(frame := read_table(tmp_path / "t.csv", ["y"])).schema == kept
    assert (list(frame), kept.encoding.columns[1].centre) == (
        ["y"],
        pytest.approx(1500, rel=0.1),
    )


def test_extreme_values_give_moderate_inputs():
    x = np.random.default_rng(0).normal(size=200)
    extremes = np.r_[np.inf, -np.inf, 1e300, np.nan, x[4:]]
    dataset = prepared(table(x=extremes, far=1e12 + x, tiny=x * 1e-20))
    centres, scales = dataset.schema.encoding.scaling
    scaled = (dataset.rows.dense[:, 1:] - centres[1:]) / scales[1:]
    assert not np.isinf(dataset.rows.dense).any()
    assert np.abs(scaled).max() < 4
    np.testing.assert_allclose(scaled[:, 0], scaled[:, 1], atol=1e-3)


def test_bins_single_out_a_value_that_decides_the_target():
    values = np.random.default_rng(0).integers(300, size=20_000).astype("f4")
    edges, _ = bin_edges(values, (values == 123)[:, None].astype("f4"), 40)
    assert {0, 122, 123, 124, 299} <= set(edges)
    assert len(edges) <= 40


@pytest.mark.parametrize(
    ("frame", "roles", "cause"),
    [
        (table(y="same"), {}, "only one class"),
        (table(y=np.r_[np.inf, np.arange(199)]), {}, "infinity, in row 0"),
        (table(y=np.nan), {}, "Only 0 rows have a target"),
        (table(y=pd.Timestamp(0)), {}, "holds dates"),
        (table(1100, y=[f"c{i}" for i in range(1100)]), {}, "limit is 1,000"),
        (
            table(y=["No", *["no", "yes"] * 99, "no"]),
            {},
            "'No' in row 0, and mostly 'no'",
        ),
        (table(4), {}, "at least 5 rows"),
        (table(x=1.0), {}, "no column to predict from"),
        (table(w=-1.0), {"weight": "w"}, "row 0 has -1"),
        (table(g=[1, 2] * 100), {"group": "g"}, "only 2 groups"),
        (table(t=[1, np.nan] * 100), {"time": "t"}, "row 1 is empty"),
        (table(t=1, g=1), {"time": "t", "group": "g"}, "only one of"),
        (table(), {"weight": "y"}, "only one of a target"),
        (
            table(y=0.5, z=0.1),
            {"targets": ["y", "z"], "task": "soft-labels"},
            "add up to 1",
        ),
    ],
)
def test_an_unusable_table_is_refused_with_the_cause(frame, roles, cause):
    with pytest.raises(DataError, match=cause):
        prepared(frame, **roles)


def test_too_many_categories_and_a_newer_format_are_refused(monkeypatch):
    with pytest.raises(DataError, match="Upgrade"):
        Schema.from_json('{"version": 4}', "it")
    monkeypatch.setattr(categories, "MAX_CATEGORIES", 3)
    with pytest.raises(DataError, match="'kind' has 4 categories"):
        prepared(table(kind=list("abcd") * 50))
