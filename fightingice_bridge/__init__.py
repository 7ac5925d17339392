"""Plays FightingICE with a network, in a simulator or in the real game. Imports neither torch nor mlflow."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "client.pyftg_agent": ["PyftgAgent"],
        "controller": ["Controller"],
    },
)
