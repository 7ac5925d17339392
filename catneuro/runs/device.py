"""A search's limits on flash, RAM and multiply-adds, and a model's figures for them."""

import functools
from collections.abc import Callable, Iterable

from catneuro.export.c_program import DeviceCost, c_program, cost_of
from catneuro.export.device import device_cost
from catneuro.export.whole_model import WholeModel
from catneuro.genome.limits import Limit, macs_of
from catneuro.network.errors import NetworkError
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.runs.config import RunConfig
from catneuro.runs.errors import RunError

Completion = Callable[[Network, Weights], WholeModel]
"""Makes a whole model of a searched network, and of any weights that it has."""

_UNITS = {"flash": "bytes of flash", "ram": "bytes of RAM", "macs": "multiply-adds"}


class _Forecast:
    """The costs of untrained networks. Each is asked for several in a row."""

    def __init__(self, complete: Completion, int8: bool) -> None:
        self._complete = complete
        self._int8 = int8
        self._last: tuple[Network, DeviceCost] | None = None

    def measure(self, name: str, network: Network) -> int:
        last = self._last
        if last is None or last[0] is not network:
            whole = self._complete(network, {})
            cost = device_cost(
                whole.network, self._int8, whole.gives_probabilities, whole.weights
            )
            last = self._last = (network, cost)
        return getattr(last[1], name)

    def macs(self, network: Network) -> int:
        """For networks with users' layers, which have no C form."""
        return macs_of(self._complete(network, {}).network)


def device_limits(config: RunConfig, complete: Completion) -> tuple[Limit, ...]:
    """The limits that the config names. `complete` must be picklable."""
    forecast = _Forecast(complete, config.int8)
    limits = []
    for name, unit in _UNITS.items():
        most = getattr(config, f"max_{name}")
        if most is None:
            continue
        measure: Callable[[Network], int] = functools.partial(forecast.measure, name)
        if config.search.space.layers:
            if name != "macs":
                raise RunError(
                    f"max_{name} is of the C export, which cannot hold your own layers."
                    " Leave out one or the other."
                )
            measure = forecast.macs
        limits.append(Limit(name, unit, most, measure))
    return tuple(limits)


def require_room(limits: Iterable[Limit], smallest: Network, int8: bool) -> None:
    """Refuse limits that even the smallest network exceeds, with the least that do."""
    refusals = [
        limit.refusal(limit.measure(smallest))
        for limit in limits
        if not limit.allows(smallest)
    ]
    if refusals and not int8 and "bytes" in "".join(refusals):
        refusals.append("A model in int8 (--int8) may need less.")
    if refusals:
        raise RunError(" ".join(refusals))


def device_figures(model: WholeModel) -> dict[str, int | None]:
    """A finished model's `flash`, `ram` and `macs`, as its C export states them."""
    try:
        code = c_program(model.network, model.weights, model.gives_probabilities)
    except NetworkError:  # it has a user's layer
        return {"flash": None, "ram": None, "macs": macs_of(model.network)}
    return cost_of(code)._asdict()
