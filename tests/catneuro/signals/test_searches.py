"""Whole searches on made-up signals, with plans that are sized for two seconds."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pandas as pd
import pytest
import soundfile
import torch
from torch import nn
from typer.testing import CliRunner

import catneuro
from catneuro import CATNeuroClassifier, CATNeuroError, CATNeuroRegressor
from catneuro.cli.app import app
from catneuro.data.signals.files import read_examples
from catneuro.export.runtime import session_of
from catneuro.runs.graph_search import graph_evolution
from catneuro.runs.tracked import Registered
from catneuro.tasks.signal.config import SignalConfig
from catneuro.tasks.signal.evaluation import challenge
from catneuro.tasks.signal.files import read_task
from catneuro.tasks.signal.task import signal_task
from catneuro.training.evaluator import Evaluator
from catneuro.training.trainer import Engine

NAMES = np.array(["low", "mid", "top"])
TINY = {"sized_for_s": 2, "search": {"population": 4, "brood": 2}}


def waves(count=120, seed=0):
    """Three pitches, at any phase, in noise."""
    rng = np.random.default_rng(seed)
    y = np.arange(count) % 3
    phases = rng.uniform(0, 7, (count, 3, 1))
    x = np.sin((0.3 + 0.4 * y[:, None, None]) * np.arange(32) + phases)
    return (100 * x + rng.normal(500, 20, x.shape)).astype(np.int16), y


def run(*arguments):
    ended = CliRunner().invoke(app, [*map(str, arguments), "--json"])
    if ended.exception:
        raise ended.exception
    return json.loads(ended.stdout)


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "tiny.yaml"
    path.write_text(json.dumps(TINY | {"tracking": {"enabled": False}}))
    return path


@pytest.fixture(scope="module")
def searched(tmp_path_factory, config):
    folder = tmp_path_factory.mktemp("waves")
    x, y = waves()
    np.savez(folder / "waves.npz", x=x, y=NAMES[y])
    options = ["--config", config, "--max-weights", 500, "--max-macs", 9000]
    command = ["search", folder / "waves.npz", *options]
    result = run(*command, "--generations", 2, "--out", folder / "run", "--workers", 2)
    return folder, command, result


def test_the_command_learns_within_its_limits(searched):
    folder, _, result = searched
    assert result["weights"] <= 500
    assert result["macs"] <= 9000
    assert (folder / "run/report.html").is_file()
    x, y = waves(seed=1)
    np.savez(folder / "new.npz", x=x, y=NAMES[y])
    figures = run("evaluate", folder / "run", folder / "new.npz")
    assert figures["rows"] == 120
    assert figures["accuracy"] > 0.9
    predicted = run("predict", folder / "run", folder / "new.npz")["prediction"]
    assert predicted == catneuro.load(folder / "run").predict(x).tolist()


def test_the_report_gives_the_figures_and_draws_the_shapes(searched, browse):
    page = browse(searched[0] / "run" / "report.html")
    assert "for a constant guess" in page.locator(".lead").inner_text()
    sections = page.locator("h2").all_inner_texts()
    assert sections[:3] == ["Where it errs", "Size and speed", "Using it"]
    lines = page.locator(".graph text").all_text_contents()
    assert {"3 \N{MULTIPLICATION SIGN} 32", "dense 3"} <= set(lines)


def test_the_file_takes_raw_values_and_stores_only_its_weights(searched):
    folder, _, result = searched
    graph = onnx.load(folder / "run/model.onnx").graph
    assert "BatchNormalization" not in {node.op_type for node in graph.node}
    floats = [each for each in graph.initializer if each.data_type == each.FLOAT]
    assert sum(np.prod(each.dims) for each in floats) <= result["weights"]
    x, _ = waves(6)
    session = session_of((folder / "run/model.onnx").read_bytes())
    labels, _ = session.run(None, {"input": x.astype(np.float32)})
    assert labels.tolist() == ["low", "mid", "top"] * 2


def test_an_extended_run_on_one_worker_ends_as_an_unbroken_one(searched):
    folder, command, _ = searched
    run(*command, "--generations", 1, "--out", folder / "short", "--workers", 1)
    moved = folder / "moved.npz"
    x, y = waves()
    np.savez(moved, x=x + 1, y=NAMES[y])
    with pytest.raises(CATNeuroError, match="no longer holds"):
        run("resume", folder / "short", "--generations", 2, "--table", moved)
    moved.write_bytes((folder / "waves.npz").read_bytes())
    run("resume", folder / "short", "--generations", 2, "--table", moved)
    models = [(folder / name / "model.onnx").read_bytes() for name in ("run", "short")]
    assert models[0] == models[1]


def test_a_limit_that_nothing_meets_is_refused_before_any_folder(searched):
    folder, command, _ = searched
    with pytest.raises(CATNeuroError, match="smallest needs"):
        run(*command, "--max-weights", 9, "--out", folder / "none")
    assert not (folder / "none").exists()


def task_on(folder):
    config = SignalConfig(data=folder / "waves.npz", max_weights=300, **TINY)
    return signal_task(config, read_examples(config.data, config.request), {})


def test_a_second_long_table_can_be_the_validation_data(tmp_path):
    for seed, name in enumerate(("first.csv", "second.csv")):
        readings = np.random.default_rng(seed).normal(size=200)
        frame = pd.DataFrame({"label": np.arange(200) // 50, "x": readings})
        frame.to_csv(tmp_path / name, index=False)
    files = {"data": tmp_path / "first.csv", "validation": tmp_path / "second.csv"}
    dataset = read_task(SignalConfig(**files, reading={"window": 10})).dataset
    assert dataset.schema.target.classes == (0, 1, 2, 3)
    assert dataset.division.folds[0].validation.tolist() == list(range(36, 72))


def test_a_model_does_not_beat_itself(searched):
    folder, _, _ = searched
    holder = Registered(folder / "run", {})
    assert not challenge(task_on(folder).dataset, folder / "run/model.onnx", holder).won


class PicklingCluster:
    """Trains on a copy of what a Dask worker would be sent."""

    def shares(self, count):
        return 1

    def finished(self, function, tasks, waiting):
        for place, task in enumerate(tasks):
            sent, arguments = pickle.loads(pickle.dumps((function, task)))
            yield place, sent(Engine(), *arguments)


def test_a_race_halves_its_field_and_is_the_same_on_another_machine(searched):
    task = task_on(searched[0])
    problem = task.problem(task.config)
    settings = task.config.training
    field = graph_evolution(task.config.search, problem.lowering, 0).ask_generation()
    with ThreadPoolExecutor(2) as pool:
        here, there = (
            Evaluator(problem, settings, engine, pool, 0).evaluate(field)
            for engine in (Engine(), Engine(cluster=PicklingCluster()))
        )
    assert here == there
    shares = []
    for each, outcome in zip(field, here, strict=True):
        network = problem.lowering(each.assembly)
        whole = problem.candidate_rows(each.assembly, network, settings)
        shares.append(outcome.rows_trained / whole)
    np.testing.assert_allclose(sorted(shares), [1 / 6, 1 / 6, 1 / 2, 1], atol=0.03)


def test_a_folder_of_clips_from_search_to_prediction(tmp_path, config):
    rng = np.random.default_rng(0)
    for number in range(48):
        label, hertz = (("low", 300), ("=high", 1500))[number % 2]
        rate = 16_000 if number % 5 == 0 else 8000
        times = np.arange(rng.integers(0.1 * rate, 0.2 * rate)) / rate
        clip = 0.3 * np.sin(2 * np.pi * hertz * times) + rng.normal(0, 0.02, len(times))
        (tmp_path / "clips" / label).mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / "clips" / label / f"{number}.wav", clip, rate)
    options = ["--config", config, "--generations", 1, "--max-weights", 400]
    run("search", tmp_path / "clips", *options, "--out", tmp_path / "run")
    assert run("evaluate", tmp_path / "run", tmp_path / "clips")["accuracy"] > 0.9
    result = pd.DataFrame(run("predict", tmp_path / "run", tmp_path / "clips/low"))
    assert result["path"].str.endswith(".wav").all()
    model = catneuro.load(tmp_path / "run")
    assert model.predict([tmp_path / "clips/=high/1.wav"]).tolist() == ["=high"]
    samples, _ = soundfile.read(tmp_path / "clips/low/2.wav", dtype="int16")
    by_file = model.predict_proba(tmp_path / "clips/low/2.wav")
    np.testing.assert_allclose(model.predict_proba(samples[None]), by_file, atol=1e-5)


def test_a_regression_on_pictures_in_every_form(tmp_path):
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 7, 150)
    x = rng.integers(0, 30, (150, 1, 8, 8), np.uint8)
    for picture, size in zip(x, sizes, strict=True):
        picture[:, :size, :size] += 200
    y = 1000 + 10.0 * sizes
    model = CATNeuroRegressor(
        generations=1, max_weights=300, settings=TINY, random_state=0
    ).fit(x[:120], y[:120], groups=np.arange(120) // 10)
    assert model.score(x[120:], y[120:]) > 0.8
    predicted = model.predict(x)
    by_torch = model.to_torch()(torch.tensor(x).float()).detach().numpy()[:, 0]
    np.testing.assert_allclose(by_torch, predicted, rtol=1e-5)
    loaded = catneuro.load(model.export(tmp_path / "model.onnx"))
    np.testing.assert_array_equal(loaded.predict(x), predicted)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict(x), predicted
    )


def test_an_int8_models_figures_are_its_own(tmp_path):
    x, y = waves()
    held_x, held_y = waves(30, seed=1)
    model = CATNeuroClassifier(
        generations=1, int8=True, max_flash=5000, settings=TINY, random_state=0
    ).fit(x, y, validation=(held_x, held_y))
    assert model.flash_ <= 5000
    stored = onnx.load_from_string(model.model_.content).graph.initializer
    assert onnx.TensorProto.INT8 in {each.data_type for each in stored}
    chances = model.predict_proba(held_x)[np.arange(30), held_y]
    assert model.validation_loss_ == pytest.approx(-np.log(chances).mean(), rel=1e-3)
    assert (model.export(tmp_path / "c", format="c") / "model.c").is_file()


class Gate(nn.Module):
    def __init__(self, in_shape, width):
        super().__init__()
        self.values = nn.Conv1d(in_shape[0], 2 * width, 3, padding=1)

    def forward(self, x):
        return nn.functional.glu(self.values(x), 1)


def test_a_users_layer_is_among_the_first_candidates(tmp_path):
    x, y = waves()
    model = CATNeuroClassifier(
        generations=1,
        max_weights=500,
        layers=[Gate],
        settings=TINY | {"search": {"population": 4, "modules": [{}]}},
        random_state=0,
    ).fit(x, y)
    assert "Gate" in [op.label for op in model.network_.ops]
    by_torch = model.to_torch()(torch.tensor(x).float()).softmax(1).detach().numpy()
    np.testing.assert_allclose(by_torch, model.predict_proba(x), atol=1e-4)
