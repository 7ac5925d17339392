"""An assembly as a row of numbers, in which networks that learn alike lie close
together.
"""

import math
from dataclasses import replace
from typing import get_args

from catneuro.genome.graph import Activation, Normalisation, Schedule
from catneuro.genome.lowering import Assembly, Lowering
from catneuro.genome.settings import SpaceSettings
from catneuro.network.network import Activate, Linear, Merge, Multiply, Normalise

# weights grow with widths partly in proportion, and partly as their square
_SHRINK_POWER = 0.65


def traits(assembly: Assembly, lowering: Lowering, space: SpaceSettings) -> list[float]:
    """The shrinking to `max_weights` is only estimated, since finding it takes ten
    lowerings.
    """
    network = replace(lowering, max_weights=None)(assembly)
    weights = network.weight_count
    shrink = min(1.0, (lowering.max_weights or weights) / weights) ** _SHRINK_POWER
    names = [unit.name for unit in network.inputs]
    # values that no layer has touched, and the input that each holds
    raw = {name: name for name in names}
    longest = dict.fromkeys(names, 0)
    shortest = dict.fromkeys(names, 0)
    readers = dict.fromkeys(names, 0.0)
    # the width of the narrowest place on the way to a value
    channel = dict.fromkeys(names, math.inf)
    kinds = dict.fromkeys(["gated", "bias", *get_args(Activation)[1:]], 0.0)
    counts = dict.fromkeys(["merge", *get_args(Normalisation)], 0)
    widths = []
    *hidden, output = network.ops
    for op in hidden:
        width = op.shape[0] * shrink
        layer = isinstance(op, Linear)
        longest[op.name] = max(longest[each] for each in op.sources) + layer
        shortest[op.name] = min(shortest[each] for each in op.sources) + layer
        channel[op.name] = sum(channel[each] for each in op.sources)
        if isinstance(op, Linear):
            channel[op.name] = min(channel[op.name], width)
            if not op.name.endswith(".gate"):
                widths.append(width)
                kinds["bias"] += width * op.bias
                for source in raw.keys() & op.sources:
                    readers[raw[source]] += width
        elif isinstance(op, Activate):
            kinds[op.function] += width
        elif isinstance(op, Multiply):
            kinds["gated"] += width
            channel[op.name] /= 2
        elif isinstance(op, Merge | Normalise):
            counts[op.over if isinstance(op, Normalise) else "merge"] += 1
        elif op.sources[0] in raw:
            raw[op.name] = raw[op.sources[0]]

    learned = [each for each in output.sources if each not in raw]
    sizes = [
        weights * shrink ** (1 / _SHRINK_POWER),
        sum(widths),
        max(widths, default=0),
        min(widths, default=0),
        sum(network.shapes[each][0] * shrink for each in learned),
        min(sum(channel[each] for each in learned), sum(widths)),
        len(widths),
        max(longest[each] for each in output.sources),
        min((shortest[each] for each in learned), default=0),
        len(output.sources) - len(learned),
        *counts.values(),
        *readers.values(),
    ]
    row = [
        *map(math.log1p, sizes),
        *(share / (sum(widths) or 1) for share in kinds.values()),
    ]
    row += [sum(kinds[name] for name in get_args(Activation)[1:]) / (sum(widths) or 1)]
    row += map(
        math.log, (assembly.blueprint.learning_rate or 1, assembly.blueprint.density)
    )
    if recipe := assembly.blueprint.recipe:
        row += map(
            math.log,
            (
                recipe.weight_decay,
                recipe.bin_step,
                recipe.bin_width,
                recipe.category_width,
            ),
        )
        row += [
            recipe.dropout,
            *(float(recipe.schedule == each) for each in get_args(Schedule)),
        ]
    return [round(each, 3) for each in row]
