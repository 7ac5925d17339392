"""Going on with a run that was cut short."""

import importlib
from pathlib import Path

from catneuro.jobs.errors import JobError
from catneuro.jobs.run_folder import existing_run
from catneuro.jobs.sitting import Result

_JOBS = {"fighter": "catneuro.jobs.fighter", "table": "catneuro.jobs.table"}


def resume(path: Path, spent_s: float = 0.0) -> Result:
    """For a finished run, this only logs it to MLflow, if that is still to do."""
    with existing_run(path, spent_s) as run:
        if run.about["kind"] not in _JOBS:
            raise JobError(f"{path} is a run of the kind {run.about['kind']!r}, which needs a newer CATNeuro.")
        return importlib.import_module(_JOBS[run.about["kind"]]).carry_on(run)
