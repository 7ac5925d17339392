"""A search for networks that you train yourself, with your own loop and loss."""

import hashlib
import json
import math
import numbers
import os
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt
from torch import nn

from catneuro.genome.checks import require_usable_layers
from catneuro.genome.lowering import Assembly, Lowering
from catneuro.network.cost import Cost
from catneuro.network.errors import NetworkError
from catneuro.network.module import NetworkModule
from catneuro.network.network import Network
from catneuro.network.values import Input
from catneuro.network.weights import initial_weights
from catneuro.ops.layer_classes import class_name, layer_class, layer_names, stand_in
from catneuro.runs.config import validated
from catneuro.runs.files import write_bytes
from catneuro.runs.graph_search import graph_evolution
from catneuro.runs.search_settings import SearchSettings
from catneuro.search.errors import SearchError
from catneuro.search.ranking import Score
from catneuro.search.state import Trial
from catneuro_base.formats import DAMAGED_JSON, require_format

Layers = Iterable[type[nn.Module] | str]

_FORMAT = "catneuro-network-search"
_VERSION = 1

# A user's loop affords few trainings, so the population is small.
_DEFAULT_SETTINGS = {"population": 8}
_WIDEST = 256

# Offspring to try for a new network within the limit; and for any within it.
_TRIES_FOR_NEW = 100
_TRIES_FOR_ANY = 2000


@dataclass(unsafe_hash=True)
class Candidate:
    """A network to train. `NetworkSearch.ask` makes these.

    Args:
        number: Counts from 0, in the order in which they were asked for.
        network: The architecture.
        learning_rate: A suggestion for Adam. It evolves too, but you may ignore it.
        seed: The seed of its search.
        search_id: Tells its search from others.
        loss: What was told of it; None before that, or if it failed.

    Example:
        >>> candidate = NetworkSearch((3,), 1, max_weights=400).ask()
        >>> candidate.number, candidate.weights <= 400
        (0, True)
    """

    number: int
    network: Network = field(repr=False, hash=False)
    learning_rate: float
    seed: int = field(repr=False)
    search_id: str = field(repr=False, compare=False)
    loss: float | None = field(default=None, compare=False)

    @property
    def weights(self) -> int:
        """How many numbers it learns."""
        return self.network.weight_count

    @property
    def cost(self) -> Cost:
        """Its weights, bytes, multiply-adds and working memory."""
        return self.network.cost

    def module(self) -> nn.Module:
        """A new, untrained module from `(batch, *input_shape)` to `(batch, outputs)`.

        Its starting weights are the same at every call, so a training can be repeated.
        """
        rng = np.random.default_rng([self.seed, self.number])
        return NetworkModule(self.network, initial_weights(self.network, rng))


class _Saved(BaseModel):
    """A search's arguments, and what it has handed out."""

    input_shape: tuple[PositiveInt, ...] = Field(min_length=1)
    outputs: PositiveInt
    max_weights: PositiveInt | None
    seed: NonNegativeInt
    settings: SearchSettings
    search_id: str
    # For each candidate: its number in the evolution, which also counts the offspring
    # that were passed over, and a digest of its network.
    evolution_numbers: list[int] = []
    digests: list[str] = []


def _default_space(max_weights: Any) -> dict[str, Any]:
    # A user's loop may pass single rows, which batch normalisation cannot take.
    space: dict[str, Any] = {"norm_probability": 0.0}
    if isinstance(max_weights, int | np.integer) and max_weights > 0:
        # If every candidate had to be shrunk, all would have the size of the limit.
        widest = min(max(math.isqrt(int(max_weights)), 4), _WIDEST)
        space["widths"] = (max(widest // 8, 2), widest)
    return space


def _digest(network: Network) -> str:
    return hashlib.sha256(network.structure.encode()).hexdigest()[:16]


def _finite_or_none(loss: Any) -> float | None:
    value = loss
    if hasattr(loss, "item") and math.prod(loss.shape) == 1:  # a tensor or an array
        value = loss.item()
    if value is None:
        return None
    if not isinstance(value, numbers.Real):
        raise SearchError(
            f"A loss is one number, or None if the training failed. Got {loss!r}."
        )
    return float(value) if math.isfinite(value) else None


class NetworkSearch:
    """Suggests networks, and learns from the losses that you report.

    Any number of candidates may be out at once, and be told in any order. Each is bred
    from all the results so far. No architecture is handed out twice, unless the limit
    is so tight that the search finds no new one.

    Args:
        input_shape: The shape of one row of input, without the batch.
        outputs: How many numbers the network gives for a row.
        layers: Layers of your own that it may use, as classes or as `module:Class`.
            Each is an `nn.Module` that is made as `Class(in_shape, width)`.
        max_weights: No candidate has more weights than this.
        seed: The same seed and the same losses give the same candidates.
        settings: Any of the `search` settings of a config, such as
            `{"ranking": "pareto", "space": {"activations": ["tanh"]}}`. Your loop
            does the training and the stopping, so settings for those have no effect.

    Example:
        >>> import torch
        >>> x = torch.linspace(-1, 1, 30).reshape(10, 3)
        >>> y = x.prod(1, keepdim=True)
        >>> search = NetworkSearch((3,), 1, max_weights=400, seed=0)
        >>> for _ in range(3):
        ...     candidate = search.ask()
        ...     module = candidate.module()
        ...     adam = torch.optim.Adam(module.parameters(), candidate.learning_rate)
        ...     for _ in range(10):
        ...         loss = (module(x) - y).square().mean()
        ...         adam.zero_grad()
        ...         loss.backward()
        ...         _ = adam.step()
        ...     search.tell(candidate, loss)
        >>> search.best.module()(x).shape
        torch.Size([10, 1])
    """

    def __init__(
        self,
        input_shape: Sequence[int] | int,
        outputs: int,
        *,
        layers: Layers | None = None,
        max_weights: int | None = None,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        chosen: dict[str, Any] = {**_DEFAULT_SETTINGS, **(settings or {})}
        space = {**_default_space(max_weights), **chosen.get("space", {})}
        space["layers"] = layer_names(layers or space.get("layers"))
        is_width = isinstance(input_shape, numbers.Integral)
        arguments = {
            "input_shape": (input_shape,) if is_width else input_shape,
            "outputs": outputs,
            "max_weights": max_weights,
            "seed": seed,
            "settings": chosen | {"space": space},
            "search_id": uuid.uuid4().hex,
        }
        saved = validated(_Saved, arguments, "NetworkSearch")
        self._start(saved)
        require_usable_layers(saved.settings.space, self._lowering.inputs)
        # Rehearse the first `ask`, so that a limit that nothing meets is refused now.
        self._next_network()
        self._start(saved)

    def _start(self, saved: _Saved) -> None:
        self._saved = saved
        self._lowering = Lowering(
            (Input("input", saved.input_shape),),
            saved.outputs,
            saved.settings.space.concatenate_up_to,
            saved.max_weights,
        )
        self._evolution = graph_evolution(
            saved.settings, self._lowering, saved.seed, steady=True
        )

    @property
    def best(self) -> Candidate:
        """The candidate with the lowest loss. Its `module()` is untrained."""
        told = self._told(self._evolution.best[:1])
        if not told:
            raise SearchError("No candidate has a loss yet. Tell one first.")
        return told[0]

    @property
    def front(self) -> list[Candidate]:
        """Those that no other beats in both loss and weights, the lowest loss first."""
        return self._told(self._evolution.front)

    @property
    def outstanding(self) -> list[Candidate]:
        """Those that were asked for and not yet told, also after `load`."""
        return [
            self._candidate(each.number, each.assembly)
            for each in self._evolution.outstanding
        ]

    def ask(self) -> Candidate:
        """The next network to train."""
        number, assembly, network = self._next_network()
        self._saved.evolution_numbers.append(number)
        self._saved.digests.append(_digest(network))
        return self._candidate(number, assembly)

    def tell(self, candidate: Candidate, loss: Any) -> None:
        """Report how a candidate did. Each takes one result.

        Args:
            candidate: From `ask` or `outstanding`.
            loss: A number of any sign, where lower is better, or a tensor or array
                that holds one. None, NaN or an infinity says that the training failed.
        """
        if not self._is_own(candidate):
            raise SearchError(f"This search did not hand out {candidate!r}.")
        number = self._saved.evolution_numbers[candidate.number]
        if all(each.number != number for each in self._evolution.outstanding):
            raise SearchError(f"Candidate {candidate.number} already has a result.")
        value = _finite_or_none(loss)
        score = None if value is None else Score((value, candidate.weights))
        self._evolution.tell(number, score)
        candidate.loss = value

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole search as JSON. An earlier file is replaced in one step."""
        fields = {
            "format": _FORMAT,
            "version": _VERSION,
            "search": self._saved.model_dump(mode="json"),
            "evolution": json.loads(self._evolution.to_json()),
        }
        try:
            write_bytes(Path(path), json.dumps(fields).encode())
        except OSError as error:
            raise SearchError(f"Cannot write {path}: {error.strerror}.") from error

    @classmethod
    def load(cls, path: str | os.PathLike[str], layers: Layers | None = None) -> Self:
        """A saved search, which goes on exactly as it would have.

        Args:
            path: What `save` wrote. The layers and plugins that it names are imported.
            layers: Its layers' classes, if they cannot be imported as they were named.
        """
        search = cls.__new__(cls)
        try:
            fields = json.loads(Path(path).read_bytes())
            if fields["format"] != _FORMAT:
                raise ValueError(fields["format"])
            require_format(path, _FORMAT, fields["version"], _VERSION, SearchError)
            _find_layers(fields["search"]["settings"]["space"]["layers"], layers)
            search._start(_Saved.model_validate(fields["search"]))
            search._evolution.restore(json.dumps(fields["evolution"]))
        except OSError as error:
            raise SearchError(f"Cannot read {path}: {error.strerror}.") from error
        except SearchError:
            raise
        except DAMAGED_JSON as error:
            raise SearchError(
                f"{path} is damaged, or was not written by NetworkSearch.save."
            ) from error
        return search

    def _next_network(self) -> tuple[int, Assembly, Network]:
        """Ask the evolution until it gives a new network within the limit."""
        limit = self._saved.max_weights or math.inf
        handed_out = set(self._saved.digests)
        smallest = math.inf
        for tries in range(_TRIES_FOR_ANY if handed_out else _TRIES_FOR_NEW):
            offspring = self._evolution.ask()
            network = self._lowering(offspring.assembly)
            weights = network.weight_count
            smallest = min(smallest, weights)
            if weights > limit:
                too_large = Score((0.0, weights), violation=weights - limit)
                self._evolution.tell(offspring.number, too_large)
            elif _digest(network) in handed_out and tries < _TRIES_FOR_NEW:
                self._evolution.skip(offspring.number)
            else:
                return offspring.number, offspring.assembly, network
        raise SearchError(
            f"No network fits in max_weights={limit:,}: the smallest that was found"
            f" needs {smallest:,}."
        )

    def _is_own(self, candidate: Candidate) -> bool:
        """Two searches loaded from one file share an id, so the network counts too."""
        saved = self._saved
        return (
            isinstance(candidate, Candidate)
            and candidate.search_id == saved.search_id
            and candidate.number < len(saved.digests)
            and saved.digests[candidate.number] == _digest(candidate.network)
        )

    def _told(self, trials: Sequence[Trial[Assembly]]) -> list[Candidate]:
        return [
            self._candidate(trial.number, trial.assembly, trial.loss)
            for trial in trials
            if not trial.score.violation
        ]

    def _candidate(
        self, evolution_number: int, assembly: Assembly, loss: float | None = None
    ) -> Candidate:
        learning_rate = assembly.blueprint.learning_rate
        assert learning_rate is not None
        return Candidate(
            number=self._saved.evolution_numbers.index(evolution_number),
            network=self._lowering(assembly),
            learning_rate=learning_rate,
            seed=self._saved.seed,
            search_id=self._saved.search_id,
            loss=loss,
        )


def _find_layers(stored_names: Sequence[str], layers: Layers | None) -> None:
    """Each stored layer is the given class of the same name, or else is imported."""
    given = {class_name(name): layer_class(name) for name in layer_names(layers)}
    for name in stored_names:
        if class_name(name) in given:
            stand_in(name, given[class_name(name)])
        try:
            layer_class(name)
        except NetworkError as error:
            raise SearchError(
                f"The search uses the layer {name}, which cannot be imported. Give its"
                f" class: NetworkSearch.load(path, layers=[{class_name(name)}])"
            ) from error
