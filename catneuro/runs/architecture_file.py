"""`architecture.json`, which describes a run's winner, or its best network so far."""

from pydantic import TypeAdapter

from catneuro.report.network.architecture import Architecture
from catneuro.runs.folder import RunFolder

ARCHITECTURE = "architecture.json"

_ADAPTER = TypeAdapter(Architecture)


def write_architecture(run: RunFolder, architecture: Architecture) -> None:
    run.write(ARCHITECTURE, _ADAPTER.dump_python(architecture, mode="json"))


def read_architecture(run: RunFolder) -> Architecture | None:
    """None until the run has a model, and for runs of formats 1 and 2."""
    fields = run.read(ARCHITECTURE)
    return None if fields is None else _ADAPTER.validate_python(fields)
