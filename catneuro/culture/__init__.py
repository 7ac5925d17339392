"""Topologies, distribution games and social measures, for any Cultural Algorithm."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "distributor": ["DISTRIBUTIONS", "Distributor", "check_distribution"],
        "errors": ["CultureError"],
        "plugins": ["load_plugin"],
        "society": ["Rules"],
        "topology": ["TOPOLOGIES", "neighbours"],
        "user_game": ["Game", "Player"],
    },
)
