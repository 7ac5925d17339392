"""The limits on a table's model: its weights, flash, RAM and multiply-adds."""

import functools
from dataclasses import replace

from catneuro.data.schema import Schema
from catneuro.data.targets import Target
from catneuro.export.table_inputs import inputs_of
from catneuro.genome.lowering import Lowering
from catneuro.network.network import Network
from catneuro.runs import device
from catneuro.runs.errors import RunError
from catneuro.runs.graph_search import graph_evolution
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.models import whole_of

# Under a lower limit on flash the encodings shrink no further, so that the smallest
# size which a refusal names stays true when it is given.
_FEWEST_ENCODER_WEIGHTS = 2000


def scaling_weights(target: Target) -> int:
    """The learned numbers that put a model's outputs into the targets' own units."""
    return 2 * len(target.scales)


def outer_weights(schema: Schema) -> int:
    """The learned numbers before and after the network: for text, and for units."""
    return schema.encoding.text_weights + scaling_weights(schema.target)


def encoder_limit(config: TableConfig) -> int | None:
    """The number of weights that the bins and categories are sized for."""
    if config.max_flash is None:
        return config.max_weights
    by_flash = max(config.max_flash // 4, _FEWEST_ENCODER_WEIGHTS)
    return min(by_flash, config.max_weights or by_flash)


def model_lowering(config: TableConfig, schema: Schema) -> Lowering:
    """A lowering under the user's own limits, which hold for the whole model."""
    max_weights = None
    if config.max_weights:
        max_weights = config.max_weights - outer_weights(schema)
    return Lowering(
        inputs_of(schema.encoding),
        schema.target.outputs,
        config.search.space.concatenate_up_to,
        max_weights,
        limits=device.device_limits(config, functools.partial(whole_of, schema)),
    )


def candidate_lowering(config: TableConfig, schema: Schema, rows: int) -> Lowering:
    """A lowering that also keeps candidates to a size that so many rows can support."""
    lowering = model_lowering(config, schema)
    width = sum(each.width for each in lowering.inputs)
    levels = sum(sum(each.levels) for each in lowering.inputs)
    # A wide table needs its first and last layers on top of the useful size.
    outer_layers = 32 * (width + lowering.outputs) + 4 * levels
    useful = config.useful_weights(rows) + outer_layers
    return replace(lowering, max_weights=min(useful, lowering.max_weights or useful))


def require_room(config: TableConfig, schema: Schema) -> None:
    """Refuse limits that no candidate could keep to, and name some that would do."""
    lowering = model_lowering(config, schema)
    if lowering.max_weights is not None and lowering.max_weights < _fewest(lowering):
        reachable = min(each.weight_count for each in _narrowest(config, lowering))
        raise RunError(
            f"No candidate fits in {config.max_weights:,} weights: the smallest needs"
            f" {reachable + outer_weights(schema):,}."
        )
    if lowering.limits:
        roomiest = max(_narrowest(config, lowering), key=lowering.room)
        device.require_room(lowering.limits, roomiest, config.int8)


def _fewest(lowering: Lowering) -> int:
    """The weights of a network with one hidden unit and one number for a category."""
    inputs = [each for each in lowering.inputs if not (each.ordered or each.optional)]
    reading = sum(each.fitted + each.width + sum(each.levels) for each in inputs)
    return reading + 1 + 2 * lowering.outputs


def _narrowest(config: TableConfig, lowering: Lowering) -> list[Network]:
    """The networks of the first generation, with all their widths at 1."""
    first = graph_evolution(config.search, lowering, config.seed).ask_generation()
    return [lowering.at_scale(each.assembly, 0.0) for each in first]
