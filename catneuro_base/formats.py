"""The refusal of a file that a newer CATNeuro wrote."""

from catneuro_base.errors import CATNeuroError


def require_format(
    source: object,
    name: str,
    found: int,
    newest: int,
    error: type[CATNeuroError] = CATNeuroError,
) -> None:
    if found > newest:
        raise error(
            f"{source} has {name} format {found}, and this CATNeuro reads up to"
            f" {newest}. Upgrade CATNeuro."
        )
