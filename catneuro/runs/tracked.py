"""What MLflow's view of a run needs to know from the run's kind."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from catneuro.assessment.record import (
    FIGURE_TITLES,
    LOWER_IS_BETTER,
    PREDICTOR_TITLES,
    Difference,
    Summary,
)
from catneuro.assessment.text import counted, figure_text, figure_title, number, rows_of
from catneuro.runs.folder import Run

_STANDARD_ERRORS_IN_INTERVAL = 2 * 1.96


@dataclass(frozen=True)
class Registered:
    """A version in the model registry, with what its search logged.

    Attributes:
        folder: Holds its `model.onnx`. If its search logged them, `result.json` and
            the kind's `evidence` are there too.
        params: Its search's settings as text, by keys such as `search.generations`.
            There are none if the search is no longer in the store.
    """

    folder: Path
    params: Mapping[str, str]


@dataclass(frozen=True)
class Challenge:
    """How a new model did against the holder of an alias.

    Attributes:
        won: Whether it is better, on ground that is fair to both.
        reason: A sentence for the user. It calls the two "it" and "the holder".

    Example:
        >>> Challenge(False, "No rows are left that neither trained on.").won
        False
    """

    won: bool
    reason: str


def judged(difference: Difference, count: int, noun: str = "row") -> Challenge:
    """The outcome of a challenge on so many rows or examples.

    A gain counts if it is more than its own standard error. The 95% interval would be
    too strict: on little data no model could ever win.
    """
    figure = difference.figure
    gain = -figure.value if difference.name in LOWER_IS_BETTER else figure.value
    error = 0.0
    if figure.low is not None and figure.high is not None:
        error = (figure.high - figure.low) / _STANDARD_ERRORS_IN_INTERVAL
    title = FIGURE_TITLES[difference.name]
    ground = f"On {counted(count, noun)} that neither trained on"
    if abs(gain) <= error:
        return Challenge(False, f"{ground}, the two are level in {title}.")
    standing = "better" if gain > 0 else "worse"
    amount = f"{number(abs(gain))} (standard error {number(error)})"
    return Challenge(gain > 0, f"{ground}, it is {standing} in {title} by {amount}.")


class TrackedKind(ABC):
    """How the searches of one kind are named, described and ranked in MLflow.

    Only `model_name` must be given. Without `challenge`, the first model of a name
    keeps the alias until the user moves it.

    Attributes:
        evidence: Files of the run folder that `challenge` needs from a holder.
    """

    evidence: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def model_name(self, run: Run) -> str:
        """The winner's name in the registry, unless another task already has it."""

    def same_task(self, run: Run, other: Registered) -> bool:
        """Whether the run's winner could take the place of that model.

        A `CATNeuroError` counts as no.
        """
        return True

    def challenge(self, run: Run, holder: Registered) -> Challenge:
        """Compare the run's winner with a model for the same task.

        A `CATNeuroError` says why there is no fair comparison.
        """
        return Challenge(False, "Models of this kind are not compared.")

    def save_model(self, model: Path, folder: Path) -> None:
        """Write an ONNX file as an MLflow model, in a new folder."""
        from catneuro.runs.mlflow_onnx import save_onnx

        save_onnx(model, folder)

    def loss_scale(self, run: Run) -> float:
        """The factor that puts the search's own losses into the target's units."""
        return 1.0

    def key_figures(self, summary: Mapping[str, Any]) -> dict[str, float]:
        """The few figures by which the registry's versions are told apart."""
        if not summary.get("assessment"):
            keys = ("test_loss", "validation_loss", "weights")
            return {key: summary[key] for key in keys if key in summary}
        assessment = Summary.model_validate(summary["assessment"])
        figures = {
            f"{assessment.part}_{name}": figure.value
            for name, figure in assessment.scores["model"].figures.items()
        }
        return figures | {"weights": summary["weights"]}

    def headline(self, summary: Mapping[str, Any]) -> list[str]:
        """Plain sentences that say how good the winner is."""
        if not summary.get("assessment"):
            return []
        assessment = Summary.model_validate(summary["assessment"])
        sentences = [verdict.text for verdict in assessment.verdicts]
        sentences.append(f"On the {rows_of(assessment)}, with 95% intervals:")
        for predictor, scores in assessment.scores.items():
            figures = ", ".join(
                f"{figure_title(name, assessment)} {figure_text(name, figure)}"
                for name, figure in scores.figures.items()
            )
            sentences.append(f"{PREDICTOR_TITLES[predictor]}: {figures}.")
        return sentences
