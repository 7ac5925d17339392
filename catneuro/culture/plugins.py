"""A user's own games and knowledge sources, named as `module:object`."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from catneuro.culture.errors import CultureError


def load_plugin(name: str, *methods: str) -> Any:
    """The object called `name`, which must have `methods`.

    A class is instantiated, with no arguments.

    The working folder is searched after the installed packages, since a console script
    leaves it off the path.
    """
    here = str(Path.cwd())
    if here not in sys.path:
        sys.path.append(here)
    try:
        found = pkgutil.resolve_name(name)
        plugin = found() if isinstance(found, type) else found
    except (ImportError, AttributeError, SyntaxError, TypeError, ValueError) as error:
        raise CultureError(f"Cannot load {name!r} as module:object: {error}") from error
    missing = [each for each in methods if not callable(getattr(plugin, each, None))]
    if missing:
        raise CultureError(
            f"{name} must have {', '.join(methods)}, but lacks {', '.join(missing)}."
        )
    return plugin
