"""The one pipeline: prepare a task, evolve networks, finish the best, deliver them.

`run_task` does this with or without a run folder. A `SearchKind` puts a session
around it, which tracks the run, writes its report and can be resumed.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

from catneuro.report.network.architecture import architecture_of
from catneuro.report.search.data import ReportData
from catneuro.runs.architecture_file import write_architecture
from catneuro.runs.budget import Budget
from catneuro.runs.config import RunConfig, validated
from catneuro.runs.delivery import deliver
from catneuro.runs.engine import engine_and_pool
from catneuro.runs.evolve import Search
from catneuro.runs.files import write_bytes
from catneuro.runs.folder import MODEL, RESULT, RUN, Run, RunFolder, new_run
from catneuro.runs.kind import RunKind
from catneuro.runs.mlflow_names import require_valid_names
from catneuro.runs.progress import Display, console, progress
from catneuro.runs.reporting import ensure_report
from catneuro.runs.result import Result
from catneuro.runs.session import resumable
from catneuro.runs.task import Config, Context, Finalist, Task
from catneuro.runs.tracked import TrackedKind
from catneuro.runs.tracking import Tracker
from catneuro.runs.warm_up import warm_up, warm_up_beside
from catneuro_base.files import unless_in_use


@dataclass(frozen=True)
class Found:
    """What a search found: its finalists with the winner first, and what it took."""

    finalists: list[Finalist]
    evaluated: int
    generations: int


@contextmanager
def open_context(
    config: RunConfig, budget: Budget, run: Run | None, display: Display = progress
) -> Iterator[Context]:
    """Start the engine and the threads, and compile the kernel if it will be used."""
    with engine_and_pool(config) as (engine, pool):
        if engine.fused and config.has_flat_networks:
            warm_up(budget)
        yield Context(engine, pool, budget, run, display)


class _Follower:
    """After each generation, tells MLflow and writes the best model so far."""

    def __init__(
        self, task: Task[Any], search: Search, run: Run | None, tracker: Tracker | None
    ) -> None:
        self._task = task
        self._search = search
        self._run = run
        self._tracker = tracker
        self._written: int | None = None

    def __call__(self) -> None:
        if self._tracker:
            self._tracker.generations(self._search.metrics)
        if not self._run:
            return
        for best in self._search.best(1):
            if best.number != self._written:
                with unless_in_use():
                    write_bytes(self._run / MODEL, self._task.export(best))
                    architecture = architecture_of(best.assembly, best.network)
                    write_architecture(self._run, architecture)
                    self._written = best.number


def run_task(
    task: Task[Any],
    budget: Budget,
    run: Run | None = None,
    tracker: Tracker | None = None,
    display: Display = progress,
) -> Found:
    """Run every stage of a search.

    With a run folder, each stage goes on from what is saved there, and the result is
    written there. Without one, nothing is written.
    """
    if run and run.about.get("layers"):
        from catneuro.runs.layers import require_same_layers  # it loads PyTorch

        require_same_layers(run.about["layers"])
    if compile_own_code := task.compile_own_code:
        warm_up_beside(budget, compile_own_code, task.config.workers)
    with open_context(task.config, budget, run, display) as context:
        problem = task.prepare(context)
        search = Search(problem, task.config, context.engine, context.pool, run)
        span = task.span(context, resumed=bool(search.records))
        deadline = task.search_deadline(context, span)
        with display("Searching") as report:
            follower = _Follower(task, search, run, tracker)
            search.run(deadline, report, follower, task.loss_scale or 1.0)
        finalists = task.finish(search, problem, context, span)
    if run:
        deliver(run, search, finalists, task.summary(finalists))
    return Found(finalists, search.evaluated, search.evolution.generation)


class SearchKind(RunKind, TrackedKind, Generic[Config]):
    """The kind of run that searches on one sort of task.

    A subclass says how its task is made and how its result is shown. `catneuro report`
    imports it, so it should import its task only when one is made.

    Attributes:
        config_type: The model of its settings.
    """

    config_type: type[Config]

    @abstractmethod
    def new_task(self, config: Config) -> Task[Config]:
        """Read the data, before any folder is made."""

    @abstractmethod
    def stored_task(self, run: Run) -> Task[Config]:
        """The task of a run that has begun."""

    @abstractmethod
    def describe(self, data: ReportData, run: RunFolder) -> ReportData:
        """Add what only this task knows to the data of a run's report."""

    @abstractmethod
    def text(self, fields: Mapping[str, Any]) -> str:
        """A finished search's result, for a person."""

    def config_of(self, run: Run) -> Config:
        return validated(self.config_type, run.about["config"], str(run / RUN))

    def about(self, task: Task[Config]) -> dict[str, Any]:
        """The content of `run.json` for a new run, whose names MLflow must accept."""
        require_valid_names(task.config.tracking)
        about = {"kind": self.name, **task.about()}
        if layers := task.config.search.space.layers:
            from catneuro.runs.layers import describe_layers  # it loads PyTorch

            about["layers"] = describe_layers(layers)
        return about

    def search(
        self, config: Config, out: Path | None = None, spent_s: float = 0.0
    ) -> Result:
        """Run a whole search in a new run folder."""
        clock = Budget(None, spent_s)
        task = self.new_task(config)
        task.check_settings(task.config)
        with new_run(out, task.folder_name, self.about(task), clock.spent_s) as run:
            return self._go_on(run, lambda: task)

    def carry_on(self, run: Run) -> Result:
        return self._go_on(run, lambda: self.stored_task(run))

    def _go_on(self, run: Run, make_task: Callable[[], Task[Config]]) -> Result:
        # A finished run may only have to be logged, and then needs no data.
        with self.session(run) as tracker:
            if run.read(RESULT) is None:
                task = make_task()
                _introduce(run, task)
                run_task(task, run.budget, run, tracker)
        return self._result(run)

    @contextmanager
    def session(self, run: Run, how_to_go_on: str | None = None) -> Iterator[Tracker]:
        """Track the run during the block, which must leave it with a result.

        Afterwards, write its report and finish logging it to MLflow.
        """
        tracker = Tracker(run, self.config_of(run).tracking, self)
        with resumable(run, tracker.abandon, how_to_go_on):
            tracker.start()
            yield tracker
            ensure_report(run, self.describe)
            tracker.finish()

    def _result(self, run: Run) -> Result:
        stored = run.read(RESULT)
        assert stored is not None
        page = run.report_page
        paths = {"run": run.path, "model": run / MODEL, "report": page}
        fields = paths | stored["summary"]
        lines = [self.text(fields)]
        if "macs" in fields:
            lines.append(_device_sentence(fields))
        if page:
            lines.append(f"Report: {page}")
        return Result(fields, "\n".join(lines))


def _device_sentence(figures: Mapping[str, Any]) -> str:
    """What a finalist's figures say of a device, for a person."""
    if figures["flash"] is None:
        return f"A prediction takes {figures['macs']:,} multiply-adds."
    return (
        f"As C it takes {figures['flash']:,} bytes of flash, {figures['ram']:,} bytes"
        f" of RAM and {figures['macs']:,} multiply-adds."
    )


def _introduce(run: Run, task: Task[Any]) -> None:
    first, *others = task.introduction()
    console.print(f"Run {run.path}: {first}", *others, sep="\n")
    if run.budget.total_s:
        left_s = max(run.budget.total_s - run.budget.spent_s, 0)
        console.print(f"This takes about {left_s / 60:.1f} minutes.")
