"""Choosing the loss of a numeric target."""

import numpy as np

from pilzwald.arrays import Array
from pilzwald.errors import PilzwaldError, closest
from pilzwald.objectives import OBJECTIVES, NumberLoss
from pilzwald.settings import Settings

LOSSES = {objective.name(): objective for objective in OBJECTIVES}


def asked_loss(settings: Settings, exposure: str | None, has_positive: bool, is_number: bool) -> NumberLoss | None:
    """The loss that is named, or that other settings imply. None for classes, or while the values must tell."""
    own = {name: value for name in ("quantile", "power") if (value := getattr(settings, name)) is not None}
    hints = {"quantile": "quantile" in own, "tweedie": "power" in own, "poisson": exposure}
    implied = (name for name, hint in (hints | {"squared": settings.interval or is_number}).items() if hint)
    name = (settings.loss or next(implied, "")).lower()
    if not name:
        return None
    if name not in LOSSES:
        raise PilzwaldError(f'There is no loss "{name}". {closest(name, LOSSES)}')
    loss = LOSSES[name]
    fields = {*loss.__struct_fields__} - ({"exposure"} if not getattr(loss, "fits_mean", True) else set())
    for setting, value in (own | {"exposure": exposure, "interval": settings.interval}).items():
        if value is not None and setting not in fields:
            raise PilzwaldError(f"The loss {name} takes no {setting}.")
    if not issubclass(loss, NumberLoss):
        return None
    if settings.method == "classic":
        raise PilzwaldError("The classic method predicts classes, and the target is a number. Use method boosted.")
    if has_positive:
        raise PilzwaldError("Only classes have a positive one, and the target is a number.")
    return loss(exposure=exposure, **own)


def suggested_loss(values: Array) -> str | None:
    """One that suits these values better than squared does."""
    if values.min() < 0 or not np.ptp(values):
        return None
    is_whole, values = (values == values.round()).all(), values / values.max()
    skew = float(np.mean(((values - values.mean()) / values.std()) ** 3))
    if is_whole and values.min() == 0 and skew > 1 and len(np.unique(values)) <= 100:
        return "poisson"
    if np.mean(values == 0) >= 0.1 and skew > 1:
        return "tweedie"
    return "gamma" if values.min() > 0 and skew > 2 else None
