"""Noticing a user's own `policy` module, which would hide CATNeuro's package."""

import importlib.util
from pathlib import Path

from catneuro.runs.errors import RunError

_OURS = Path(__file__).parents[2] / "policy" / "__init__.py"


def require_policy_package() -> None:
    """Raise `RunError` if `import policy` would find something else.

    Call it before that import, which would run the user's file.
    """
    found = importlib.util.find_spec("policy")
    if found and found.origin and Path(found.origin).resolve() != _OURS.resolve():
        raise RunError(
            f"{found.origin} hides CATNeuro's own package `policy`, which this command"
            " needs. Rename that file, or run the command from another folder."
        )
