"""Which rows a cut-off flags. It is decided on whole points, so that Python and SQL agree."""

import numpy as np

from pilzwald.arrays import Array
from pilzwald.model.forest import Forest


def leads(forest: Forest, points: Array, target: int) -> Array:
    """[score, row] to the points by which class number `target` leads the best other class."""
    if len(points) == 1:
        return points[0].astype(np.int64) * (1 if target == forest.positive else -1)
    return points[target].astype(np.int64) - np.delete(points, target, axis=0).max(axis=0)


def flags(forest: Forest, points: Array) -> Array:
    """[score, row], with the intercepts, to one boolean for each row. Without a cut-off, no row is flagged."""
    cutoff = forest.cutoff
    return leads(forest, points, cutoff.target) >= cutoff.lead if cutoff else np.zeros(points.shape[1], bool)
