"""The names that MLflow would refuse, found before a search begins."""

import posixpath
import re
from collections.abc import Iterator

from catneuro.runs.config import TrackingSettings
from catneuro.runs.errors import RunError

_LONGEST_NAME = 250
_LONGEST_EXPERIMENT = 500
_LONGEST_TAG_VALUE = 8000


def alias_fault(alias: str) -> str | None:
    """Why MLflow would refuse this alias, if it would."""
    if not re.fullmatch(r"[\w-]{1,255}", alias):
        return "An alias has up to 255 letters, digits, underscores and dashes."
    if re.fullmatch(r"(?i)latest|v\d+", alias):
        return "MLflow keeps 'latest', and names such as 'v1', for itself."
    return None


def _is_plain_path(name: str) -> bool:
    """Some stores keep a name as a file's, so none may lead to another folder."""
    is_normal = posixpath.normpath(name) == name
    return is_normal and name != "." and not name.startswith(("..", "/"))


def _model_name_fault(name: str) -> str | None:
    if not name.strip() or len(name) > _LONGEST_NAME:
        return f"A model's name has 1 to {_LONGEST_NAME} characters."
    if re.search("[/:]", name) or not _is_plain_path(name):
        return "A model's name has no '/' or ':', and does not start with '..'."
    return None


def _tag_fault(key: str, value: str) -> str | None:
    if not re.fullmatch(r"[/\w.\- :]{1,250}", key) or not _is_plain_path(key):
        return (
            "A tag's key has up to 250 letters, digits, spaces and the signs _ - . : /"
            " and does not start or end with '/'."
        )
    if len(value) > _LONGEST_TAG_VALUE:
        return f"A tag's value has at most {_LONGEST_TAG_VALUE:,} characters."
    return None


def _faults(settings: TrackingSettings) -> Iterator[tuple[str, str, str | None]]:
    """Each setting's key and value, and what is wrong with it, if anything."""
    experiment = settings.experiment
    if not experiment.strip() or len(experiment) > _LONGEST_EXPERIMENT:
        fault = f"An experiment's name has 1 to {_LONGEST_EXPERIMENT} characters."
        yield "experiment", experiment, fault
    if settings.run_name and len(settings.run_name) > _LONGEST_NAME:
        fault = f"A run's name has at most {_LONGEST_NAME} characters."
        yield "run_name", settings.run_name, fault
    if name := settings.registered_name:
        yield "registered_name", name, _model_name_fault(name)
    if settings.alias:
        yield "alias", settings.alias, alias_fault(settings.alias)
    for key, value in settings.tags.items():
        yield "tags", key, _tag_fault(key, value)


def require_valid_names(settings: TrackingSettings) -> None:
    """Raise `RunError` for the first setting that MLflow would refuse."""
    if not settings.enabled:
        return
    for key, value, fault in _faults(settings):
        if fault:
            raise RunError(f"MLflow refuses {value[:60]!r} in tracking.{key}. {fault}")
