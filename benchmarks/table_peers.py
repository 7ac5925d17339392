"""What a search on a table is measured against.

Each peer is fitted to a problem's training rows, and returns class probabilities or
values for its test rows. Budgets are in CPU seconds.
"""

import copy
import math
import tempfile
import time
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np
import optuna
import pandas as pd
import torch
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler
from torch import Tensor, nn

EPOCHS = 40
BATCH_ROWS = 256
SOUND_DEFAULT = {
    "layers": 3,
    "width": 128,
    "activation": "relu",
    "batch_norm": True,
    "dropout": 0.1,
    "rate": 3e-3,
    "decay": 1e-2,
    "scaling": "standard",
}
_ACTIVATIONS = {"relu": nn.ReLU, "silu": nn.SiLU}


@dataclass(frozen=True)
class Problem:
    """A split table. `classes` is 0 for values, and else above every target."""

    x: pd.DataFrame
    y: np.ndarray
    test_x: pd.DataFrame
    test_y: np.ndarray
    classes: int
    seed: int

    def predictions(self, model: Any, inputs: Any) -> np.ndarray:
        return model.predict_proba(inputs) if self.classes else model.predict(inputs)

    def loss(self, predictions: np.ndarray) -> float:
        if self.classes:
            return log_loss(self.test_y, predictions, labels=range(self.classes))
        return root_mean_squared_error(self.test_y, predictions)


def _encoder(scaling: str, train: pd.DataFrame) -> ColumnTransformer:
    """Scaled numbers with flags for their gaps, and one-hot categories."""
    scaler = StandardScaler()
    if scaling == "quantile":
        scaler = QuantileTransformer(
            n_quantiles=min(1000, len(train)),
            output_distribution="normal",
            random_state=0,
        )
    numbers = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True), scaler
    )
    return ColumnTransformer(
        [("numbers", numbers, list(train.select_dtypes("number")))],
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    ).fit(train)


def linear(problem: Problem) -> np.ndarray:
    """Logistic or ridge regression, with a cross-validated penalty."""
    strengths = np.logspace(-3, 3, 7)
    model = RidgeCV(strengths)
    if problem.classes:
        logistic = LogisticRegression(max_iter=300)
        model = GridSearchCV(logistic, {"C": strengths}, scoring="neg_log_loss", cv=3)
    encoder = _encoder("standard", problem.x)
    model.fit(encoder.transform(problem.x), problem.y)
    return problem.predictions(model, encoder.transform(problem.test_x))


def boosting(problem: Problem) -> np.ndarray:
    """Scikit-learn's histogram boosting, with its defaults."""
    both = pd.concat([problem.x, problem.test_x])
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    model = HistGradientBoostingRegressor(random_state=problem.seed)
    if problem.classes:
        model = HistGradientBoostingClassifier(random_state=problem.seed)
    model.fit(both[: len(problem.x)], problem.y)
    return problem.predictions(model, both[len(problem.x) :])


def catboost(problem: Problem) -> np.ndarray:
    """CatBoost with its defaults. It is imported only if it is asked for."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    texts = list(problem.x.select_dtypes(exclude="number"))
    kind = CatBoostClassifier if problem.classes else CatBoostRegressor
    model = kind(
        cat_features=texts,
        random_seed=problem.seed,
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
    )
    blanks = dict.fromkeys(texts, "")
    model.fit(problem.x.fillna(blanks), problem.y)
    return problem.predictions(model, problem.test_x.fillna(blanks))


def autogluon(problem: Problem, budget_s: float) -> np.ndarray:
    """AutoGluon with its default preset. It is imported only if it is asked for."""
    from autogluon.tabular import TabularPredictor

    kind = {0: "regression", 2: "binary"}.get(problem.classes, "multiclass")
    metric = "log_loss" if problem.classes else "rmse"
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor("target", kind, metric, folder, verbosity=0)
        with mock.patch("time.time", time.process_time):
            labelled = problem.x.assign(target=problem.y)
            predictor.fit(labelled, time_limit=budget_s, num_cpus=1)
        return problem.predictions(predictor, problem.test_x).to_numpy()


@dataclass(frozen=True)
class Tuned:
    """A trial's best checkpoint."""

    validation_loss: float
    weights: int
    predictions: np.ndarray


def _network(trial: optuna.Trial, inputs: int, outputs: int) -> nn.Module:
    width = trial.suggest_int("width", 32, 256, log=True)
    dropout = trial.suggest_float("dropout", 0, 0.4)
    activation = trial.suggest_categorical("activation", list(_ACTIVATIONS))
    normalised = trial.suggest_categorical("batch_norm", [True, False])
    layers: list[nn.Module] = []
    for _ in range(trial.suggest_int("layers", 1, 4)):
        layers.append(nn.Linear(inputs, width))
        if normalised:
            layers.append(nn.BatchNorm1d(width))
        layers += [_ACTIVATIONS[activation](), nn.Dropout(dropout)]
        inputs = width
    return nn.Sequential(*layers, nn.Linear(inputs, outputs))


class _Objective:
    """Trains one MLP for each of Optuna's trials, and keeps its best checkpoint."""

    def __init__(self, problem: Problem, deadline: float) -> None:
        self._problem = problem
        self._deadline = deadline
        if problem.classes:
            targets = torch.tensor(problem.y)
            self._loss: nn.Module = nn.CrossEntropyLoss()
        else:
            standard = (problem.y - problem.y.mean()) / problem.y.std()
            targets = torch.tensor(standard[:, None], dtype=torch.float32)
            self._loss = nn.MSELoss()
        train, held = train_test_split(
            np.arange(len(problem.x)),
            test_size=0.2,
            random_state=problem.seed,
            stratify=problem.y if problem.classes else None,
        )
        self._train_y = targets[train]
        self._held_y = targets[held]
        frames = (problem.x.iloc[train], problem.x.iloc[held], problem.test_x)
        self._inputs: dict[str, list[Tensor]] = {}
        for scaling in ("standard", "quantile"):
            encoder = _encoder(scaling, frames[0])
            matrices = map(encoder.transform, frames)
            self._inputs[scaling] = [torch.tensor(each).float() for each in matrices]
        self.results: list[Tuned] = []

    def __call__(self, trial: optuna.Trial) -> float:
        scaling = trial.suggest_categorical("scaling", list(self._inputs))
        train_x, held_x, test_x = self._inputs[scaling]
        network = _network(trial, train_x.shape[1], self._problem.classes or 1)
        rate = trial.suggest_float("rate", 3e-4, 2e-2, log=True)
        decay = trial.suggest_float("decay", 1e-6, 0.1, log=True)
        optimiser = torch.optim.AdamW(
            network.parameters(), rate, weight_decay=decay, fused=True
        )
        batches = max(1, len(train_x) // BATCH_ROWS)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(
            optimiser, EPOCHS * batches
        )
        lowest = math.inf
        kept = None
        pruned = False
        for epoch in range(1, EPOCHS + 1):
            network.train()
            for rows in torch.randperm(len(train_x)).tensor_split(batches):
                optimiser.zero_grad()
                self._loss(network(train_x[rows]), self._train_y[rows]).backward()
                optimiser.step()
                schedule.step()
            network.eval()
            with torch.no_grad():
                loss = self._loss(network(held_x), self._held_y).item()
            if loss < lowest:
                lowest = loss
                kept = copy.deepcopy(network.state_dict())
            trial.report(lowest, epoch)
            pruned = trial.should_prune()
            if pruned or time.process_time() > self._deadline:
                break
        if kept:
            network.load_state_dict(kept)
            weights = sum(each.numel() for each in network.parameters())
            self.results.append(Tuned(lowest, weights, self._predict(network, test_x)))
        if pruned:
            raise optuna.TrialPruned
        return lowest

    def _predict(self, network: nn.Module, inputs: Tensor) -> np.ndarray:
        with torch.no_grad():
            outputs = network(inputs).double()
        if self._problem.classes:
            return outputs.softmax(1).numpy()
        return outputs[:, 0].numpy() * self._problem.y.std() + self._problem.y.mean()


def tuned_mlps(problem: Problem, budget_s: float) -> list[Tuned]:
    """TPE with Hyperband, started from a sound default.

    It gives every trial that ran an epoch, the best first.
    """
    deadline = time.process_time() + budget_s
    torch.manual_seed(problem.seed)
    objective = _Objective(problem, deadline)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        study_name="peer",  # Hyperband deals trials to brackets by this name
        sampler=optuna.samplers.TPESampler(seed=problem.seed, n_startup_trials=5),
        pruner=optuna.pruners.HyperbandPruner(min_resource=4, max_resource=EPOCHS),
    )
    study.enqueue_trial(SOUND_DEFAULT)
    while time.process_time() < deadline:
        study.optimize(objective, n_trials=1)
    return sorted(objective.results, key=lambda each: each.validation_loss)
