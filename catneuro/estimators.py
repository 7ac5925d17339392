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

from catneuro.data.dataset import DROPPED_IDENTIFIERS
from catneuro.data.frames import as_frame
from catneuro.data.rows import DataError
from catneuro.data.targets import TaskName
from catneuro.export.table_model import TableModel
from catneuro.runs.budget import Budget
from catneuro.runs.config import overlaid, validated
from catneuro.runs.files import write_bytes
from catneuro.runs.pools import Scheduler, address_of
from catneuro.runs.workers import on_cluster
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.fitting import fit_frame, unfinished_seed
from catneuro.tasks.table.models import write_float_form

_TO_KEEP = (
    'To keep one, name it in `categorical`, or in settings={"roles": {"numeric":'
    " [...]}}."
)


def _columns(values: Any, rows: int, what: str) -> pd.DataFrame:
    """By position, whatever index they came with."""
    if values is None:
        raise DataError("The search requires y to be passed, but the target y is None.")
    array = (
        values if isinstance(values, pd.Series | pd.DataFrame) else np.asarray(values)
    )
    if array.ndim not in (1, 2) or len(array) != rows:
        raise DataError(
            f"{what} has the shape {array.shape}, but X has {rows} rows: inconsistent"
            " numbers of samples."
        )
    return pd.DataFrame(array).reset_index(drop=True)


def _attach(frame: pd.DataFrame, columns: pd.DataFrame, stem: str) -> list[str]:
    """Add the columns to our own shallow copy of X, under names that it does not have."""
    names = []
    for place, (given, column) in enumerate(columns.items()):
        name = (
            given
            if isinstance(given, str) and given
            else stem
            if columns.shape[1] == 1
            else f"{stem}{place}"
        )
        while name in frame.columns:
            name += "_"
        frame[name] = column.array
        names.append(name)
    return names


class _Search(BaseEstimator):
    """Finds a small network for a table: a DataFrame with numbers, text, booleans,
    dates and gaps, or a 2-D array.

    Parameters
    ----------
    budget_s : wall time for `fit`. Default: 60, unless `generations` is given.
    generations : stop evolving after this many. Without a budget, one `random_state`
        always gives one model.
    max_weights : most learned numbers in the model.
    metric : what is optimised. Default: log_loss, or rmse.
    time_column : hold out the latest rows by this column of X.
    categorical : columns to read as categories, whatever they hold.
    distribution : the game that deals knowledge sources.
    settings : any others, as in a config file: {"finalists": {"networks": 1}}.
    out : a new folder in which to keep the run, with its Pareto front. If `fit` is cut
        short, the same call goes on
        from there. Default: no file is written.
    tracking : True, or settings such as {"experiment": "churn"}, to log the run to
        MLflow.
    device : cpu, cuda, cuda:N or auto.
    n_jobs : threads; -1 is all cores.
    scheduler : a Dask `Client`, or a scheduler's address, to train on its workers.
        Pickles hold an address.
    verbose : show what was decided about the table, and progress.

    Attributes
    ----------
    model_ : the exported model, which also makes the predictions.
    n_weights_, n_networks_, n_evaluated_, n_generations_, validation_loss_ : figures of
        the result.
    notes_ : the task, each column's kind, and whatever was dropped.
    run_ : the run folder, or None.
    """

    def __init__(
        self,
        *,
        budget_s: float | None = None,
        generations: int | None = None,
        max_weights: int | None = None,
        metric: str | Callable[..., float] | None = None,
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
        self.metric = metric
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

    def _seed(self) -> int:
        if self.random_state is None:  # NumPy's global generator is the caller's
            begun = unfinished_seed(None if self.out is None else Path(self.out))
            return (
                int(np.random.default_rng().integers(1 << 31))
                if begun is None
                else begun
            )
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(1 << 31))
        return self.random_state

    def _config(self, roles: Mapping[str, Any]) -> TableConfig:
        tracking = (
            self.tracking
            if isinstance(self.tracking, Mapping)
            else {"enabled": self.tracking}
        )
        options = {
            "search.generations": self.generations,
            "search.distribution": self.distribution,
            "workers": effective_n_jobs(self.n_jobs),
            "seed": self._seed(),
            "budget_s": self.budget_s,
            "max_weights": self.max_weights,
            "device": self.device,
            **{f"roles.{key}": value for key, value in roles.items()},
        }
        fields = overlaid(
            {"test_share": 0, "tracking": tracking, **(self.settings or {})}, options
        )
        return validated(TableConfig, fields, type(self).__name__)

    def _table(
        self, X: Any, y: Any, sample_weight: Any, groups: Any = None
    ) -> tuple[pd.DataFrame, dict[str, Any]]:
        frame = as_frame(X)
        if not frame.shape[1]:
            raise DataError(
                f"Found 0 feature(s) (shape={frame.shape}) while a minimum of 1 is"
                " required."
            )
        named: Any = (
            []
            if self.categorical is None
            else np.atleast_1d(np.array(self.categorical, object))
        )
        categorical = [
            dict(enumerate(frame.columns)).get(each, str(each)) for each in named
        ]
        targets = _columns(y, len(frame), "y")
        if (missing := targets.isna().all(axis=1)).any():
            raise DataError(
                f"y contains NaN: {missing.sum():,} rows have no target. Leave them out"
                " of X and y."
            )
        roles = {
            "task": self._task(targets),
            "targets": _attach(frame, targets, "y"),
            "time": self.time_column,
        }
        for role, values, what in (
            ("weight", sample_weight, "sample_weight"),
            ("group", groups, "groups"),
        ):
            if values is not None:
                if np.asarray(values).ndim != 1:
                    raise DataError(f"{what} must have one value for each row of X.")
                (roles[role],) = _attach(
                    frame,
                    _columns(values, len(frame), what).set_axis([what], axis=1),
                    what,
                )
        return frame, roles | {"categorical": categorical or None}

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        validation: Any = None,
    ) -> Self:
        """Rows with the same value in `groups` are held out together.

        `validation` is a pair (X, y) to choose on.
        """
        clock = Budget(None)
        given = as_frame(X)
        frame, roles = self._table(X, y, sample_weight, groups)
        held = None
        if validation is not None:
            held_x, held_y = validation
            held, held_roles = self._table(
                held_x, held_y, None if sample_weight is None else np.ones(len(held_y))
            )
            held = held.rename(
                columns=dict(zip(held_roles["targets"], roles["targets"], strict=False))
            )
        config = self._config(roles)
        out = None if self.out is None else Path(self.out)
        with on_cluster(self.scheduler):
            fitted = fit_frame(
                config,
                frame,
                held,
                Budget(config.budget_s, clock.spent_s),
                out,
                self.verbose,
                self.metric,
            )

        for note in fitted.notes:
            if note.startswith(DROPPED_IDENTIFIERS):
                warnings.warn(f"{note} {_TO_KEEP}", stacklevel=2)
        winner = fitted.found.finalists[0]
        self.model_ = TableModel(winner.model)
        self.network_ = winner.network
        self.weights_ = winner.weights
        self.n_weights_ = int(winner.metrics["weights"])
        self.n_networks_ = int(winner.metrics["networks"])
        self.validation_loss_ = winner.metrics["validation_loss"]
        self.validation_score_ = winner.metrics["validation_score"]
        self.notes_ = fitted.notes
        self.run_ = fitted.run
        self.n_evaluated_ = fitted.found.evaluated
        self.n_generations_ = fitted.found.generations
        self.n_features_in_ = given.shape[1]
        if not given.attrs["unnamed"]:
            self.feature_names_in_ = given.columns.to_numpy(object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        frame = as_frame(X)
        if frame.attrs["unnamed"] or not hasattr(self, "feature_names_in_"):
            if frame.shape[1] != self.n_features_in_:
                raise DataError(
                    f"X has {frame.shape[1]} features, but {type(self).__name__} is"
                    f" expecting {self.n_features_in_} features as input."
                )
            frame.columns = pd.RangeIndex(frame.shape[1])
        return self.model_.run(self.model_.read(frame))

    def export(self, path: str | os.PathLike[str], float_inputs: bool = False) -> Path:
        """Write the model as one ONNX file.

        With `float_inputs`, NAME.inputs.json beside it describes the input.
        """
        check_is_fitted(self)
        if float_inputs:
            write_float_form(
                self.model_.schema, self.network_, self.weights_, Path(path)
            )
        else:
            write_bytes(Path(path), self.model_.content)
        return Path(path)


class CATNeuroClassifier(ClassifierMixin, _Search):
    __doc__ = f"""{_Search.__doc__}
    `y` holds labels; or soft labels, as a column of probabilities for each class.
    """

    def _task(self, targets: pd.DataFrame) -> TaskName:
        if targets.shape[1] > 1:
            return "soft-labels"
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
        """Rows with the same value in `groups` are held out together.

        `validation` is a pair (X, y) to choose on.
        """
        labels = np.asarray(y)
        if labels.shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        super().fit(X, y, sample_weight, groups=groups, validation=validation)
        target = self.model_.schema.target
        if target.task == "soft-labels":
            self.classes_ = (
                y.columns.to_numpy()
                if isinstance(y, pd.DataFrame)
                else np.arange(target.outputs)
            )
        else:
            self.classes_ = np.array(target.classes, labels.dtype)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._outputs(X)

    def predict(self, X: Any) -> np.ndarray:
        places = self._outputs(X).argmax(1)
        return self.classes_[places]


class CATNeuroRegressor(RegressorMixin, _Search):
    __doc__ = f"""{_Search.__doc__}
    `y` may have several columns, with gaps in some of them.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _task(self, targets: pd.DataFrame) -> TaskName:
        return "regression"

    def predict(self, X: Any) -> np.ndarray:
        return self._outputs(X)
