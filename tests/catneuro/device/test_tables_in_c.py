"""A table's model, from a search under limits to a C program that reads raw rows."""

import re

import numpy as np
import pandas as pd
import pytest

from catneuro import CATNeuroClassifier, CATNeuroRegressor

SETTINGS = {
    "search": {"population": 6},
    "training": {"epochs": 20},
    "finalists": {"trials": 0, "folds": 1, "networks": 2, "most_accurate": True},
}
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "id": np.arange(600),
        "size */": np.where(RNG.random(600) < 0.1, np.nan, RNG.lognormal(size=600)),
        "town": RNG.choice(["Ayr", "Ély", 'R"ye'], 600),
        "shop": RNG.choice([101, 205, 990], 600),
        "member": RNG.random(600) < 0.5,
        "day": pd.Timestamp("2021-01-04")
        + pd.to_timedelta(RNG.integers(900, size=600), "D"),
    }
)
VALUES = (
    1000
    + 30 * np.sin(3 * FRAME["size */"].fillna(0))
    + 20 * ((FRAME["town"] == "Ély") ^ FRAME["member"])
    + 15 * (FRAME["shop"] == 205)
    + 25 * (FRAME["day"].dt.day_of_week > 4)
)


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize("classifies", [False, True])
def test_c_gives_the_estimators_answers(classifies, tmp_path, compiled):
    model = (CATNeuroClassifier if classifies else CATNeuroRegressor)(
        generations=1,
        int8=classifies,
        max_flash=6000,
        max_ram=700,
        max_macs=900,
        categorical=["shop"],
        settings=SETTINGS,
        random_state=0,
    )
    model.fit(FRAME, VALUES.gt(VALUES.median()) if classifies else VALUES)
    assert model.flash_ <= 6000 and model.ram_ <= 700 and model.macs_ <= 900
    header = (model.export(tmp_path, format="c") / "model.h").read_text()
    macros = {
        name: int(number) for name, number in re.findall(r"MODEL_(\w+) (\d+)", header)
    }
    assert macros["FLASH_BYTES"] == model.flash_
    assert (macros["INPUTS"], macros["IN_SIZE"]) == (6, 1)
    assert "#define MODEL_SHOP_205 (205)" in header

    codes = {"Ayr": "TOWN_AYR", "Ély": "TOWN_ELY", 'R"ye': "TOWN_R_YE"}
    rows = FRAME.assign(
        town=FRAME["town"].map(codes).map(macros),
        day=(FRAME["day"] - pd.Timestamp(0)).dt.total_seconds(),
    ).to_numpy(float)
    printed = compiled({}, "model.c", "example.c")(rows)
    expected = model.predict_proba(FRAME) if classifies else model.predict(FRAME)
    actual = np.array(printed.split(), float).reshape(expected.shape)
    assert np.abs(actual - expected).max() < 0.002 * expected.std()


def test_c_answers_yes_or_no_as_the_estimator_does(tmp_path, compiled):
    rows = RNG.normal(size=(300, 2))
    answers = rows + RNG.normal(size=rows.shape) > [0, 2]
    model = CATNeuroClassifier(
        generations=1, metric="f1", settings=SETTINGS, random_state=0
    )
    model.fit(rows, answers).export(tmp_path, format="c")
    program = b"""
        #include <stdio.h>
        #include "model.h"
        int main(void) {
            float row[2], output[2];
            while (scanf("%f%*c%f", row, row + 1) == 2) {
                model_predict(row, output);
                printf("%f %d ", output[1], model_answer(output, MODEL_OUT_Y1));
            }
            return 0;
        }
    """
    printed = compiled({"main.c": program}, "model.c", "main.c")(rows)
    chances, said = np.array(printed.split(), float).reshape(-1, 2).T
    assert chances == pytest.approx(model.predict_proba(rows)[:, 1], abs=1e-4)
    assert np.array_equal(said, model.predict(rows)[:, 1])
