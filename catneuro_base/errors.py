"""The root of all errors that CATNeuro raises for bad input."""


class CATNeuroError(ValueError):
    """Input or settings cannot be used. The message names the cause.

    Each package raises its own subclass. Any other exception, except an `OSError`,
    is a bug.

    Example:
        >>> import catneuro
        >>> try:
        ...     catneuro.load("absent.onnx")
        ... except catneuro.CATNeuroError as error:
        ...     print(error)
        There is no model absent.onnx.
    """
