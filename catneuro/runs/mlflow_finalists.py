"""A finalist in MLflow: a child run of the search, with a logged model."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from catneuro.runs.mlflow_client import entities
from catneuro.runs.mlflow_logging import (
    PARENT_TAG,
    Logging,
    as_metrics,
    as_params,
    plain_name,
)


def log_finalist(
    logging: Logging, experiment: str, place: int, finalist: Mapping[str, Any]
) -> list[str]:
    """Log an entry of the result's `finalists`. Return its run's id and its model's.

    Both carry the search's name, data set and settings, so that finalists of several
    searches can be compared in one table.
    """
    client = logging.client
    name = f"{plain_name(logging.search_name)}-finalist-{place}"
    identity = {PARENT_TAG: logging.link.get("run_id"), "catneuro.place": str(place)}
    child = logging.tagged_run(experiment, name, identity)
    run_id = child.info.run_id
    tags = {"search": logging.search_name, "winner": str(place == 1).lower()}
    params = logging.params | {"candidate": str(finalist["candidate"])}
    if assembly := finalist.get("assembly"):
        params["learning_rate"] = str(assembly["blueprint"]["learning_rate"])

    made = client.search_logged_models([experiment], f"source_run_id = '{run_id}'")
    if made:
        model_id = made[0].model_id
    else:
        model = client.create_logged_model(experiment, name, run_id, tags, params)
        model_id = model.model_id
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "model")
        logging.kind.save_model(logging.run / finalist["model"], folder)
        client.log_model_artifacts(model_id, str(folder))
    client.finalize_logged_model(model_id, "READY")
    _log_output(logging, run_id, model_id)
    if place == 1:
        _log_output(logging, logging.link.get("run_id"), model_id)

    logging.log_dataset(run_id)
    logging.log_files(run_id, [finalist["model"], finalist["picture"]])
    metrics = as_metrics(
        finalist["metrics"], model_id=model_id, dataset=logging.dataset
    )
    new_params = {key: params[key] for key in params if key not in child.data.params}
    run_tags = [entities.RunTag(key, value) for key, value in tags.items()]
    client.log_batch(run_id, metrics, as_params(new_params), run_tags)
    client.set_terminated(run_id)
    return [run_id, model_id]


def _log_output(logging: Logging, run_id: str, model_id: str) -> None:
    """Show the model on a run's page, unless it is there."""
    outputs = logging.client.get_run(run_id).outputs
    if not (outputs and outputs.model_outputs):
        logging.client.log_outputs(run_id, [entities.LoggedModelOutput(model_id, 0)])
