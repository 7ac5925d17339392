"""One small network learns what an ensemble and boosted trees know."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import root_mean_squared_error

from catneuro import CATNeuroRegressor
from catneuro.exports import export_member
from catneuro.kinds import resume
from catneuro.tasks.table.lessons import LessonWriter

SETTINGS = {
    "search": {"population": 4, "space": {"widths": (8, 32)}},
    "training": {"epochs": 12},
    "tracking": {"enabled": False},
}


def fitted(frame, values, finalists, **options):
    finalists = {"count": 1, "trials": 2, "folds": 2} | finalists
    settings = SETTINGS | {"finalists": finalists}
    model = CATNeuroRegressor(generations=1, random_state=0, settings=settings)
    return model.set_params(**options).fit(frame, values)


@pytest.fixture(scope="module")
def rules():
    """Sharp rules, which trees learn from few rows and networks do not."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2600, 4))).add_prefix("x")
    is_high = frame > 0.3
    signal = 2.0 * (is_high["x0"] & is_high["x1"]) - (is_high["x2"] & ~is_high["x3"])
    return frame, signal + rng.normal(0, 0.1, len(frame))


@pytest.fixture(scope="module")
def distilled(rules, tmp_path_factory):
    frame, values = rules
    return fitted(frame[:600], values[:600], {}, out=tmp_path_factory.mktemp("run"))


def test_a_student_beats_the_ensemble_where_trees_know_better(rules, distilled):
    frame, values = rules
    plain = {"distil": False, "most_accurate": True}
    ensemble = fitted(frame[:600], values[:600], plain)
    student_loss, ensemble_loss = (
        root_mean_squared_error(values[600:], each.predict(frame[600:]))
        for each in (distilled, ensemble)
    )
    assert distilled.n_networks_ == 1
    assert student_loss < 0.85 * ensemble_loss
    # Lessons that had seen the validation rows would flatter it.
    assert distilled.validation_loss_ > student_loss


def test_the_front_runs_down_to_the_linear_model(distilled, tmp_path):
    front = resume(distilled.run_)["front"]
    weights = [each["weights"] for each in front]
    losses = [each["validation_loss"] for each in front]
    assert len(front) > 2
    assert [each["linear"] for each in front] == [False] * (len(front) - 1) + [True]
    assert weights == sorted(weights, reverse=True)
    assert losses == sorted(losses)
    written = export_member(distilled.run_, tmp_path / "c", member=2, form="c")
    assert written["weights"] == weights[1]


def test_made_up_rows_come_from_the_training_rows_of_their_fold(monkeypatch):
    """Each row has a value of its own, which no other row could give."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=300), "gappy": rng.normal(size=300)})
    frame["gappy"] = frame["gappy"].mask(frame.index % 5 == 0)
    frame["kind"] = rng.choice(list("abc"), 300)
    written = []
    write = LessonWriter.lessons

    def noted(writer, teacher, known, *rest):
        written.append((writer.data, known, write(writer, teacher, known, *rest)))
        return written[-1][2]

    monkeypatch.setattr(LessonWriter, "lessons", noted)
    fitted(frame, frame["x"] ** 2 + (frame["kind"] == "a"), {"refit": False})
    assert len(written) == 2
    for data, known, lessons in written:
        dense = lessons.rows.dense
        unseen = np.delete(data.dense[:, 0], known)
        assert len(dense) > 10 * len(known)
        assert np.isfinite(dense).all()
        assert np.isin(dense[:, 0], unseen).mean() < 0.001
        assert set(dense[:, -1]) == set(data.dense[:, -1])
