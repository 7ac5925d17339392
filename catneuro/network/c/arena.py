"""Placing a model's buffers in one block of memory, so that they reuse it."""

from collections.abc import Iterable
from dataclasses import dataclass

from catneuro.network.c.routine import in_whole_words


@dataclass(eq=False)
class Buffer:
    """Memory for one value.

    Attributes:
        size: Its bytes.
        pointer: Its name in C, such as "input", if it is not in the arena.
        first: The first step that uses it.
        last: The last step that uses it.
        offset: Its place in the arena, in bytes.
        shares: The buffer over which it is written, if any.
    """

    size: int
    pointer: str | None = None
    first: int | None = None
    last: int = 0
    offset: int = 0
    shares: "Buffer | None" = None

    @property
    def owner(self) -> "Buffer":
        return self.shares.owner if self.shares else self

    def use(self, step: int) -> None:
        if self.first is None:
            self.first = step
        self.last = step

    def overlaps(self, other: "Buffer") -> bool:
        return (self.first or 0) <= other.last and (other.first or 0) <= self.last


def _place_in_order(buffers: Iterable[Buffer]) -> int:
    """Each goes into the lowest gap among those that live at the same time."""
    placed: list[Buffer] = []
    total = 0
    for buffer in buffers:
        buffer.offset = 0
        for other in sorted(filter(buffer.overlaps, placed), key=lambda b: b.offset):
            if buffer.offset + buffer.size <= other.offset:
                break
            buffer.offset = max(buffer.offset, other.offset + other.size)
            buffer.offset = in_whole_words(buffer.offset)
        placed.append(buffer)
        total = max(total, buffer.offset + buffer.size)
    return in_whole_words(total)


def place(buffers: Iterable[Buffer]) -> int:
    """Give each buffer its offset, and return the arena's size in bytes.

    Neither order is always the better, so both are tried.
    """
    own = [each for each in buffers if not each.pointer and not each.shares]
    largest_first = sorted(own, key=lambda each: -each.size)
    return _place_in_order(min(largest_first, own, key=_place_in_order))
