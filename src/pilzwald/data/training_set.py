"""A table made ready for training: every usable column encoded once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.model.schema import Feature


class Whole(NamedTuple):
    """The table that a sample stands for."""

    class_weights: Array
    n_rows: int


@dataclass(frozen=True)
class TrainingSet:
    features: tuple[Feature, ...]
    codes: Array  # uint16 [feature, row]
    labels: Array  # int16 [row], class numbers
    weights: Array | None  # float64 [row], all above 0
    n_classes: int
    whole: Whole | None = None  # If this is a sample, whose weights undo the chances of its draw.

    @property
    def n_rows(self) -> int:
        return len(self.labels)

    @cached_property
    def prior(self) -> Array:
        """Each class's share of the weight."""
        totals = self.whole.class_weights if self.whole else np.bincount(self.labels, self.weights, self.n_classes)
        return np.asarray(totals / totals.sum())

    @cached_property
    def mean_weight(self) -> float:
        """Of a row of the table. In a sample, one row stands for many such."""
        if self.whole:
            return float(self.whole.class_weights.sum() / self.whole.n_rows)
        return float(self.weights.mean()) if self.weights is not None and self.n_rows else 1.0

    @property
    def row_weights(self) -> Array:
        return np.ones(self.n_rows) if self.weights is None else self.weights

    def joined(self, other: "TrainingSet") -> "TrainingSet":
        codes, labels = np.hstack([self.codes, other.codes]), np.append(self.labels, other.labels)
        return replace(self, codes=codes, labels=labels, weights=np.append(self.row_weights, other.row_weights))

    def take(self, rows: Array) -> "TrainingSet":
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, codes=self.codes.take(rows, axis=1), labels=self.labels[rows], weights=weights)
