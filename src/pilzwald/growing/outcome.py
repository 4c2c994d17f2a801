"""What a method hands back, and how it tells of its progress."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.growing.calibration import prior_intercepts
from pilzwald.model.forest import Quality, Spread, scored_classes
from pilzwald.model.tree import Tree
from pilzwald.scoring.metrics import quality
from pilzwald.scoring.scorer import Adder, probabilities

Progress = Callable[[int], None]  # Called with the trees grown so far.


class Counted(NamedTuple):
    """For each cell or spore of one tree, over all rows of a large table."""

    t: Array
    u: Array
    expected: Array  # The targets that the model's probabilities promise.


class Grown(NamedTuple):
    trees: tuple[Tree, ...]
    intercepts: tuple[int, ...]
    scale: float
    quality: Quality | None
    spreads: tuple[Spread, ...] = ()
    cap: str | None = None  # The limit that ended training, if the holdout did not.

    def probabilities(self, codes: Array) -> Array:
        """[row, class]"""
        return probabilities(self.points(codes) * self.scale)

    def points(self, codes: Array) -> Array:
        """[score, row], with the intercepts."""
        scored = scored_classes(max(2, len(self.intercepts)))
        return Adder(self.trees, scored, range(len(codes))).totals(codes) + np.array(self.intercepts)[:, None]

    def with_spreads(self, codes: Array) -> "Grown":
        return self._replace(spreads=spreads_of(self.points(codes[:, spread_rows(codes.shape[1])].copy())))


def measured(chances: Sequence[Array], parts: Sequence[TrainingSet], prior: Array) -> Quality | None:
    """Of the probabilities `chances[part][row, class]`, for some parts of one table."""
    if not parts:
        return None
    labels, weights = (np.concatenate(own) for own in zip(*((p.labels, p.row_weights) for p in parts), strict=True))
    known = [part.entities for part in parts if part.entities is not None]
    entities = np.concatenate(known) if known else np.arange(len(labels))
    return quality(np.concatenate(chances), labels, weights, entities, prior)


def spread_rows(n_rows: int) -> slice:
    """Rows from all over the table, enough to show how points are spread."""
    return slice(None, None, -(-n_rows // 10_000))


def spreads_of(points: Array) -> tuple[Spread, ...]:
    """For `points[score, row]`: counts between deciles."""
    spreads = []
    for own in np.sort(points, axis=1):
        edges = np.unique(own[np.arange(1, 10) * len(own) // 10])
        counts = np.diff(own.searchsorted(edges, "right"), prepend=0, append=len(own))
        spreads.append(Spread(tuple(edges.tolist()), tuple(counts.tolist())))
    return tuple(spreads)


def whole_intercepts(intercepts: Array, scale: float) -> tuple[int, ...]:
    return tuple(np.round(intercepts / scale).astype(int).tolist())


def prior_only(prior: Array, quality: Quality | None = None) -> Grown:
    """The model of a table with nothing to learn from."""
    return Grown((), whole_intercepts(prior_intercepts(prior), 1e-6), 1e-6, quality)
