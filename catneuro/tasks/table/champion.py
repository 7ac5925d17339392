"""Whether two tables' models are for one task, and which is better on common rows."""

import ast
import math
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from catneuro.assessment.assess import compare
from catneuro.assessment.bootstrap import Bootstrap
from catneuro.assessment.figures import loss_samples
from catneuro.assessment.record import FIGURE_TITLES
from catneuro.assessment.truth import UNKNOWN, Truth
from catneuro.data.dataset import tested_rows
from catneuro.data.frames import find_columns
from catneuro.data.recipe import LEFT_OUT, Recipe
from catneuro.data.roles import Roles
from catneuro.data.rows import DataError
from catneuro.data.splits import Holdout
from catneuro.data.table import Table
from catneuro.data.targets import Target
from catneuro.export.table_model import TableModel, load
from catneuro.runs.folder import RESULT, Run, RunFolder
from catneuro.runs.migrations.table_rows import former_recipe
from catneuro.runs.tracked import Challenge, Registered, judged
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.evaluation import labelled_rows
from catneuro.tasks.table.files import find_table, read_frame
from catneuro.tasks.table.preparation import RECIPE
from catneuro_base.errors import CATNeuroError

_FEWEST_ROWS = 10
# Two files that share less of the smaller one are about different things.
_LEAST_OVERLAP = 0.1


class TableContest:
    """A run's winner beside a registered model.

    Args:
        run: The finished run.
        config: Its settings.
        other: The registered model.
        frame: The run's table, if it is in no file.

    Example:
        >>> contest = TableContest(run, config, holder)
        >>> contest.same_task() and contest.challenge().won
    """

    def __init__(
        self,
        run: Run,
        config: TableConfig,
        other: Registered,
        frame: pd.DataFrame | None = None,
    ) -> None:
        self._run = run
        self._config = config
        self._other = other
        self._given_frame = frame
        self._model = load(run.path)
        self._holder = load(other.folder)

    def same_task(self) -> bool:
        """Whether the winner answers the other's question, from the other's columns.

        Files with the same columns can still be about different things. So the two must
        also share rows, or have one path, if the other's rows are known.
        """
        ours = self._model.schema.target
        theirs = self._holder.schema.target
        if (ours.names, ours.task) != (theirs.names, theirs.task):
            return False
        if not set(theirs.classes) <= set(ours.classes):
            return False
        if ours.answers != theirs.answers:
            return False
        try:
            find_columns(self._holder.schema.offered, self._model.columns)
            find_columns(self._model.schema.offered, self._holder.columns)
        except DataError:
            return False
        path = self._config.table
        if path and str(path) == self._other.params.get("table"):
            return True
        with suppress(CATNeuroError):
            return self._overlap() >= _LEAST_OVERLAP
        return True

    def _overlap(self) -> float:
        """The share of the smaller table's rows that the other table has too."""
        theirs = Recipe.read(self._other.folder / RECIPE)
        fingerprints = self._fingerprints(theirs, self._frame())
        shared = np.isin(fingerprints, theirs.fingerprints).sum()
        return float(shared / min(len(fingerprints), len(theirs.fingerprints)))

    def challenge(self) -> Challenge:
        """Score both on the winner's test rows that the holder has not seen.

        They are judged by the holder's metric, which users of the name rely on.
        """
        if not self._config.test_share:
            raise DataError("This search has no test rows. Give it a test_share.")
        self._require_same_holdout()
        frame = self._frame()
        ours = Recipe.read(self._run / RECIPE)
        is_common = tested_rows(ours, frame, self._config.roles)
        is_common &= ~self._seen_by_holder(frame)
        _require_enough(int(is_common.sum()))
        truth, rows = self._truth(frame[is_common])
        _require_enough(len(truth))
        target = self._holder.schema.target
        places = _class_places(self._model.schema.target, target)
        offsets = self._model.schema.target.offsets
        if offsets:
            offsets = tuple(offsets[place] for place in places)
        metric = self._other.params.get("metric")
        difference = compare(
            truth,
            self._outputs(self._model, rows)[:, places],
            self._outputs(self._holder, rows),
            metric if metric in FIGURE_TITLES else None,
            (offsets, target.offsets),
        )
        return judged(difference, len(truth))

    def _require_same_holdout(self) -> None:
        """Rows from groups or times that the winner trained on would flatter it."""
        for role in ("group", "time"):
            theirs = self._other.params.get(f"roles.{role}", "None")
            if theirs not in ("None", getattr(self._config.roles, role)):
                raise DataError(
                    f"The holder was tested with --{role} {theirs!r}, and this was not."
                )

    def _frame(self) -> pd.DataFrame:
        if self._given_frame is not None:
            return self._given_frame
        config = self._config
        if not config.table:
            raise DataError("Its data frame is no longer at hand.")
        known = self._run.about["given"]["table"]
        path = find_table(config, config.table, known, self._run.path)
        self._given_frame = read_frame(config, path, self._run)
        return self._given_frame

    def _fingerprints(self, recipe: Recipe, frame: pd.DataFrame) -> np.ndarray:
        """The table's rows, hashed as that recipe hashed its own."""
        table = Table(frame.copy(deep=False), self._config.roles)
        return table.fingerprints(recipe.schema, table.targets(recipe.schema.target))

    def _seen_by_holder(self, frame: pd.DataFrame) -> np.ndarray:
        """For each row, whether the holder was trained or chosen on it."""
        if (self._other.folder / RECIPE).is_file():
            recipe = Recipe.read(self._other.folder / RECIPE)
        else:
            recipe = self._former_recipe(frame)
        was_seen = (recipe.examples != LEFT_OUT) & ~recipe.tested
        return np.isin(self._fingerprints(recipe, frame), recipe.fingerprints[was_seen])

    def _former_recipe(self, frame: pd.DataFrame) -> Recipe:
        """The rows of a holder that did not record them, drawn again from its seed.

        Its table may have been this one, or the top of this one. A guess is believed
        only if the holder's logged test loss comes out of it.
        """
        params = self._other.params
        result = RunFolder(self._other.folder).read(RESULT)
        summary = result["summary"] if result else {}
        if params and "test_loss" in summary:
            shares = (float(params["validation_share"]), float(params["test_share"]))
            holdout = Holdout(*shares, seed=int(params["seed"]))
            for count in dict.fromkeys([len(frame), summary["rows"]]):
                top = frame.iloc[:count]
                with suppress(CATNeuroError):
                    table = Table(top.copy(deep=False), _roles_in(params))
                    recipe = former_recipe(self._other.folder, table, holdout, None)
                    loss = self._holder_loss(top[recipe.tested])
                    if math.isclose(loss, summary["test_loss"], rel_tol=1e-4):
                        return recipe
        raise DataError("It is not known which rows the holder trained on.")

    def _holder_loss(self, frame: pd.DataFrame) -> float:
        truth, rows = self._truth(frame)
        outputs = self._outputs(self._holder, rows)
        return float(loss_samples(truth, outputs, Bootstrap(truth))[0])

    def _truth(self, frame: pd.DataFrame) -> tuple[Truth, pd.DataFrame]:
        """The targets and the rows, without any of a class that the holder lacks."""
        roles = self._config.roles
        target = self._holder.schema.target
        found = labelled_rows(target, frame, roles.weight, roles.group, roles.decimal)
        known = np.arange(len(found.rows))
        if target.task == "classification":
            known = np.flatnonzero(found.truth.labels != UNKNOWN)
        return found.truth.take(known), frame.iloc[found.rows[known]]

    def _outputs(self, model: TableModel, rows: pd.DataFrame) -> np.ndarray:
        roles = self._config.roles
        outputs = model.run(model.read(rows, roles.decimal, roles.dates))
        return outputs.reshape(len(rows), -1)


def _require_enough(rows: int) -> None:
    if rows < _FEWEST_ROWS:
        raise DataError(
            f"That takes {_FEWEST_ROWS} test rows that neither trained on, and the"
            f" table has {rows}."
        )


def _class_places(ours: Target, theirs: Target) -> list[int]:
    """Where each of their outputs is among ours, which may have more classes."""
    if not ours.classes:
        return list(range(ours.outputs))
    return [ours.classes.index(each) for each in theirs.classes]


def _roles_in(params: Mapping[str, str]) -> Roles:
    """The roles that a search logged. MLflow has each as the text of a Python value."""
    fields = {}
    for name in Roles.model_fields:
        text = params.get(f"roles.{name}", "None")
        if name in ("targets", "categorical", "numeric", "text", "ignore"):
            with suppress(SyntaxError):  # a very long list is cut short
                fields[name] = ast.literal_eval(text) or ()
        elif text != "None":
            fields[name] = text
    return Roles.model_validate(fields)
