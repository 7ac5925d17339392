"""A run folder as MLflow shows it: one run for the search, and a child run with a
logged model for each finalist.

No rows of the data are ever logged.
"""

import contextlib
import json
import os
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import onnx

from catneuro.runs.config import TrackingSettings, flattened
from catneuro.runs.files import write_bytes
from catneuro.runs.folder import MLFLOW_LINK, PICTURE, REPORT, RESULT, Run
from catneuro.runs.mlflow_store import QUIET, local_store, sqlite_file, store_uri

os.environ.update(QUIET | os.environ)
import mlflow.onnx
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, LoggedModelOutput, Metric, Param
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import Schema, TensorSpec

_KEY_TAG = "catneuro.key"
# or the UI shows it as one on prompts
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
_DEFAULT_ALIAS = "champion"


def _params(fields: Mapping[str, Any]) -> list[Param]:
    return [Param(key, str(value)[:6000]) for key, value in flattened(fields)]


def _metrics(
    figures: Mapping[str, Any], step: int = 0, model_id: str | None = None
) -> list[Metric]:
    now = int(1000 * time.time())
    numbers = {
        key: value for key, value in figures.items() if isinstance(value, int | float)
    }
    # The UI's comparison opens on the first that was logged, and `best_loss` sorts
    # first.
    return [
        Metric(key, value, now, step, model_id=model_id)
        for key, value in sorted(numbers.items())
    ]


def _dataset(about: Mapping[str, Any], key: str) -> Dataset:
    """A name and a digest, by which the UI groups the searches on one file.

    Data that is in no file has its run's key for a digest.
    """
    path = about["config"].get("table")
    given = about["given"]
    digest = given.get("table", {}).get("sha256", key)
    if path:
        name = Path(path).name
    elif given:
        name = "data frame"
    else:
        name = "learned table"
    return Dataset(name, digest[:8], "code", json.dumps({"tags": {}}))


def _schema(values: Any) -> Schema:
    def spec(value: onnx.ValueInfoProto) -> TensorSpec:
        tensor = value.type.tensor_type
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        shape = tuple(dimension.dim_value or -1 for dimension in tensor.shape.dim)
        return TensorSpec(
            np.dtype(str) if dtype == np.object_ else dtype, shape, value.name
        )

    return Schema([spec(value) for value in values])


def connect() -> MlflowClient:
    """A new SQLite store is built aside: one that a kill left half made would be of no
    use to any later run.
    """
    if store := sqlite_file():
        with filelock.FileLock(store.with_suffix(".lock")):
            if not store.exists():
                with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                    MlflowClient(
                        f"sqlite:///{(built := Path(scratch, store.name)).as_posix()}"
                    )
                    write_bytes(store, built.read_bytes())
    return MlflowClient(
        store_uri(), os.environ.get("MLFLOW_REGISTRY_URI") or store_uri()
    )


def latest_runs_page() -> str:
    """Where the UI lists the newest experiment's runs.

    From its front page, it leads to an empty one on prompts.
    """
    newest = connect().search_experiments(
        max_results=1, order_by=["creation_time DESC"]
    )
    return "".join(
        f"#/experiments/{each.experiment_id}/runs?workflowType=machine_learning"
        for each in newest
    )


class View:
    """It finds the MLflow run that an earlier session began, if this store has it, and
    adds only what is missing.

    A kill may fall between making something and noting it, so the store is asked before
    anything is made.
    """

    def __init__(
        self,
        client: MlflowClient,
        run: Run,
        settings: TrackingSettings,
        model_name: str,
    ) -> None:
        self._client = client
        self._run = run
        self._settings = settings
        self._store = local_store()
        self._model_name = settings.registered_name or model_name
        self._link = run.read(MLFLOW_LINK) or {}
        known = self._known_run() or self._new_run()
        self._id = known.info.run_id
        self._experiment = known.info.experiment_id
        self._status = known.info.status
        self._generations = len(self._client.get_metric_history(self._id, "evaluated"))

    def _known_run(self) -> Any:
        try:
            known = (
                self._client.get_run(self._link["run_id"])
                if "run_id" in self._link
                else None
            )
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None
        return known if known and known.info.lifecycle_stage == "active" else None

    def _new_run(self) -> Any:
        name = self._settings.experiment
        artifacts = (
            self._store.with_name("mlflow-artifacts").as_uri() if self._store else None
        )
        with _unless_it_exists():
            self._client.create_experiment(name, artifacts, _EXPERIMENT_TAGS)
        experiment: Any = self._client.get_experiment_by_name(name)
        run_name = self._settings.run_name or self._run.path.resolve().name
        if "key" not in self._link:
            self._remember(key=uuid.uuid4().hex)
        tags = {_KEY_TAG: self._link["key"], "mlflow.source.name": "catneuro"}
        created = self._tagged_run(
            experiment.experiment_id, run_name, tags, self._run.budget.spent_s
        )
        self._client.log_inputs(
            created.info.run_id,
            [DatasetInput(_dataset(self._run.about, self._link["key"]))],
        )
        config = {
            key: value
            for key, value in self._run.about["config"].items()
            if key != "tracking"
        }
        # they cannot be changed
        params = [
            each for each in _params(config) if each.key not in created.data.params
        ]
        self._client.log_batch(created.info.run_id, params=params)
        self._remember(run_id=created.info.run_id, finalists=[], complete=False)
        return created

    def _tagged_run(
        self, experiment: str, name: str, tags: dict[str, str], age_s: float = 0.0
    ) -> Any:
        """The run with these tags of ours, made if there is none."""
        found = self._client.search_runs(
            [experiment], " AND ".join(f"tags.`{k}` = '{v}'" for k, v in tags.items())
        )
        began = int(1000 * (time.time() - age_s))
        return (
            found[0]
            if found
            else self._client.create_run(
                experiment, began, self._settings.tags | tags, name
            )
        )

    def _remember(self, **fields: Any) -> None:
        self._link |= fields
        self._run.write(MLFLOW_LINK, self._link)

    def update(self, by_generation: list[dict[str, float]], status: str) -> None:
        if self._link["complete"]:
            return
        result = self._run.read(RESULT) if status == "FINISHED" else None
        pending = list(
            enumerate(result["by_generation"] if result else by_generation, 1)
        )[self._generations :]
        if pending:
            self._client.log_batch(
                self._id,
                [each for step, figures in pending for each in _metrics(figures, step)],
            )
        self._generations += len(pending)
        if result:
            self._log_result(result)
        if status != "RUNNING":
            self._client.set_terminated(self._id, status)
        elif self._status != status:
            self._client.update_run(self._id, status)
        self._status = status
        if result:
            self._remember(complete=True)

    def _log_files(self, run_id: str, *names: str) -> None:
        """One that could not be drawn is left out."""
        for name in names:
            if (self._run / name).is_file():
                self._client.log_artifact(run_id, str(self._run / name))

    def _log_result(self, result: Mapping[str, Any]) -> None:
        client = self._client
        finalists = result["finalists"]
        figures = {
            key: value for key, value in result["summary"].items() if key != "evaluated"
        }
        client.log_batch(self._id, _metrics(figures))
        self._log_files(self._id, RESULT, REPORT, PICTURE)
        for place, finalist in list(enumerate(finalists, 1))[
            len(self._link["finalists"]) :
        ]:
            self._remember(
                finalists=[
                    *self._link["finalists"],
                    self._log_finalist(place, finalist),
                ]
            )

        run_id, model_id = self._link["finalists"][0]
        with _unless_it_exists():
            client.create_registered_model(self._model_name)
        # A `models:/` source would be looked up in the process's global store, which is
        # not ours to set.
        source = client.get_logged_model(model_id).artifact_location
        made = [
            each
            for each in client.search_model_versions(f"run_id = '{run_id}'")
            if each.name == self._model_name
        ]
        version = (
            made[0]
            if made
            else client.create_model_version(
                self._model_name, source, run_id, model_id=model_id
            )
        )
        if alias := self._settings.alias or (_DEFAULT_ALIAS if self._store else None):
            client.set_registered_model_alias(self._model_name, alias, version.version)

    def _log_finalist(self, place: int, finalist: Mapping[str, Any]) -> list[str]:
        client = self._client
        name = f"finalist-{place}"
        tags = {
            "mlflow.parentRunId": self._id,
            "catneuro.place": str(place),
            "winner": str(place == 1).lower(),
        }
        run_id = self._tagged_run(self._experiment, name, tags).info.run_id
        made = client.search_logged_models(
            [self._experiment], f"source_run_id = '{run_id}'"
        )
        model_id = (
            made[0]
            if made
            else client.create_logged_model(self._experiment, name, run_id)
        ).model_id
        model = onnx.load(self._run / finalist["model"])
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "model")
            signature = ModelSignature(
                _schema(model.graph.input), _schema(model.graph.output)
            )
            mlflow.onnx.save_model(
                model,
                folder,
                signature=signature,
                pip_requirements=["onnx", "onnxruntime"],
                onnx_execution_providers=["CPUExecutionProvider"],
                save_as_external_data=False,
            )
            client.log_model_artifacts(model_id, str(folder))
        client.finalize_logged_model(model_id, "READY")
        if not ((outputs := client.get_run(run_id).outputs) and outputs.model_outputs):
            client.log_outputs(run_id, [LoggedModelOutput(model_id, 0)])
        self._log_files(run_id, finalist["picture"])
        facts = {
            "candidate": finalist["candidate"],
            "learning_rate": finalist["assembly"]["blueprint"]["learning_rate"],
        }
        client.log_batch(
            run_id, _metrics(finalist["metrics"], model_id=model_id), _params(facts)
        )
        client.set_terminated(run_id)
        return [run_id, model_id]


@contextlib.contextmanager
def _unless_it_exists() -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
