"""Which columns are read as text, and what their scores are worth."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from catneuro.data.dataset import build, prepare
from catneuro.data.recipe import Recipe
from catneuro.data.roles import Roles
from catneuro.data.rows import DataError
from catneuro.data.splits import Holdout
from catneuro.data.table import Table
from catneuro.data.text.recognising import holds_text
from tests.catneuro.data.text.messages import WORDS, messages

HOLDOUT = Holdout(0.2, 0.2, seed=0)
RNG = np.random.default_rng(0)


def prepared(frame, text_s=5.0, max_weights=None, **roles):
    roles = Roles(targets=("label",), **roles)
    return prepare(frame, roles, HOLDOUT, max_weights=max_weights, text_s=text_s)


def area(dataset, part):
    rows = dataset.rows.take(getattr(dataset.splits[0], part))
    return roc_auc_score(rows.targets[:, 1], rows.dense[:, -1])


@pytest.mark.parametrize("script", WORDS)
def test_messages_are_learned_from_in_any_script(script):
    dataset = prepared(messages(300, script=script))
    assert dataset.schema.kinds == {"x1": "text"}
    assert area(dataset, "test") > 0.97


def spelt(pattern, count=200):
    def word():
        return "".join(RNG.choice(list("abcdefghiklmnoprstu"), 6))

    def chinese():
        return "".join(map(chr, RNG.integers(0x4E00, 0x5000, 3)))

    return [
        pattern.format(
            a=word(), b=word(), A=word().title(), B=word().title(), n=n, c=chinese()
        )
        for n in range(count)
    ]


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        *(("x", each) for each in ("{A} {B}", "{A} van der {B}", "{a} {b}", "{c}")),
        *(("x", each) for each in ("{A}, Mrs. {B} {A}", "ORD-{n}-{a}", "{a}@{b}.org")),
        ("x", "{n} {A} Street, Apt 4, {B}, IL 62704"),
        ("x", "{c}市{c}路{n}号"),
        ("x", "{A} {B} <{a}@{b}.org>"),
        ("Name", "{A}, Mrs. {B} {A} ({B} {A})"),
        ("post", "https://{a}.org/{b}"),
    ],
)
def test_names_addresses_and_codes_are_no_text(name, pattern):
    assert not holds_text(name, pd.Categorical(spelt(pattern)), 2)


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("x", "{a} {b} now"),
        ("x", "{A} {B} Says {B} Will {A}"),
        ("review", "{a} {b}"),
        ("email", "Dear {A}, could you look at this for me? Write to {a}@{b}.org"),
        ("x", "@{a} just look at this {b} https://t.co/{a}"),
    ],
)
def test_short_messages_and_those_with_addresses_in_them_are(name, pattern):
    assert holds_text(name, pd.Categorical(spelt(pattern)), 2)


def test_a_few_long_labels_stay_categories():
    answers = [f"some college but no degree, {n}" for n in "abcdefgh"]
    assert not holds_text("comment", pd.Categorical(answers * 30), 2)


def test_no_row_is_scored_by_a_model_that_saw_its_target():
    frame = messages(600).assign(label=RNG.integers(2, size=600))
    dataset = prepared(frame)
    assert abs(area(dataset, "train") - 0.5) < 0.08


def test_groups_are_not_recognised_by_their_own_words():
    shops = RNG.integers(60, size=600)
    frame = messages(600).assign(shop=shops, label=RNG.integers(2, size=60)[shops])
    frame["x1"] += " " + np.array(spelt("{a}", 60))[shops]
    assert area(prepared(frame, ignore=["shop"]), "train") > 0.9
    assert area(prepared(frame, group="shop"), "train") < 0.7


def test_a_validation_table_teaches_nothing():
    frame = messages(300)
    dataset = prepared(frame)
    tested = dataset.recipe.tested
    frame.loc[tested, "x1"] = frame.x1[tested].str.replace("e", "\N{SNOWMAN}")
    roles = Roles(targets=("label",))
    held_out = prepare(frame[~tested], roles, HOLDOUT, validation=frame[tested])
    assert "\N{SNOWMAN}" not in held_out.schema.encoding.scorers["x1"].alphabet


def test_a_weak_text_is_found_beside_a_strong_number():
    frame = messages(500).assign(size=RNG.normal(size=500))
    wording = frame.label.to_numpy()
    frame["label"] = 10 * frame["size"] + wording
    dataset = prepared(frame)
    scores = dataset.recipe.scores["x1"][:, 1]
    assert roc_auc_score(wording, scores) > 0.9


def test_a_text_that_says_nothing_is_dropped_unless_it_is_named():
    frame = messages(400).assign(size=RNG.normal(size=400))
    frame["label"] = frame["size"] + RNG.normal(size=400) > 0
    dataset = prepared(frame)
    assert list(dataset.schema.kinds) == ["size"]
    assert "add nothing about the target: 'x1'" in " ".join(dataset.notes)
    assert prepared(frame, text=["x1"]).schema.encoding.texts == ["x1"]


def test_copies_of_a_message_are_merged():
    frame = messages(200).drop_duplicates()
    assert prepared(pd.concat([frame, frame[:70]])).rows.size == len(frame)


def test_a_limit_holds_and_a_device_gets_no_text():
    frame = messages(300)
    assert prepared(frame, max_weights=80).schema.encoding.text_weights <= 60
    with pytest.raises(DataError, match=r"cannot read text.*'x1'"):
        prepared(frame, text_s=None)


def test_a_stored_recipe_gives_the_same_rows(tmp_path):
    dataset = prepared(messages(200))
    (tmp_path / "rows.parquet").write_bytes(dataset.recipe.to_parquet())
    table = Table(messages(200), Roles(targets=("label",)))
    again = build(table, Recipe.read(tmp_path / "rows.parquet"), [])
    assert np.array_equal(again.rows.dense, dataset.rows.dense)
    for name, cells in dataset.sample.items():
        assert np.array_equal(again.sample[name], cells)
