"""What differs on Windows, emulated."""

import io
import os
import sys
import time
import warnings
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest

from catneuro import CATNeuroRegressor, load
from catneuro.cli.app import main
from catneuro.runs.budget import Budget
from catneuro.runs.files import write_bytes
from catneuro_base import clock, files, shell

SAMPLE = Path(__file__).parent / "catneuro/tables/stored/3"


@pytest.fixture
def hold_open(monkeypatch):
    """Refuses to replace or remove any file for which `is_open` is true."""

    def hold(is_open):
        def refusing(change):
            def refuse(*paths, **options):
                if os.path.exists(paths[-1]) and is_open(Path(paths[-1])):  # noqa: PTH110
                    error = PermissionError(13, "Access is denied")
                    error.winerror = 5
                    raise error
                change(*paths, **options)

            return refuse

        for name in ("replace", "unlink"):
            monkeypatch.setattr(os, name, refusing(getattr(os, name)))

    return hold


def test_a_search_ends_well_while_others_keep_opening_its_files(tmp_path, hold_open):
    """A viewer has the model open until the end, and a scanner opens all the rest."""
    refused = []

    def is_open(path):
        if not path.is_relative_to(tmp_path):
            return False
        if path.name == "model.onnx":
            answer = not (tmp_path / "front.safetensors").exists()
        else:
            answer = refused[-1:] != [path.name]
        if answer:
            refused.append(path.name)
        return answer

    hold_open(is_open)
    x = np.random.default_rng(0).normal(size=(200, 2))
    y = np.abs(x).sum(1)
    settings = {
        "search": {"population": 6, "keep_best": 2, "space": {"widths": [4, 8]}},
        "finalists": {"trials": 2, "epochs": 30, "folds": 1, "networks": 1},
    }
    model = CATNeuroRegressor(
        generations=8, settings=settings, random_state=0, out=tmp_path
    ).fit(x, y)
    assert {"model.onnx", "search.safetensors"} <= set(refused)
    np.testing.assert_allclose(load(tmp_path).predict(x), model.predict(x))
    assert not list(tmp_path.rglob("*.part"))


def test_a_file_that_stays_open_is_named_and_kept(tmp_path, hold_open, monkeypatch):
    path = tmp_path / "predictions.csv"
    path.write_bytes(b"old")
    hold_open(lambda each: each == path)
    seconds = iter(range(0, 1000, 30))
    monkeypatch.setattr(clock, "now", lambda: next(seconds))
    with (
        pytest.warns(UserWarning, match="Waiting for it") as said,
        pytest.raises(files.FileInUseError, match=r"predictions\.csv is open in"),
    ):
        write_bytes(path, b"new")
    assert len(said) == 1
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_the_budget_does_not_read_the_coarse_clock(monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 0.0)
    budget = Budget(None)
    time.sleep(0.001)
    assert budget.spent_s > 0


@pytest.mark.parametrize(
    ("shell_name", "word", "typed"),
    [
        ("cmd", PureWindowsPath(r"C:\runs\zen"), "C:/runs/zen"),
        ("cmd", PureWindowsPath(r"Bob's runs\R&D"), '"Bob\'s runs/R&D"'),
        ("pwsh", PureWindowsPath(r"Bob's runs\R&D"), '"Bob\'s runs/R&D"'),
        ("cmd", PureWindowsPath("-run"), "./-run"),
        ("cmd", "", '""'),
        ("cmd", "a %PATH% b", '^"a ^%PATH^% b^"'),
        ("cmd", '5" & up', r'^"5\^" ^& up^"'),
        ("powershell", "Bob's $(cost)", "'Bob''s $(cost)'"),
        ("bash", "US$ 5", "'US$ 5'"),
    ],
)
def test_a_word_is_quoted_for_the_shell(monkeypatch, shell_name, word, typed):
    monkeypatch.setattr("shellingham.detect_shell", lambda: (shell_name, ""))
    monkeypatch.setattr(sys, "platform", "win32")
    assert shell.command("catneuro", word) == f"catneuro {typed}"


def test_output_to_a_file_has_every_letter_and_plain_line_ends(tmp_path, monkeypatch):
    header, row, *_ = (SAMPLE / "t.csv").read_text("utf-8").splitlines()
    table = tmp_path / "t.csv"
    table.write_text(f"name,{header}\n李,{row}\n", "utf-8")
    output = io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n")
    arguments = ["predict", SAMPLE / "finished", table, "--keep", "name"]
    monkeypatch.setattr(sys, "argv", ["catneuro", *map(str, arguments)])
    monkeypatch.setattr(sys, "stdout", output)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)
    with pytest.raises(SystemExit, match="0"):
        main()
    output.flush()
    written = output.buffer.getvalue().decode("utf-8")
    assert written.endswith(",李\n")
