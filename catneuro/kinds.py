"""The registry of the kinds of run, and resuming a run of any kind.

A kind's module is imported only when a run of that kind is met.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from catneuro.runs.errors import RunError
from catneuro.runs.folder import existing_run
from catneuro.runs.result import Result
from catneuro.runs.resume import resume_run
from catneuro.tasks.registry import SEARCHES, Registration

# These have a page of their own, which `catneuro report` can rebuild.
STUDIES = {"compare": Registration("catneuro.studies.compare.job")}

KINDS = {
    **SEARCHES,
    **STUDIES,
    "learn": Registration("catneuro.tasks.fighter.learn", needs_policy=True),
    "cones": Registration("catneuro.studies.cones"),
}


def resume(
    path: Path,
    spent_s: float = 0.0,
    options: Mapping[str, Any] | None = None,
    budget_s: float | None = None,
    generations: int | None = None,
    layers: Sequence[str] = (),
) -> Result:
    """Go on with a run that was cut short, or extend a finished search.

    A finished run with no new limits is only logged to MLflow, if that is still to do.

    Args:
        path: The run folder.
        spent_s: The time that this session has already taken.
        options: Settings that say where the run works and where its data is now.
        budget_s: A new total of wall time. Limits replace the run's own.
        generations: A new total of generations.
        layers: Where the run's own layers are now, if they have moved.
    """
    with existing_run(path, spent_s) as run:
        name = run.about["kind"]
        if name not in KINDS:
            raise RunError(
                f"{path} is a run of the kind {name!r}, which needs a newer CATNeuro."
            )
        kind = KINDS[name].load()
        return resume_run(run, kind, options or {}, budget_s, generations, layers)
