"""The seam between the pipeline and a task, such as a table or a fighter."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from catneuro.assessment.record import Assessment
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.runs.budget import Budget, Span
from catneuro.runs.config import RunConfig
from catneuro.runs.evolve import Search, Trained
from catneuro.runs.folder import Run
from catneuro.runs.progress import Display
from catneuro.training.problem import Problem
from catneuro.training.trainer import Engine

Config = TypeVar("Config", bound=RunConfig)
Tables = dict[str, list[dict[str, Any]]]


@dataclass(frozen=True)
class Context:
    """What the pipeline lends to a task.

    Attributes:
        engine: Trains and runs networks.
        pool: The local threads.
        budget: The wall time of the whole job.
        run: The run folder, or None if nothing is to be written.
        progress: Opens a progress bar with a title.
    """

    engine: Engine
    pool: Executor
    budget: Budget
    run: Run | None
    progress: Display


@dataclass(frozen=True)
class Finalist:
    """A model that a search hands over.

    Attributes:
        trained: The candidate that it came from; for an ensemble, its best member.
        network: The whole model, which may be an ensemble.
        weights: The weights of `network`.
        model: Its ONNX file, already checked against the network.
        metrics: Its figures, with `test_loss` if there are test rows. An ensemble
            also gives its `weights` and its count of `networks`.
        assessment: How good it is. Only the winner's is stored.
    """

    trained: Trained
    network: Network
    weights: Weights
    model: bytes
    metrics: dict[str, Any]
    assessment: Assessment | None = None


class Task(ABC, Generic[Config]):
    """Data in, finalists out.

    The pipeline calls `prepare`, evolves networks on the problem until
    `search_deadline`, and calls `finish`. A comparison calls `prepare` once, and then
    `problem` and `assess` for each of its searches. It sends the task to Dask
    workers, so a task must not keep the context.

    Attributes:
        config: The settings, with all that depends on the data filled in.
    """

    config: Config

    @property
    @abstractmethod
    def title(self) -> str:
        """A few words that name the data."""

    @property
    @abstractmethod
    def folder_name(self) -> str:
        """How the name of a new run folder starts."""

    @property
    def loss_scale(self) -> float | None:
        """The factor that puts the problem's loss into the target's units, if any."""
        return None

    @property
    def compile_own_code(self) -> Callable[[], None] | None:
        """What compiles the task's own code, if it has much, beside the kernel."""
        return None

    @abstractmethod
    def about(self) -> dict[str, Any]:
        """What `run.json` keeps: the `config`, and the data that was `given`."""

    @abstractmethod
    def introduction(self) -> list[str]:
        """The lines that tell the user what is about to be searched."""

    @abstractmethod
    def check_settings(self, config: Config) -> None:
        """Raise `RunError` now if a search with these settings would fail later."""

    def check_comparable(self) -> None:
        """Raise `RunError` if searches on this data cannot be compared."""
        return

    @abstractmethod
    def prepare(self, context: Context) -> Problem:
        """Do and save the work that the data needs, and return the problem."""

    @abstractmethod
    def problem(self, config: Config) -> Problem:
        """The problem under other settings. Its held-out rows are always the same."""

    @abstractmethod
    def span(self, context: Context, resumed: bool) -> Span:
        """The time that the stages share."""

    @abstractmethod
    def search_deadline(self, context: Context, span: Span) -> float:
        """When evolution gives way to the finalists."""

    @abstractmethod
    def finish(
        self, search: Search, problem: Problem, context: Context, span: Span
    ) -> list[Finalist]:
        """Make finalists of the search's best candidates, with the winner first."""

    @abstractmethod
    def export(self, trained: Trained) -> bytes:
        """A candidate as an ONNX file."""

    @abstractmethod
    def summary(self, finalists: Sequence[Finalist]) -> Mapping[str, Any]:
        """What the result says besides the winner's figures."""

    def assess(self, winner: Trained, seed: int, rounds: int) -> tuple[bytes, Tables]:
        """For a comparison: a winner's ONNX file, and any tables of how it plays."""
        return self.export(winner), {}
