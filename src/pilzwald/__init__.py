"""A learner for tables whose trees cut on combinations of columns, and whose model is plain SQL."""

import importlib
from typing import TYPE_CHECKING, Any

from pilzwald.errors import PilzwaldError, PilzwaldWarning
from pilzwald.version import VERSION

if TYPE_CHECKING:
    from pilzwald.api.model import Model, load
    from pilzwald.api.train import train
    from pilzwald.estimator import PilzClassifier, PilzRegressor
    from pilzwald.model.conditions import Cond
    from pilzwald.pilz import Pilz, Spore

__version__ = VERSION
__all__ = [
    "Cond",
    "Model",
    "Pilz",
    "PilzClassifier",
    "PilzRegressor",
    "PilzwaldError",
    "PilzwaldWarning",
    "Spore",
    "load",
    "train",
]

# Imported on first use, so that the command starts quickly and only the estimator needs scikit-learn.
_HOMES = {
    "train": "api.train",
    "PilzClassifier": "estimator",
    "PilzRegressor": "estimator",
    "Cond": "model.conditions",
    "Pilz": "pilz",
    "Spore": "pilz",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'pilzwald' has no attribute {name!r}")
    return getattr(importlib.import_module(f"pilzwald.{_HOMES.get(name, 'api.model')}"), name)


def __dir__() -> list[str]:
    return __all__
