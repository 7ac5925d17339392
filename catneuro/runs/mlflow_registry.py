"""The winner in the model registry: its name, its version, and whether it is champion.

A name belongs to one task, so that any of its versions can stand in for any other. The
alias moves only to a model that beats the holder.
"""

import itertools
import json
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from catneuro.runs.folder import MODEL, RESULT
from catneuro.runs.mlflow_client import (
    MISSING,
    TAKEN,
    MlflowException,
    entities,
    exclusive,
    ignoring,
    mlflow,
)
from catneuro.runs.mlflow_logging import (
    DEFAULT_ALIAS,
    DESCRIPTION_TAG,
    PARENT_TAG,
    Logging,
    as_markdown,
    plain_name,
    shown,
)
from catneuro.runs.mlflow_names import alias_fault
from catneuro.runs.tracked import Challenge, Registered
from catneuro_base import shell
from catneuro_base.errors import CATNeuroError

RegisteredModel = entities.model_registry.RegisteredModel
ModelVersion = entities.model_registry.ModelVersion

# On a model that has a name of its own: the name that another task had taken.
_DEFAULT_NAME_TAG = "catneuro.default_name"
# On a logged model: the versions that the UI lists for it.
_VERSIONS_TAG = "mlflow.modelVersions"


def register(logging: Logging, summary: Mapping[str, Any]) -> str:
    """Register the logged winner and tell the user. Return what became of the alias."""
    with exclusive(logging.store), tempfile.TemporaryDirectory() as scratch:
        return _Registry(logging, Path(scratch)).register(summary)


class _Registry:
    def __init__(self, logging: Logging, scratch: Path) -> None:
        self._logging = logging
        self._client = logging.client
        self._scratch = scratch
        self._fetched: dict[tuple[str, str], Registered | None] = {}

    def register(self, summary: Mapping[str, Any]) -> str:
        logging = self._logging
        if not logging.link.get("model"):
            logging.link.note(model=self._claim_name())
        name = logging.link.get("model")
        version = str(self._version(name, summary).version)
        holds_alias, outcome = self._contest(name, version)
        outcome = f"In MLflow this is version {version} of {name}. {outcome}".strip()
        description = self._description(summary, outcome)
        self._client.update_model_version(name, version, description)
        _, model_id = logging.link.get("finalists")[0]
        listed = json.dumps([{"name": name, "version": version}])
        tags = {_VERSIONS_TAG: listed, DESCRIPTION_TAG: description}
        self._client.set_logged_model_tags(model_id, tags)
        logging.tell(outcome)
        if not holds_alias:
            promote = shell.command("catneuro", "promote", logging.run.path)
            logging.tell(f"To give it the alias by hand: {promote}")
        return outcome

    def _find(self, name: str) -> RegisteredModel | None:
        with ignoring(MISSING):
            return self._client.get_registered_model(name)
        return None

    def _versions(self, name: str) -> list[ModelVersion]:
        quote = '"' if "'" in name else "'"
        return self._client.search_model_versions(f"name = {quote}{name}{quote}")

    def _claim_name(self) -> str:
        """The user's name, or else the one that the run's task has or now gets."""
        logging = self._logging
        if logging.settings.registered_name:
            return logging.settings.registered_name
        default = logging.kind.model_name(logging.run)
        first = self._find(default)
        if not first or self._is_for_this_task(first):
            return default
        query = f"tags.`{_DEFAULT_NAME_TAG}` = '{plain_name(default)}'"
        for other in self._client.search_registered_models(query):
            if self._is_for_this_task(other):
                return str(other.name)
        data = plain_name(Path(logging.dataset.name).stem)[:50]
        stem = f"{default}-{data}" if logging.run.about["given"] else default
        numbered = (f"{stem}-{number}" for number in itertools.count(2))
        names = itertools.chain([stem], numbered)
        name = next(each for each in names if not self._find(each))
        logging.tell(f"{default} is for another task, so this one gets its own name.")
        return name

    def _is_for_this_task(self, model: RegisteredModel) -> bool:
        """Judge by the holder, which users of the name get, or else by the newest."""
        version = model.aliases.get(self._logging.alias or DEFAULT_ALIAS)
        if not version:
            numbers = (int(each.version) for each in self._versions(model.name))
            version = max(numbers, default=None)
        other = self._fetch(model.name, str(version)) if version else None
        return other is None or self._same_task(other)

    def _same_task(self, other: Registered) -> bool:
        try:
            return self._logging.kind.same_task(self._logging.run, other)
        except CATNeuroError:
            return False

    def _version(self, name: str, summary: Mapping[str, Any]) -> ModelVersion:
        """The winner's version, which is made if there is none."""
        logging = self._logging
        client = self._client
        if not self._find(name):
            self._create_model(name)
        run_id, model_id = logging.link.get("finalists")[0]
        made = [each for each in self._versions(name) if each.run_id == run_id]
        if made:
            return made[0]
        figures = logging.kind.key_figures(summary)
        tags = {key: shown(value) for key, value in figures.items()}
        tags["search"] = logging.search_name
        # A `models:/` source would be looked up in the process's global store, which is
        # not ours to set.
        source = client.get_logged_model(model_id).artifact_location
        return client.create_model_version(
            name, source, run_id, tags, model_id=model_id
        )

    def _create_model(self, name: str) -> None:
        logging = self._logging
        default = logging.kind.model_name(logging.run)
        tags = {}
        if name not in (default, logging.settings.registered_name):
            tags[_DEFAULT_NAME_TAG] = plain_name(default)
        about = f"Winners of CATNeuro's searches. The first is from {self._origin()}."
        with ignoring(TAKEN):
            self._client.create_registered_model(name, tags, as_markdown([about]))

    def _origin(self) -> str:
        logging = self._logging
        if logging.run.about["given"]:
            return f"{logging.search_name}, on {logging.dataset.name}"
        return logging.search_name

    def _description(self, summary: Mapping[str, Any], outcome: str) -> str:
        """Its first words are all that the list of versions shows."""
        logging = self._logging
        origin = f"From {self._origin()}."
        text = as_markdown([origin, *logging.kind.headline(summary), outcome])
        files = f"get-artifact?run_uuid={logging.link.get('run_id')}&path="
        return f"{text}\n\n[Download {MODEL}]({files}{MODEL})"

    def _holder(self, name: str, alias: str) -> str | None:
        version = self._client.get_registered_model(name).aliases.get(alias)
        return str(version) if version else None

    def _contest(self, name: str, version: str) -> tuple[bool, str]:
        """Move the alias if it is due. Say whether the version has it, and why."""
        alias = self._logging.alias
        if not alias:
            return False, "In a shared store no alias moves without tracking.alias."
        if fault := alias_fault(alias):
            return False, f"It cannot have the alias {alias!r}. {fault}"
        while True:
            holder = self._holder(name, alias)
            if holder == version:
                return True, f"It has the alias {alias}."
            if holder is None:
                outcome = f"It takes the alias {alias}, which no version had."
            else:
                challenge = self._challenge(name, holder)
                reason = challenge.reason
                if not challenge.won:
                    stays = f"The alias {alias} stays with version {holder}."
                    return False, f"{stays} {reason}"
                outcome = f"It takes the alias {alias} from version {holder}. {reason}"
            # Another search may have taken the alias during the comparison.
            if self._holder(name, alias) == holder:
                self._client.set_registered_model_alias(name, alias, version)
                return True, outcome

    def _challenge(self, name: str, version: str) -> Challenge:
        holder = self._fetch(name, version)
        if holder is None:
            return Challenge(
                False, "The holder's file is gone, so it cannot be tested."
            )
        if not self._same_task(holder):
            return Challenge(False, "The holder is for another task.")
        try:
            return self._logging.kind.challenge(self._logging.run, holder)
        except CATNeuroError as error:
            return Challenge(False, f"There is no fair comparison. {error}")

    def _fetch(self, name: str, version: str) -> Registered | None:
        """Download a version, once. It is None if the store has lost its files."""
        key = (name, version)
        if key not in self._fetched:
            folder = self._scratch / str(len(self._fetched))
            folder.mkdir()
            self._fetched[key] = self._download(name, version, folder)
        return self._fetched[key]

    def _download(self, name: str, version: str, folder: Path) -> Registered | None:
        """Only files are read. No code of the logged model is ever run."""
        client = self._client
        saved = folder / "saved"
        try:
            self._logging.watch.call(
                mlflow.artifacts.download_artifacts,
                client.get_model_version_download_uri(name, version),
                dst_path=str(saved),
                tracking_uri=client.tracking_uri,
            )
        except MlflowException as error:
            if error.error_code != MISSING:
                raise
            return None
        for file in itertools.islice(sorted(saved.rglob("*.onnx")), 1):
            shutil.copy(file, folder / MODEL)
        search = self._search_of(client.get_model_version(name, version))
        if not search:
            return Registered(folder, {})
        wanted = (RESULT, *self._logging.kind.evidence)
        for each in client.list_artifacts(search.info.run_id):
            if each.path in wanted:
                client.download_artifacts(search.info.run_id, each.path, str(folder))
        return Registered(folder, search.data.params)

    def _search_of(self, version: ModelVersion) -> entities.Run | None:
        if not version.run_id:
            return None
        with ignoring(MISSING):
            parent = self._client.get_run(version.run_id).data.tags.get(PARENT_TAG)
            return self._client.get_run(parent) if parent else None
        return None
