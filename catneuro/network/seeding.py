"""Repeatable use of PyTorch's global random generator, which all modules draw from."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_turn = threading.RLock()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the generator for this block, and then leave it as the caller had it.

    Threads take turns, since the generator belongs to the whole process.
    """
    generator = torch.default_generator
    with _turn:
        state = generator.get_state()
        generator.manual_seed(seed)
        try:
            yield
        finally:
            generator.set_state(state)
