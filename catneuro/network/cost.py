"""What an operation or a network costs."""

from typing import NamedTuple


class Cost(NamedTuple):
    """The costs of predicting one row.

    Attributes:
        weights: The learned numbers, with batch normalisation folded in.
        bytes: The size of the stored numbers, without any code.
        macs: The multiply-adds.
        scratch: The bytes of working memory for values.

    Example:
        >>> from catneuro import NetworkSearch
        >>> NetworkSearch((3,), 1, max_weights=400).ask().cost.weights <= 400
        True
    """

    weights: int
    bytes: int
    macs: int
    scratch: int
