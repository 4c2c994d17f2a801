"""What a method hands back, and how it tells of its progress."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.growing.calibration import prior_intercepts
from pilzwald.model.forest import Quality
from pilzwald.model.tree import Tree

# Called with the trees grown so far, and their final number if that is known.
Progress = Callable[[int, int | None], None]


class Grown(NamedTuple):
    trees: tuple[Tree, ...]
    intercepts: tuple[int, ...]
    scale: float
    quality: Quality | None


def whole_intercepts(intercepts: Array, scale: float) -> tuple[int, ...]:
    return tuple(np.round(intercepts / scale).astype(int).tolist())


def prior_only(prior: Array, quality: Quality | None = None) -> Grown:
    """The model of a table with nothing to learn from."""
    return Grown((), whole_intercepts(prior_intercepts(prior), 1e-6), 1e-6, quality)
