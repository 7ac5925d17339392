"""What a search on a table and one on signals have in common."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from catneuro.data.targets import Target
from catneuro.runs.config import stored_config
from catneuro.runs.fingerprints import Outline
from catneuro.runs.task import Finalist, Task
from catneuro.tasks.supervised_config import SupervisedConfig

if TYPE_CHECKING:
    from catneuro.data.dataset import Dataset
    from catneuro.data.signals.dataset import SignalDataset
    from catneuro.training.metrics import Metric

Config = TypeVar("Config", bound=SupervisedConfig)


def loss_scale(metric: str, target: Target) -> float | None:
    """The factor that puts the losses of a search's trials into the target's units.

    It is None for several targets, whose errors are each in their own deviations.
    """
    if metric not in ("rmse", "mae"):
        return 1.0
    return target.scales[0] if len(target.scales) == 1 else None


class SupervisedTask(Task[Config]):
    """A search on labelled examples.

    Attributes:
        dataset: The examples and their folds.
        metric: What is optimised.
        given: An outline of each piece of data, by which a resumed run knows it.
    """

    dataset: "Dataset | SignalDataset"
    metric: "Metric"
    given: Mapping[str, Outline]

    @property
    @abstractmethod
    def notes(self) -> list[str]:
        """Sentences on the task, and on what was decided or left out."""

    @property
    def loss_scale(self) -> float | None:
        return loss_scale(self.metric.name, self.dataset.schema.target)

    def about(self) -> dict[str, Any]:
        config = stored_config(self.config, self.config.files)
        return {"config": config, "given": self.given}

    def summary(self, finalists: Sequence[Finalist]) -> Mapping[str, Any]:
        return {
            "task": self.dataset.schema.target.task,
            "metric": self.metric.name,
            "rows": self.dataset.rows.size,
            "loss_scale": self.loss_scale,
            "front": [each.metrics for each in finalists],
        }
