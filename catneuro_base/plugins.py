"""Imports a user's own object, named as `module:object`."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from catneuro_base.errors import CATNeuroError


def import_object(name: str, error_type: type[CATNeuroError]) -> Any:
    """Return the object called `name`, or raise `error_type` with the cause.

    The working folder is searched after the installed packages, since a console script
    leaves it off the path.
    """
    here = str(Path.cwd())
    if here not in sys.path:
        sys.path.append(here)
    try:
        return pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:  # importing runs the user's code
        module = sys.modules.get(name.partition(":")[0])
        file = getattr(module, "__file__", None)
        hint = "The module must be installed or in the working folder, without .py."
        if file:
            hint = f"The module that was found is {file}."
        raise error_type(
            f"Cannot load {name!r} as module:object: {type(error).__name__}: {error}."
            f" {hint}"
        ) from error
