import pytest

from policy.automata import AutomatonError, Settings, Thresholds


def test_thresholds_survive_being_written_and_read():
    assert Thresholds.parse(" 99.99, 95,55 ,50") == Thresholds(99.99, 95, 55, 50)
    assert str(Thresholds.parse("99.99,95.0,55,50")) == "99.99,95,55,50"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("70,80,70,70", r"withdrawal \(80\) must not be above support \(70\)"),
        ("70,70,80,70", r"independence \(80\) must not be above support \(70\)"),
        ("90,70,70,80", r"dependence \(80\) must not be above independence \(70\)"),
        (
            "0.7,0.7,0.7,0.7",
            "support threshold is a percentage from 50 to 99.99, not 0.7",
        ),
        ("100,70,70,70", "not 100"),
        ("70,nan,70,70", "withdrawal threshold .* not nan"),
        ("70,70,70", "four numbers"),
        ("70;70;70;70", "four numbers"),
    ],
)
def test_bad_thresholds_are_refused_with_the_cause(text, cause):
    with pytest.raises(AutomatonError, match=cause):
        Thresholds.parse(text)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"selection": "greedy"}, "'standard' or 'tactic', not 'greedy'"),
        ({"anticipation": "learnt"}, "'counted' or 'learned', not 'learnt'"),
        ({"thresholds": (70, 70, 70, 70)}, r"as Thresholds\("),
        ({"tie_threshold": "98"}, "tie threshold"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(options, cause):
    with pytest.raises(AutomatonError, match=cause):
        Settings(**options)
