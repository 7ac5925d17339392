"""The search as scikit-learn estimators."""

import copy
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import nn

from catneuro.data.frames import as_frame
from catneuro.data.preparation.decisions import (
    DROPPED_IDENTIFIERS,
    DROPPED_PERSONAL,
    LEAK,
)
from catneuro.data.rows import DataError
from catneuro.data.signals.arrays import is_signal
from catneuro.data.targets import TaskName
from catneuro.export.signal_model import SignalModel
from catneuro.export.table_model import TableModel
from catneuro.exports import FinishedModel, Format
from catneuro.network.module import NetworkModule
from catneuro.ops.layer_classes import layer_names
from catneuro.runs.budget import Budget
from catneuro.runs.config import overlaid, validated
from catneuro.runs.layer_settings import with_layers
from catneuro.runs.pools import Scheduler, address_of
from catneuro.runs.task import Config
from catneuro.runs.workers import on_cluster
from catneuro.tasks.fitting import Fitted, unfinished_seed
from catneuro.tasks.table.arguments import as_columns, fit_tables, task_of_columns
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.fitting import fit_frame

_TO_KEEP = (
    'To keep one, name it in `categorical`, or in settings={"roles": {"numeric":'
    " [...]}}."
)


class _Search(BaseEstimator):
    """Finds a small network for a table, or for series, sound or pictures.

    A table is a DataFrame with numbers, text, booleans, dates and gaps, or a 2-D array,
    or a list of texts.
    Series are (rows, channels, time), and pictures (rows, channels, height, width).

    Args:
        budget_s: Wall time for `fit`. Default: 60, unless `generations` is given.
        generations: Stop evolving after this many. Without a budget, one
            `random_state` always gives one model.
        max_weights: The most learned numbers in the model.
        max_flash: The most bytes of flash that the model takes as C.
        max_ram: The most bytes of RAM that it takes as C.
        max_macs: The most multiply-adds for one prediction.
        int8: Hand over the model with 8-bit weights.
        metric: What is optimised: a name, which may be any scikit-learn scorer's, a
            scorer, or a function `(y_true, y_pred)`. Default: log_loss, or rmse.
        layers: `nn.Module` classes of your own that the search may use. Each is made
            as `Class(in_shape, width)`.
        sample_rate: Says that X is raw sound, with so many samples in a second.
        time_column: Hold out the latest rows by this column of X.
        categorical: Columns to read as categories, whatever they hold.
        distribution: The game that deals the knowledge sources.
        settings: Any others, as in a config file: `{"finalists": {"networks": 1}}`.
        out: A folder in which to keep the run. If `fit` is cut short, the same call
            goes on from there. Default: no file is written.
        tracking: True, or settings such as `{"experiment": "churn"}`, to log the run
            to MLflow.
        device: cpu, cuda, cuda:N or auto.
        n_jobs: Threads; -1 is all cores.
        scheduler: A Dask `Client`, or a scheduler's address, to train on its workers.
        random_state: The seed.
        verbose: Show what was decided about the data, and progress.

    Attributes:
        model_: The exported model, which also makes the predictions.
        network_: The searched architecture.
        weights_: The arrays of `network_`.
        n_weights_: The model's learned numbers.
        flash_: The bytes of flash that it takes as C; None with text, or with
            layers of your own.
        ram_: The bytes of RAM that it takes as C, or None likewise.
        macs_: The multiply-adds for one prediction; None with text.
        n_networks_: How many networks it averages.
        n_evaluated_: How many candidates were trained.
        n_generations_: How many generations were bred.
        validation_loss_: The loss on the held-out rows.
        validation_score_: The metric on those rows.
        notes_: The task, each column's kind, and whatever was dropped.
        run_: The run folder, or None.
    """

    model_: TableModel | SignalModel

    def __init__(
        self,
        *,
        budget_s: float | None = None,
        generations: int | None = None,
        max_weights: int | None = None,
        max_flash: int | None = None,
        max_ram: int | None = None,
        max_macs: int | None = None,
        int8: bool = False,
        metric: str | Callable[..., float] | None = None,
        layers: Sequence[type[nn.Module] | str] | None = None,
        sample_rate: int | None = None,
        time_column: str | None = None,
        categorical: Sequence[str | int] | None = None,
        distribution: str | None = None,
        settings: Mapping[str, Any] | None = None,
        out: str | os.PathLike[str] | None = None,
        tracking: bool | Mapping[str, Any] = False,
        device: str = "cpu",
        n_jobs: int | None = None,
        scheduler: Scheduler = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
    ) -> None:
        self.budget_s = budget_s
        self.generations = generations
        self.max_weights = max_weights
        self.max_flash = max_flash
        self.max_ram = max_ram
        self.max_macs = max_macs
        self.int8 = int8
        self.metric = metric
        self.layers = layers
        self.sample_rate = sample_rate
        self.time_column = time_column
        self.categorical = categorical
        self.distribution = distribution
        self.settings = settings
        self.out = out
        self.tracking = tracking
        self.device = device
        self.n_jobs = n_jobs
        self.scheduler = scheduler
        self.random_state = random_state
        self.verbose = verbose

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"scheduler": address_of(self.scheduler)}

    def __sklearn_clone__(self) -> Self:
        """A connection cannot be copied, so clones share it."""
        return BaseEstimator.__sklearn_clone__(copy.copy(self)).set_params(
            scheduler=self.scheduler
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        # the clock may stop it
        tags.non_deterministic = self.budget_s is not None or self.generations is None
        return tags

    def _task(self, targets: pd.DataFrame) -> TaskName:
        raise NotImplementedError

    @property
    def _out(self) -> Path | None:
        return None if self.out is None else Path(self.out)

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(1 << 31))
        if self.random_state is not None:
            return self.random_state
        begun = unfinished_seed(self._out)
        if begun is not None:
            return begun
        # NumPy's global generator is the caller's, so it is left alone.
        return int(np.random.default_rng().integers(1 << 31))

    def _config(self, kind: type[Config], of_task: Mapping[str, Any]) -> Config:
        """The settings, with those of one kind of task under their dotted keys."""
        tracking = self.tracking
        if not isinstance(tracking, Mapping):
            tracking = {"enabled": tracking}
        options = {
            "search.generations": self.generations,
            "search.distribution": self.distribution,
            "workers": effective_n_jobs(self.n_jobs),
            "seed": self._seed(),
            "budget_s": self.budget_s,
            "max_weights": self.max_weights,
            "max_flash": self.max_flash,
            "max_ram": self.max_ram,
            "max_macs": self.max_macs,
            "int8": self.int8 or None,
            "device": self.device,
            **of_task,
        }
        fields = {"test_share": 0, "tracking": tracking, **(self.settings or {})}
        config = validated(kind, overlaid(fields, options), type(self).__name__)
        return with_layers(config, self.layers)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        validation: Any = None,
    ) -> Self:
        """Search for a network.

        Args:
            X: The rows.
            y: Their targets.
            sample_weight: How much each row counts.
            groups: Rows with the same value here are held out together.
            validation: A pair `(X, y)` to choose on, in place of held-out rows.
        """
        clock = Budget(None)
        has_signals = self.sample_rate is not None or is_signal(X)
        fit = self._fit_signal if has_signals else self._fit_table
        with on_cluster(self.scheduler):
            fitted = fit(X, y, sample_weight, groups, validation, clock)
        winner = fitted.found.finalists[0]
        self.network_ = winner.network
        self.weights_ = winner.weights
        self.n_weights_ = int(winner.metrics["weights"])
        self.flash_ = winner.metrics.get("flash")
        self.ram_ = winner.metrics.get("ram")
        self.macs_ = winner.metrics.get("macs")
        self.n_networks_ = int(winner.metrics["networks"])
        self.validation_loss_ = winner.metrics["validation_loss"]
        self.validation_score_ = winner.metrics["validation_score"]
        self.notes_ = fitted.notes
        self.run_ = fitted.run
        self.n_evaluated_ = fitted.found.evaluated
        self.n_generations_ = fitted.found.generations
        return self

    def _fit_table(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        validation: Any,
        clock: Budget,
    ) -> Fitted:
        given = as_frame(X)
        tables = fit_tables(X, y, sample_weight, groups, validation, self.categorical)
        roles = {
            **tables.roles,
            "task": self._task(as_columns(y, len(given), "y")),
            "time": self.time_column,
        }
        options = {f"roles.{key}": value for key, value in roles.items()}
        config = self._config(TableConfig, options)
        fitted = fit_frame(
            config,
            tables.training,
            tables.validation,
            Budget(config.budget_s, clock.spent_s),
            self._out,
            self.verbose,
            self.metric,
        )
        for note in fitted.notes:
            if note.startswith((DROPPED_IDENTIFIERS, DROPPED_PERSONAL)):
                warnings.warn(f"{note} {_TO_KEEP}", stacklevel=3)
            elif note.startswith(LEAK):
                warnings.warn(note, stacklevel=3)
        self.model_ = TableModel(fitted.found.finalists[0].model)
        self.task_ = "table"
        self.n_features_in_ = given.shape[1]
        self._name_features(None if given.attrs["unnamed"] else given.columns)
        return fitted

    def _name_features(self, names: pd.Index | None) -> None:
        """Without names, scikit-learn wants the attribute to be absent."""
        if names is not None:
            self.feature_names_in_ = names.to_numpy(object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _fit_signal(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        validation: Any,
        clock: Budget,
    ) -> Fitted:
        from catneuro.tasks.signal.config import SignalConfig
        from catneuro.tasks.signal.fitting import examples_of, fit_examples

        if self.time_column is not None or self.categorical is not None:
            raise DataError("time_column and categorical are for tables, not signals.")
        options = {
            "roles.task": self._task(as_columns(y, len(X), "y")),
            "reading.sample_rate": self.sample_rate,
        }
        config = self._config(SignalConfig, options)
        examples = examples_of(config, X, y, sample_weight, groups, validation)
        budget = Budget(config.budget_s, clock.spent_s)
        fitted = fit_examples(
            config, examples, budget, self._out, self.verbose, self.metric
        )
        self.model_ = SignalModel(fitted.found.finalists[0].model)
        self.task_ = "signal"
        self.n_features_in_ = examples.form.shape[0]
        self._name_features(None)
        return fitted

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if isinstance(self.model_, SignalModel):
            return self.model_.run(self.model_.read(X).values)
        return self.model_.outputs(X)

    def _finished(self) -> FinishedModel:
        check_is_fitted(self)
        layer_names(self.layers)  # a process that unpickled it has not met them yet
        content = self.model_.content
        return FinishedModel(self.task_, content, self.network_, self.weights_)

    def to_torch(self) -> nn.Module:
        """The trained model as a new module, in evaluation mode.

        It maps numbers in their own units to logits, or to values in the targets'
        units. Its `description` says how to fill its input, as for text categories.
        """
        whole = self._finished().whole()
        module = NetworkModule(whole.network, whole.weights, whole.description)
        return module.eval()

    def export(
        self,
        path: str | os.PathLike[str],
        float_inputs: bool = False,
        *,
        format: Format = "onnx",
        name: str = "model",
    ) -> Path:
        """Write the model, and return the path.

        Args:
            path: The ONNX file, or a folder for source code.
            float_inputs: Have the ONNX file take one float matrix, which
                `NAME.inputs.json` beside it describes.
            format: "onnx"; "torch" for PyTorch source with safetensors weights; or
                "c" for plain C.
            name: For C: `NAME.h`, `NAME.c` and `NAME_predict`.
        """
        self._finished().write(Path(path), format, float_inputs, name)
        return Path(path)


class CATNeuroClassifier(ClassifierMixin, _Search):
    __doc__ = f"""{_Search.__doc__}
    `y` holds labels; or soft labels, as a column of probabilities for each class; or
    a column of yes and no, or of 1 and 0, for each target of a multi-label task.

    Example:
        >>> from sklearn.datasets import load_wine
        >>> X, y = load_wine(return_X_y=True)
        >>> model = CATNeuroClassifier(generations=1, max_weights=300).fit(X, y)
        >>> model.predict_proba(X).shape
        (178, 3)
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _task(self, targets: pd.DataFrame) -> TaskName:
        if targets.shape[1] > 1:
            told = (self.settings or {}).get("roles", {}).get("task")
            return task_of_columns(targets, told)
        labels = targets.iloc[:, 0]
        if labels.dtype.kind == "f" and not (
            np.isfinite(labels).all() and (labels == labels.round()).all()
        ):
            raise DataError(
                "Unknown label type: y is continuous, or contains infinity. Use"
                " CATNeuroRegressor."
            )
        return "classification"

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        validation: Any = None,
    ) -> Self:
        if hasattr(y, "toarray"):  # as MultiLabelBinarizer may give it
            y = y.toarray()
        labels = np.asarray(y)
        if labels.shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        super().fit(X, y, sample_weight, groups=groups, validation=validation)
        target = self.model_.schema.target
        if target.is_multi_label:
            self.classes_ = np.array(target.answers, labels.dtype)
        elif target.task != "soft-labels":
            self.classes_ = np.array(target.classes, labels.dtype)
        elif isinstance(y, pd.DataFrame):
            self.classes_ = y.columns.to_numpy()
        else:
            self.classes_ = np.arange(target.outputs)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._outputs(X)

    def predict(self, X: Any) -> np.ndarray:
        probabilities = self._outputs(X)
        target = self.model_.schema.target
        places = target.decide(probabilities)
        if target.is_multi_label:
            return self.classes_[np.arange(target.outputs), places]
        return self.classes_[places]


class CATNeuroRegressor(RegressorMixin, _Search):
    __doc__ = f"""{_Search.__doc__}
    `y` may have several columns, with gaps in some of them.

    Example:
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True)
        >>> model = CATNeuroRegressor(generations=1, max_weights=300).fit(X, y)
        >>> model.predict(X).shape
        (442,)
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _task(self, targets: pd.DataFrame) -> TaskName:
        return "regression"

    def predict(self, X: Any) -> np.ndarray:
        return self._outputs(X)
