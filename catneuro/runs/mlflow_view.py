"""A run folder as MLflow shows it: a run for the search, and one for each finalist.

No rows of the data are ever logged.
"""

import itertools
import json
import re
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from catneuro.assessment.record import ASSESSMENT, Summary
from catneuro.runs.folder import MODEL, PICTURE, REPORT, RESULT
from catneuro.runs.learning_curve import read_curve
from catneuro.runs.mlflow_client import MISSING, TAKEN, entities, ignoring
from catneuro.runs.mlflow_finalists import log_finalist
from catneuro.runs.mlflow_logging import (
    DESCRIPTION_TAG,
    Logging,
    as_markdown,
    as_metrics,
    as_params,
)
from catneuro.runs.mlflow_registry import register
from catneuro.runs.mlflow_store import SAVED_VIEW_TAG, earlier_links

# Without it, the UI shows the experiment as one on prompts.
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}

# The UI's charts come in sections, by the alphabet, and those without one come last. So
# the losses, and the result's key figures, are also logged in sections before `share/`.
_LOSS_CHARTS = {"best_loss": "loss/best", "median_loss": "loss/median"}

_LIMITS = ("budget_s", "search.generations")
# A resume may change these settings, and a parameter can never change. They are tags
# until the search has finished.
_PROVISIONAL = (
    *_LIMITS,
    "sized_for_s",
    "finalists.trials",
    "workers",
    "device",
    "table",
    "validation",
)


class View:
    """The MLflow run of a search.

    It finds the one that an earlier session began, if this store has it, and adds only
    what is missing. A kill may fall between making something and noting it, so the
    store is asked before anything is made.

    Args:
        logging: The run and the store.

    Example:
        >>> View(logging).update(search.metrics, "RUNNING")
    """

    def __init__(self, logging: Logging) -> None:
        self._logging = logging
        self._client = logging.client
        self._link = logging.link
        known = self._known_run() or self._new_run()
        self._id = known.info.run_id
        self._experiment = known.info.experiment_id
        self._status = known.info.status
        self._params = set(known.data.params)
        self._tags = set(known.data.tags)
        self._generations = self._last_step("evaluated")
        self._iterations = self._last_step("policy/states_tried")
        if not self._link.get("complete"):
            self._log_settings()

    def _last_step(self, key: str) -> int:
        history = self._client.get_metric_history(self._id, key)
        return max((each.step for each in history), default=0)

    def _known_run(self) -> entities.Run | None:
        if not self._link.get("run_id"):
            return None
        with ignoring(MISSING):
            known = self._client.get_run(self._link.get("run_id"))
            if known.info.lifecycle_stage != "active":
                return None
            if self._link.get("complete") or not self._has_other_limits(known):
                return known
            self._client.set_terminated(known.info.run_id, "KILLED")
            self._link.note(key=uuid.uuid4().hex, run_id=None)
        return None

    def _has_other_limits(self, known: entities.Run) -> bool:
        """Whether its parameters hold limits that a resume has since replaced."""
        now = self._logging.params
        then = known.data.params
        return any(then.get(key, now[key]) != now[key] for key in _LIMITS)

    def _new_run(self) -> entities.Run:
        logging = self._logging
        if not self._link.get("key"):
            self._link.note(key=uuid.uuid4().hex)
        created = logging.tagged_run(
            self._open_experiment(),
            logging.search_name,
            {"catneuro.key": self._link.get("key")},
            logging.run.budget.spent_s,
        )
        run_id = created.info.run_id
        logging.log_dataset(run_id)
        self._link.note(run_id=run_id, finalists=[], model=None, complete=False)
        return created

    def _open_experiment(self) -> str:
        """The id of the experiment, which is made if need be.

        A deleted experiment keeps its name. In the local store it is given another, and
        in a shared one it is left alone and the next free name is taken.
        """
        client = self._client
        store = self._logging.store
        wanted = self._logging.settings.experiment
        if store.is_local:
            self._free_name(wanted)
        artifacts = store.artifacts.as_uri() if store.artifacts else None
        name = wanted
        for number in itertools.count(2):
            if not client.get_experiment_by_name(name):
                with ignoring(TAKEN):
                    client.create_experiment(name, artifacts, _EXPERIMENT_TAGS)
            experiment: Any = client.get_experiment_by_name(name)
            if experiment.lifecycle_stage == "active":
                break
            name = f"{wanted}-{number}"
        if name != wanted:
            self._logging.tell(
                f"The experiment {wanted!r} is deleted, so the run is in {name!r}."
            )
        return str(experiment.experiment_id)

    def _free_name(self, name: str) -> None:
        """Rename the experiment of that name if it is deleted. It stays deleted."""
        client = self._client
        experiment = client.get_experiment_by_name(name)
        if experiment and experiment.lifecycle_stage != "active":
            number = experiment.experiment_id
            client.restore_experiment(number)  # only an active one can be renamed
            client.rename_experiment(number, f"{name[:400]} (deleted, {number})")
            client.delete_experiment(number)

    def _log_settings(self) -> None:
        logging = self._logging
        settled = {}
        tags = {"search": logging.search_name}
        for key, value in logging.params.items():
            if key in _PROVISIONAL:
                if key in _LIMITS and (value != "None" or key in self._tags):
                    tags[key] = value
            elif key not in self._params:
                settled[key] = value
        earlier = earlier_links(logging.run)
        if earlier and earlier[-1].get("run_id"):
            tags["extends"] = earlier[-1]["run_id"]
        run_tags = [entities.RunTag(key, value) for key, value in tags.items()]
        self._client.log_batch(self._id, params=as_params(settled), tags=run_tags)
        self._params.update(settled)

    def update(self, by_generation: Sequence[Mapping[str, float]], status: str) -> None:
        """Log what is new. With the status FINISHED, that includes the result."""
        if self._link.get("complete"):
            return
        result = self._logging.run.read(RESULT) if status == "FINISHED" else None
        self._log_generations(result["by_generation"] if result else by_generation)
        self._log_learning()
        if result:
            self._log_result(result)
        if status != "RUNNING":
            self._client.set_terminated(self._id, status)
        elif self._status != status:
            self._client.update_run(self._id, status)
        self._status = status
        if result:
            self._link.note(complete=True)

    def _log_generations(self, by_generation: Sequence[Mapping[str, float]]) -> None:
        if len(by_generation) <= self._generations:
            return
        scale = self._logging.kind.loss_scale(self._logging.run)
        metrics = []
        for index in range(self._generations, len(by_generation)):
            figures = {
                key: value * scale if key.endswith("_loss") else value
                for key, value in by_generation[index].items()
            }
            for key in figures.keys() & _LOSS_CHARTS.keys():
                figures[_LOSS_CHARTS[key]] = figures[key]
            metrics += as_metrics(figures, step=index + 1)
        self._client.log_batch(self._id, metrics)
        self._generations = len(by_generation)

    def _log_learning(self) -> None:
        """Log the stage before the search, for a task that has one."""
        for step, figures in read_curve(self._logging.run).items():
            if step > self._iterations:
                named = {f"policy/{key}": figures[key] for key in figures}
                self._client.log_batch(self._id, as_metrics(named, step))
                self._iterations = step

    def _show_in_table(self, metrics: Iterable[str]) -> None:
        """Add columns to the saved view that `catneuro ui` opens.

        By itself, the UI's table of runs shows no figure at all.
        """
        tag = SAVED_VIEW_TAG
        stored = self._client.get_experiment(self._experiment).tags.get(tag, "")
        columns = ["attributes.`Dataset`", *re.findall("metrics.`[^`]+`", stored)]
        columns += [f"metrics.`{key}`" for key in metrics]
        view = json.dumps({"selectedColumns": list(dict.fromkeys(columns))})
        self._client.set_experiment_tag(self._experiment, tag, view)

    def _log_result(self, result: Mapping[str, Any]) -> None:
        logging = self._logging
        summary = result["summary"]
        figures = dict(summary)
        del figures["evaluated"]  # which is logged by generation
        if summary.get("assessment"):
            figures |= Summary.model_validate(summary["assessment"]).metrics()
        key_figures = logging.kind.key_figures(summary)
        figures |= {f"result/{key}": value for key, value in key_figures.items()}
        params = {
            key: value
            for key, value in logging.params.items()
            if key not in self._params
        }
        self._client.log_batch(self._id, as_metrics(figures), as_params(params))
        files = [MODEL, RESULT, REPORT, PICTURE, ASSESSMENT]
        if logging.alias:
            files += logging.kind.evidence
        logging.log_files(self._id, files)
        if logging.store.is_local:
            self._show_in_table(key_figures)

        for place, finalist in enumerate(result["finalists"], 1):
            logged = self._link.get("finalists")
            if place > len(logged):
                if place == 1:
                    finalist = finalist | {"metrics": finalist["metrics"] | key_figures}
                ids = log_finalist(logging, self._experiment, place, finalist)
                self._link.note(finalists=[*logged, ids])
        outcome = register(logging, summary)
        if DESCRIPTION_TAG not in self._tags:  # the user may have written one
            description = as_markdown([*logging.kind.headline(summary), outcome])
            self._client.set_tag(self._id, DESCRIPTION_TAG, description)
