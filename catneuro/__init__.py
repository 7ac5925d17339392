"""CATNeuro finds small neural networks with a Cultural Algorithm."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "errors": ["CATNeuroError"],
        "catgame.optimizer": ["Optimizer", "optimize"],
        "data.drift": ["DriftWarning"],
        "estimators": ["CATNeuroClassifier", "CATNeuroRegressor"],
        "export.models": ["load"],
        "network_search": ["NetworkSearch"],
        "sampler": ["CulturalSampler"],
    },
)
