"""The operations of a network whose run, of format 1 or 2, stored no drawing.

Those releases had only flat values, so a width is a whole shape.
"""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter

# Once these kinds of cell are known, no others are imported to read an assembly.
import catneuro.ops.dense
import catneuro.ops.norm  # noqa: F401
from catneuro.genome.lowering import Assembly
from catneuro.network.values import Weights
from catneuro.report.network.architecture import (
    Architecture,
    Step,
    architecture_from_steps,
)

_KINDS_BY_SUFFIX = {"embedded": "embed", "norm": "norm", "output": "linear"}


def widths_of(weights: Weights) -> dict[str, int]:
    """The widths of the dense and normalising layers that have these weights."""
    return {
        key.partition("/")[0]: array.shape[-1]
        for key, array in weights.items()
        if not key.endswith("/table")
    }


def architecture(
    assembly: Mapping[str, Any], widths: Mapping[str, int], kept: float | None = None
) -> Architecture:
    """Describe a stored assembly. Its inputs are for the task to add."""
    steps = []
    for name, width in widths.items():
        source, _, suffix = name.rpartition(".")
        kind = "linear" if suffix.isdigit() else _KINDS_BY_SUFFIX.get(suffix)
        if kind:
            steps.append(Step(name, source, kind, kind, (width,)))
    stored = TypeAdapter(Assembly).validate_python(assembly)
    return architecture_from_steps(stored, steps, kept=kept)
