"""The real game: wire messages, connection, launcher and pyftg adapter."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "conversation": ["RoundResult"],
        "installation": ["Installation"],
        "launcher": ["launch"],
        "matches": ["Match", "play_connected", "play_launched"],
        "pyftg_agent": ["PyftgAgent"],
    },
)
