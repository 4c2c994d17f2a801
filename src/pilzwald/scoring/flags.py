"""Which rows a cut-off flags. It is decided on whole points, so that Python and SQL agree."""

import numpy as np

from pilzwald.arrays import Array
from pilzwald.model.forest import Cutoff


def leads(points: Array, target: int) -> Array:
    """[score, row] to the points by which class number `target` leads the best other class."""
    if len(points) == 1:
        return points[0].astype(np.int64) * (1 if target else -1)
    return points[target].astype(np.int64) - np.delete(points, target, axis=0).max(axis=0)


def flags(points: Array, cutoff: Cutoff) -> Array:
    """[score, row], with the intercepts, to one boolean for each row."""
    return leads(points, cutoff.target) >= cutoff.lead
