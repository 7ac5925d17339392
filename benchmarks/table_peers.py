"""What a search on a table is measured against: gradient boosting, and PyTorch MLPs
tuned by Optuna.

Each peer takes training rows and test inputs, and returns class probabilities or values
for the test rows. Classes come as numbers from 0. Budgets are in CPU seconds.
"""

import copy
import math
import time
from dataclasses import dataclass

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
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler
from torch import Tensor, nn

EPOCHS = 40
BATCH_ROWS = 256
ENSEMBLE_TRIALS = 5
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


def boosting(
    x: pd.DataFrame, y: np.ndarray, test: pd.DataFrame, classes: int, seed: int
) -> np.ndarray:
    both = pd.concat([x, test])
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    x, test = both[: len(x)], both[len(x) :]
    if classes:
        return (
            HistGradientBoostingClassifier(random_state=seed)
            .fit(x, y)
            .predict_proba(test)
        )
    return HistGradientBoostingRegressor(random_state=seed).fit(x, y).predict(test)


@dataclass(frozen=True)
class Tuned:
    """A trial's best checkpoint."""

    validation_loss: float
    weights: int
    predictions: np.ndarray


def _encoded(scaling: str, train: pd.DataFrame, *others: pd.DataFrame) -> list[Tensor]:
    numbers = list(train.select_dtypes("number"))
    quantiles = QuantileTransformer(
        n_quantiles=min(1000, len(train)), output_distribution="normal", random_state=0
    )
    scaler = StandardScaler() if scaling == "standard" else quantiles
    encoder = ColumnTransformer(
        [
            (
                "numbers",
                make_pipeline(
                    SimpleImputer(strategy="median", add_indicator=True), scaler
                ),
                numbers,
            )
        ],
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    ).fit(train)
    return [
        torch.tensor(encoder.transform(frame), dtype=torch.float32)
        for frame in (train, *others)
    ]


def _network(trial: optuna.Trial, inputs: int, outputs: int) -> nn.Module:
    width = trial.suggest_int("width", 32, 256, log=True)
    dropout = trial.suggest_float("dropout", 0, 0.4)
    activation = {"relu": nn.ReLU, "silu": nn.SiLU}[
        trial.suggest_categorical("activation", ["relu", "silu"])
    ]
    normalised = trial.suggest_categorical("batch_norm", [True, False])
    layers = []
    for _ in range(trial.suggest_int("layers", 1, 4)):
        layers += [
            nn.Linear(inputs, width),
            *[nn.BatchNorm1d(width)] * normalised,
            activation(),
            nn.Dropout(dropout),
        ]
        inputs = width
    return nn.Sequential(*layers, nn.Linear(inputs, outputs))


def tuned_mlps(
    x: pd.DataFrame,
    y: np.ndarray,
    test: pd.DataFrame,
    classes: int,
    seed: int,
    budget_s: float,
) -> list[Tuned]:
    """TPE with Hyperband, started from a sound default.

    Gives every trial that ran an epoch, the best first.
    """
    deadline = time.process_time() + budget_s
    torch.manual_seed(seed)
    centre, spread = (0, 1) if classes else (y.mean(), y.std())
    targets = (
        torch.tensor(y)
        if classes
        else torch.tensor((y[:, None] - centre) / spread, dtype=torch.float32)
    )
    train, held = train_test_split(
        np.arange(len(x)),
        test_size=0.2,
        random_state=seed,
        stratify=y if classes else None,
    )
    encodings = {
        name: _encoded(name, x.iloc[train], x.iloc[held], test)
        for name in ("standard", "quantile")
    }
    train_y = targets[train]
    held_y = targets[held]
    loss_of = nn.CrossEntropyLoss() if classes else nn.MSELoss()
    results = []

    def objective(trial: optuna.Trial) -> float:
        train_x, held_x, test_x = encodings[
            trial.suggest_categorical("scaling", list(encodings))
        ]
        network = _network(trial, train_x.shape[1], classes or 1)
        rate = trial.suggest_float("rate", 3e-4, 2e-2, log=True)
        decay = trial.suggest_float("decay", 1e-6, 0.1, log=True)
        optimiser = torch.optim.AdamW(
            network.parameters(), rate, weight_decay=decay, fused=True
        )
        batches = max(1, len(train) // BATCH_ROWS)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(
            optimiser, EPOCHS * batches
        )
        lowest = math.inf
        kept = None
        pruned = False
        for epoch in range(1, EPOCHS + 1):
            network.train()
            for rows in torch.randperm(len(train)).tensor_split(batches):
                optimiser.zero_grad()
                loss_of(network(train_x[rows]), train_y[rows]).backward()
                optimiser.step()
                schedule.step()
            network.eval()
            with torch.no_grad():
                loss = loss_of(network(held_x), held_y).item()
            if loss < lowest:
                lowest = loss
                kept = copy.deepcopy(network.state_dict())
            trial.report(lowest, epoch)
            if (pruned := trial.should_prune()) or time.process_time() > deadline:
                break
        if kept:
            network.load_state_dict(kept)
            with torch.no_grad():
                outputs = network(test_x).double()
            predictions = (
                outputs.softmax(1).numpy()
                if classes
                else outputs[:, 0].numpy() * spread + centre
            )
            results.append(
                Tuned(
                    lowest,
                    sum(each.numel() for each in network.parameters()),
                    predictions,
                )
            )
        if pruned:
            raise optuna.TrialPruned
        return lowest

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        study_name="peer",  # Hyperband deals trials to brackets by this name
        sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=5),
        pruner=optuna.pruners.HyperbandPruner(min_resource=4, max_resource=EPOCHS),
    )
    study.enqueue_trial(SOUND_DEFAULT)
    while time.process_time() < deadline:
        study.optimize(objective, n_trials=1)
    return sorted(results, key=lambda each: each.validation_loss)
