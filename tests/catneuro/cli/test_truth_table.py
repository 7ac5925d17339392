import json
import signal
import sys
import threading
import time

import pytest

from catneuro.cli.app import main
from catneuro.studies import truth_table as job


@pytest.fixture
def catneuro(monkeypatch, capsys, tmp_path):
    def run(options):
        monkeypatch.setattr(sys, "argv", ["catneuro", "truth-table", *options.split()])
        with pytest.raises(SystemExit) as exit_:
            main()
        return exit_.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)


def test_json_is_one_object_and_every_option_reaches_the_run(catneuro, tmp_path):
    options = (
        "--state 6 --collection-length 1 --targets 2 --switching --thresholds"
        " 90,90,90,70 --compensation-threshold 55.0 --anticipation learned --adaptive"
        " --automata 3 --seed 5"
    )
    code, output, _ = catneuro(f"{options} --json")
    result = json.loads(output)
    assert code == 0 and result["payoff"] != 0 and result["expense"] % 500 == 0
    assert options in (tmp_path / result["report"]).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--thresholds 70,80,70,70", "out of order"),
        ("--state 4", "one of 1, 2, 3, 6"),
        ("--state 0", "one of 1, 2, 3, 6"),
        ("--experiment 7", "1 to 6"),
        ("--experiment 1 --switching", "Leave out --switching"),
    ],
)
def test_bad_input_exits_2_and_leaves_nothing(catneuro, tmp_path, options, cause):
    code, output, errors = catneuro(options)
    assert (code, output, list(tmp_path.iterdir())) == (2, "", [])
    assert cause in errors


def test_ctrl_c_drops_the_queued_work(catneuro, monkeypatch):
    interrupted = []

    def interrupt(*_):
        interrupted.append(time.process_time())
        raise KeyboardInterrupt

    monkeypatch.setattr(job, "compare", interrupt)
    code, _, _ = catneuro("--experiment 1 --workers 2")
    assert code == 130 and time.process_time() - interrupted[0] < 3
    assert not [
        thread for thread in threading.enumerate() if thread.name.startswith("catneuro")
    ]
