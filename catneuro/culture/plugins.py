"""A user's own games and knowledge sources, named as `module:object`."""

from typing import Any

from catneuro.culture.errors import CultureError
from catneuro_base.plugins import import_object


def load_plugin(name: str, *methods: str) -> Any:
    """The object called `name`, which must have `methods`.

    A class is instantiated, with no arguments.
    """
    plugin = import_object(name, CultureError)
    if isinstance(plugin, type):
        try:
            plugin = plugin()
        except (TypeError, ValueError) as error:
            raise CultureError(
                f"Cannot load {name!r} as module:object: {error}"
            ) from error
    missing = [each for each in methods if not callable(getattr(plugin, each, None))]
    if missing:
        raise CultureError(
            f"{name} must have {', '.join(methods)}, but lacks {', '.join(missing)}."
        )
    return plugin
