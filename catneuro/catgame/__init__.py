"""CATGame: the Cultural Algorithm on numeric problems, and the Cones World study."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "adaptive": ["Adaptive"],
        "cones": ["landscapes"],
        "errors": ["CATGameError"],
        "optimizer": ["Optimizer", "optimize"],
        "population": ["Published"],
        "user_source": ["Source"],
    },
)
