"""What the parts that log a run share: the store, the run, and how to write facts."""

import hashlib
import html
import json
import math
import re
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from catneuro.runs.config import TrackingSettings, flattened
from catneuro.runs.folder import Run
from catneuro.runs.mlflow_client import MlflowClient, entities
from catneuro.runs.mlflow_store import Link, Store, earlier_links
from catneuro.runs.mlflow_watch import Watch
from catneuro.runs.tracked import TrackedKind

DEFAULT_ALIAS = "champion"
DESCRIPTION_TAG = "mlflow.note.content"
PARENT_TAG = "mlflow.parentRunId"

_LONGEST_PARAM = 6000
_LONGEST_STEM = 200


@dataclass(frozen=True)
class Logging:
    """One run on its way into one store.

    Attributes:
        client: The store's client, whose calls `watch` times.
        watch: Times any other call that reaches the store.
        store: Where that is.
        run: The run folder.
        link: Its notes of what is already logged.
        settings: The user's names and tags.
        kind: Names, describes and compares the run's models.
        tell: Takes a sentence to print when the search ends.
    """

    client: MlflowClient
    watch: Watch
    store: Store
    run: Run
    link: Link
    settings: TrackingSettings
    kind: TrackedKind
    tell: Callable[[str], None]

    @property
    def search_name(self) -> str:
        """The name of the search's run. Each extension of a search gets a new one."""
        name = self.settings.run_name or self.run.path.resolve().name
        extensions = len(earlier_links(self.run))
        if not extensions:
            return name
        return f"{name[:_LONGEST_STEM]}-extended-{extensions}"

    @property
    def alias(self) -> str | None:
        """The alias that the winner may take. A shared store has none by default."""
        if self.settings.alias:
            return self.settings.alias
        return DEFAULT_ALIAS if self.store.is_local else None

    @property
    def params(self) -> dict[str, str]:
        """The search's settings, by keys such as `search.generations`."""
        return {
            key: str(value)[:_LONGEST_PARAM]
            for key, value in flattened(self.run.about["config"])
            if not key.startswith("tracking.")
        }

    @property
    def dataset(self) -> entities.Dataset:
        """A name and a digest, by which the UI groups the searches on the same data.

        It has no profile and no schema, so that nothing of the rows is in it.
        """
        about = self.run.about
        given = about["given"]
        if not given:
            name = "learned table"
            digest = self.link.get("key")
        else:
            role, outline = next(iter(given.items()))
            path = about["config"].get(role)
            name = Path(path).name if isinstance(path, str) else "data frame"
            content = json.dumps(outline, sort_keys=True).encode()
            digest = outline.get("sha256") or hashlib.sha256(content).hexdigest()
        return entities.Dataset(name, digest[:8], "code", json.dumps({"tags": {}}))

    def tagged_run(
        self, experiment: str, name: str, tags: Mapping[str, str], age_s: float = 0.0
    ) -> entities.Run:
        """The run with these tags of ours, which is made if there is none."""
        query = " AND ".join(f"tags.`{key}` = '{value}'" for key, value in tags.items())
        found = self.client.search_runs([experiment], query)
        if found:
            return found[0]
        began = int(1000 * (time.time() - age_s))
        all_tags = {**self.settings.tags, "mlflow.source.name": "catneuro", **tags}
        return self.client.create_run(experiment, began, all_tags, name)

    def log_dataset(self, run_id: str) -> None:
        self.client.log_inputs(run_id, [entities.DatasetInput(self.dataset, [])])

    def log_files(self, run_id: str, names: Iterable[str]) -> None:
        """Log those of the run folder's files that exist."""
        for name in names:
            if (self.run / name).is_file():
                self.client.log_artifact(run_id, str(self.run / name))


def as_params(texts: Mapping[str, str]) -> list[entities.Param]:
    return [entities.Param(key, value) for key, value in texts.items()]


def as_metrics(
    figures: Mapping[str, Any],
    step: int = 0,
    model_id: str | None = None,
    dataset: entities.Dataset | None = None,
) -> list[entities.Metric]:
    """The numbers among the figures.

    They are sorted, since the UI's comparison opens on the first that was logged, and
    that should be `best_loss`.
    """
    now = int(1000 * time.time())
    of = {"model_id": model_id}
    if dataset:
        of |= {"dataset_name": dataset.name, "dataset_digest": dataset.digest}
    return [
        entities.Metric(key, float(value), now, step, **of)
        for key, value in sorted(figures.items())
        if isinstance(value, int | float) and math.isfinite(value)
    ]


def as_markdown(paragraphs: Iterable[str]) -> str:
    """Plain text for a description, in which a user's names cannot become markup."""
    text = html.escape("\n\n".join(paragraphs), quote=False)
    return re.sub(r"[\\\[\]*`]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def plain_name(text: str) -> str:
    """The text with dashes for the signs that a model's name should not have."""
    return re.sub(r"\W+", "-", text).strip("-")[:_LONGEST_STEM]


def shown(figure: float) -> str:
    """A figure with as many digits as a reader needs."""
    return f"{figure:,.0f}" if abs(figure) >= 1000 else f"{figure:.4g}"
