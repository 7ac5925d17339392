"""Names and lists as the pages' sentences show them."""

from collections.abc import Sequence

_LONGEST_NAME = 60
_ISOLATE = "\N{FIRST STRONG ISOLATE}"
_END_ISOLATE = "\N{POP DIRECTIONAL ISOLATE}"


def printable(text: object) -> str:
    """A user's text, with escapes for the characters that would not show."""
    return "".join(
        letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(text)
    )


def shortened(text: object) -> str:
    """A user's text made printable, with its middle cut out if it is long."""
    whole = str(text)
    if len(whole) > _LONGEST_NAME:
        half = _LONGEST_NAME // 2
        whole = f"{whole[:half]}\N{HORIZONTAL ELLIPSIS}{whole[1 - half :]}"
    return printable(whole)


def quoted(text: object) -> str:
    """A name for a sentence, whose order a right-to-left name must not change."""
    return f"“{_ISOLATE}{shortened(text)}{_END_ISOLATE}”"


def for_terminal(sentence: str) -> str:
    """Without the marks that `quoted` adds, which a terminal would show."""
    return sentence.replace(_ISOLATE, "").replace(_END_ISOLATE, "")


def listed(parts: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    if len(parts) < 2:
        return "".join(parts)
    return f"{', '.join(parts[:-1])} and {parts[-1]}"
