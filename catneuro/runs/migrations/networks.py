"""Networks and graphs as formats 1 and 2 stored them.

Cells had no kind, an input had a width, and each operation held its own shape.
"""

from typing import Any

_CELL_KINDS = {"species": "slot", "over": "norm", "width": "dense"}


def _cell(stored: dict[str, Any]) -> dict[str, Any]:
    (kind,) = (kind for gene, kind in _CELL_KINDS.items() if gene in stored)
    return {"kind": kind, **stored}


def _input(stored: dict[str, Any]) -> dict[str, Any]:
    fields = dict(stored)
    return {"shape": [fields.pop("width")], **fields}


def _operation(stored: dict[str, Any]) -> dict[str, Any]:
    fields = dict(stored)
    (width,) = fields.pop("shape")
    if fields["kind"] == "embed":
        fields["width"] = width // len(fields["levels"])
    elif fields["kind"] in ("linear", "merge"):
        fields["width"] = width
    return fields


def lifted(stored: Any) -> Any:
    """Any JSON value, with each network and graph in it in today's form."""
    if isinstance(stored, list):
        return [lifted(each) for each in stored]
    if not isinstance(stored, dict):
        return stored
    if stored.keys() >= {"inputs", "cells", "edges", "learning_rate"}:
        cells = {node: _cell(cell) for node, cell in stored["cells"].items()}
        return stored | {"cells": cells}
    if stored.keys() >= {"inputs", "ops"} and isinstance(stored["ops"], list):
        inputs = [_input(each) for each in stored["inputs"]]
        ops = [_operation(each) for each in stored["ops"]]
        return stored | {"inputs": inputs, "ops": ops}
    return {key: lifted(each) for key, each in stored.items()}
