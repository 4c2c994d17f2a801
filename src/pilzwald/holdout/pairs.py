"""Pairs of rows that share a value, and how much more alike they are than other pairs."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.data.training_set import TrainingSet

MOST_COMPARED = 48  # Columns.
MOST_PAIRS = 500  # For distances. Labels are compared on all pairs.
SIGNIFICANT = 4  # Standard errors.


class Repeats(NamedTuple):
    """One column's repeated values. Each gives a row `first`, and another of its rows, `second`.

    `neighbour` is a row of the next higher such value. For an amount, that row is as like `first` as `second` is.
    For an id it is any row at all.
    """

    first: Array
    second: Array
    neighbour: Array
    n_values: int
    share: float  # Of the rows, those whose value repeats but is not a common one.


def find_repeats(values: Array, rows: Array) -> Repeats:
    """`values` are those of `rows`, which come in random order. NaN is missing."""
    order = np.flatnonzero(values == values)
    order = order[values[order].argsort()]
    ordered = values[order]
    if not len(order):
        return Repeats(order, order, order, 0, 0.0)
    bounds = np.flatnonzero(np.concatenate(([True], ordered[1:] != ordered[:-1], [True])))
    sizes = np.diff(bounds)
    chosen = (sizes > 1) & (sizes <= max(4 * math.sqrt(len(rows)), 5 * np.median(sizes)))
    # The quick sort leaves equal values in any order, so the first and the last of their rows are taken.
    first, second = (rows[pick.reduceat(order, bounds[:-1])[chosen]] for pick in (np.minimum, np.maximum))
    if 0 < len(first) < MOST_PAIRS and sizes[chosen].min() >= 8:  # Few values give several pairs each.
        rounds = np.arange(0, min(sizes[chosen].min() - 1, 2 * MOST_PAIRS // len(first) + 1), 2)[:, None]
        order = order[np.lexsort((order, ordered))]
        first, second = (rows[order[(bounds[:-1][chosen] + rounds + step).ravel()]] for step in (0, 1))
    return Repeats(first, second, np.roll(second, -1), len(sizes), float(sizes[chosen].sum() / len(rows)))


def label_excess(labels: Array, first: Array, second: Array, other: Array) -> float:
    """The share of the pairs' disagreement that `second` saves, compared with `other`. 0 if that may be chance."""
    own, usual = (np.count_nonzero(labels[first] != labels[rows]) for rows in (second, other))
    return (usual - own) / usual if usual - own > SIGNIFICANT * math.sqrt(usual + own) else 0.0


@dataclass(frozen=True)
class Space:
    """Some features, with each code at its quantile, to measure how far rows are apart."""

    data: TrainingSet
    features: Array

    @classmethod
    def of(cls, data: TrainingSet, names: set[str]) -> "Space":
        """Of many columns, those with the most codes."""
        places = [place for place, feature in enumerate(data.features) if feature.name in names]
        finest = sorted(places, key=lambda place: -min(256, data.features[place].n_codes))[:MOST_COMPARED]
        return cls(data, np.array(sorted(finest), np.int64))

    @cached_property
    def names(self) -> list[str]:
        return [self.data.features[place].name for place in self.features]

    @cached_property
    def shares(self) -> list[Array]:
        counts = (np.array(self.data.features[place].counts, np.float32) for place in self.features)
        return [own / own.sum() for own in counts]

    @cached_property
    def positions(self) -> tuple[Array, Array]:
        """The position of each code, and where each feature's codes start. Any two categories are 1 or more apart."""
        each = [
            np.arange(len(own)) if self.data.features[place].kind.categorical else own.cumsum() - own / 2
            for place, own in zip(self.features, self.shares, strict=True)
        ]
        return np.concatenate([[], *each]).astype(np.float32), np.cumsum([0, *map(len, each)])

    @cached_property
    def usual(self) -> Array:
        """[feature] the distance of two random rows."""
        return self._distances(*np.random.default_rng(0).integers(self.data.n_rows, size=(2, MOST_PAIRS))) + 1e-3

    def distances(self, first: Array, second: Array) -> Array:
        """[feature] the pairs' mean distance, as a share of the usual one."""
        step = -(-len(first) // MOST_PAIRS)
        return self._distances(first[::step].astype(np.int64), second[::step].astype(np.int64)) / self.usual

    def likeness(self, name: str, repeats: Repeats) -> float:
        """The share of their distance in other columns that rows save by having the very same value in this one."""
        own, near = (self.distances(repeats.first, rows) for rows in (repeats.second, repeats.neighbour))
        others = (np.array(self.names) != name) & (near > 0.5)
        return float(1 - own[others].sum() / near[others].sum()) if others.any() else 0.0

    def _distances(self, first: Array, second: Array) -> Array:
        return mean_distances(self.data.codes, self.features, *self.positions, first, second)


@kernel
def mean_distances(
    codes: Array, features: Array, positions: Array, starts: Array, first: Array, second: Array
) -> Array:
    """The root makes much of the difference between equal and merely close."""
    means = np.zeros(len(features))
    for place in range(len(features)):
        column, own = codes[features[place]], positions[starts[place] :]
        for pair in range(len(first)):
            means[place] += math.sqrt(min(1.0, abs(own[column[first[pair]]] - own[column[second[pair]]]))) / len(first)
    return means
