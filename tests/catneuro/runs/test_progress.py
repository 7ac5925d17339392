from catneuro.runs import progress as module


def test_the_time_left_follows_the_pace_since_the_first_report(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr(module.clock, "now", lambda: now[0])
    with module.progress("Learning") as report:
        for now[0], fraction in ((40.0, 0.5), (55.0, 0.6)):
            report(fraction, "well")
    assert capsys.readouterr().err.splitlines() == [
        "Learning  50%  well",
        "Learning  60%  1:00 left  well",
    ]
