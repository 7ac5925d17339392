import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catneuro.data import dataset
from catneuro.data.recipe import Recipe
from catneuro.data.roles import Roles
from catneuro.data.splits import Holdout, split_groups, split_rows

ROLES = Roles(targets=["y"])


def coin_flips(rows, digits=4):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        rng.normal(size=(rows, 5)).round(digits), columns=list("abcde")
    )
    return frame.assign(y=rng.choice(["no", "yes"], rows))


def recipe_of(frame, seed=0, roles=ROLES):
    return dataset.prepare(frame, roles, Holdout(0.2, 0.1, seed, 3)).recipe


@given(
    st.lists(st.integers(1, 40), min_size=2, max_size=6).filter(
        lambda sizes: sum(sizes) >= 20
    ),
    st.integers(0, 99),
    st.sampled_from([0, 0.1]),
)
def test_folds_are_disjoint_and_every_class_is_trained_on(sizes, seed, test_share):
    classes = np.repeat(np.arange(len(sizes)), sizes)
    keys = pd.util.hash_array(np.arange(len(classes)) + 1000 * seed)
    splits = split_rows(keys, classes, Holdout(0.2, test_share, seed, 5))
    for split in splits:
        assert sorted(np.concatenate(split)) == list(range(len(classes)))
        assert set(classes[split.train]) == set(classes)
        assert len(split.validation) > 0
        assert (len(split.test) > 0) == (test_share > 0)
    held = np.concatenate([split.validation for split in splits])
    assert np.bincount(held).max() == 1


@pytest.mark.parametrize("classes", [[0, 0, 0, 1, 1], [0, 1, 2, 3, 4]])
def test_five_rows_give_every_part_a_row(classes):
    keys = pd.util.hash_array(np.arange(5))
    split = split_rows(keys, np.array(classes), Holdout(0.2, 0.1, 0))[0]
    assert [len(part) for part in split] == [3, 1, 1]


def test_the_test_rows_stay_when_the_seed_changes_or_the_table_grows():
    grown = coin_flips(1500)
    first = recipe_of(grown[:1000])
    assert first.tested.mean() == pytest.approx(0.1, abs=0.03)
    assert np.array_equal(recipe_of(grown, seed=1).tested[:1000], first.tested)
    other = recipe_of(grown[:1000], seed=1)
    assert not np.array_equal(other.splits[0].validation, first.splits[0].validation)


def test_a_stored_recipe_knows_its_test_rows_in_another_table(tmp_path):
    grown = coin_flips(600)
    recipe = recipe_of(grown[:400])
    (tmp_path / "rows").write_bytes(recipe.to_parquet())
    stored = Recipe.read(tmp_path / "rows")
    assert stored.schema == recipe.schema
    np.testing.assert_equal(stored.splits, recipe.splits)
    tested = dataset.tested_rows(stored, grown.iloc[::-1, ::-1], ROLES)[::-1]
    assert np.array_equal(np.flatnonzero(tested), np.flatnonzero(recipe.tested))


def test_a_seed_always_splits_episodes_alike():
    """A fighter's run stores no split, so this one must never change."""
    split = split_groups(np.arange(20), Holdout(0.2, 0.1, 7))[0]
    assert [split.validation.tolist(), split.test.tolist()] == [[5, 8, 11, 13], [7, 17]]


@pytest.mark.parametrize("digits", [4, 1, 0])
@pytest.mark.parametrize("identifier", [None, "row", "original"])
def test_copies_are_one_example(digits, identifier):
    frame = pd.concat([coin_flips(200, digits)] * 3, ignore_index=True)
    if identifier:
        frame["name"] = [
            f"n{row % (600 if identifier == 'row' else 200)}" for row in frame.index
        ]
    recipe = recipe_of(frame)
    examples = recipe.examples.reshape(3, 200)
    assert (examples == examples[0]).all()
    assert [column.name for column in recipe.schema.encoding.columns] == list("abcde")


def test_rows_that_are_alike_by_nature_stay_apart():
    rng = np.random.default_rng(0)
    town = rng.integers(60, size=900)
    towns = pd.DataFrame({"town": town, "region": town // 3}).astype(str).add("x")
    noisy = towns.assign(height=town * 1.5, y=rng.random(900) < town / 60)
    survey = pd.DataFrame(rng.integers(3, size=(900, 3)), columns=list("abc"))
    for frame in (
        noisy,
        towns.assign(y=town % 2),
        survey.assign(y=survey.a > survey.b),
    ):
        assert recipe_of(frame).examples.max() == 899
