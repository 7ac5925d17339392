"""What the readers of stored files share: refusing newer formats and damaged ones."""

from catneuro_base.errors import CATNeuroError

# What parsing and taking apart a JSON document raises if it is not as it was written.
DAMAGED_JSON = (
    AttributeError,
    LookupError,
    OverflowError,
    RecursionError,
    TypeError,
    ValueError,
)


def require_format(
    source: object,
    name: str,
    found: int,
    newest: int,
    error: type[CATNeuroError] = CATNeuroError,
) -> None:
    """Raise `error` if the version `found` in `source` is above the `newest` known."""
    if found > newest:
        raise error(
            f"{source} has {name} format {found}, and this CATNeuro reads up to"
            f" {newest}. Upgrade CATNeuro."
        )
