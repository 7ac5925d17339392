"""Lifts what older releases stored in a run folder to today's format, as it is read."""

import json
from typing import Any

from catneuro.runs.migrations import descriptions, networks, search_state, settings


def lifted_fields(name: str, fields: dict[str, Any], version: int) -> dict[str, Any]:
    """The content of the JSON file of that name and format."""
    if version < 3:
        fields = networks.lifted(fields)
        if name == "run.json":
            fields = descriptions.lifted(fields, version)
    if version < 4 and name == "run.json":
        fields = settings.lifted(fields)
    return fields


def lifted_texts(texts: dict[str, str], version: int) -> dict[str, str]:
    """The texts of a checkpoint of that format."""
    if version < 3:
        for key in texts.keys() & {"evolution", "programs"}:
            texts[key] = json.dumps(networks.lifted(json.loads(texts[key])))
        if "evolution" in texts:
            texts["evolution"] = search_state.lifted(texts["evolution"])
    return texts
