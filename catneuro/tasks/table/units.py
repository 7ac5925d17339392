"""The units of a search's losses."""

from catneuro.data.targets import Target


def loss_scale(metric: str, target: Target) -> float | None:
    """The factor that puts the losses of a search's trials into the target's units.

    It is None for several targets, whose errors are each in their own deviations.
    """
    if metric not in ("rmse", "mae"):
        return 1.0
    return target.scales[0] if len(target.scales) == 1 else None
