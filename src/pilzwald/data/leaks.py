"""Finding a column that alone all but gives the label away."""

from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.data.training_set import TrainingSet
from pilzwald.model.features import OTHER

ROWS_A_CLASS = 2000
FEWEST_ROWS = 10  # In a class that is to count.
LEAK, STRONG = 0.9, 0.6  # Of the way from guessing to no mistake.
LEAK_VARIANCE, STRONG_VARIANCE = 0.985, 0.95  # Likewise, for the ranks of a numeric target.
ONE_CLASS = 0.99  # Of many classes, one is given away if so many of its rows are found, and hardly any others.


class Alone(NamedTuple):
    """What one column tells by itself."""

    share: float  # Of the labels. All classes weigh the same, so a rare one counts.
    is_leak: bool  # Else it is one only if it also outweighs all other columns in the model.


def strong_columns(data: TrainingSet) -> dict[str, Alone]:
    return _giving_classes(data) if data.values is None else _giving_values(data, data.values)


def _giving_values(data: TrainingSet, values: Array) -> dict[str, Alone]:
    """Half of the rows give each code its mean rank, which is to explain the ranks of the other half."""
    step = -(-data.n_rows // (2 * ROWS_A_CLASS))
    _, levels, counts = np.unique(values[::step], return_inverse=True, return_counts=True)
    ranks, found = (counts.cumsum() - counts / 2)[levels], {}
    if len(ranks) - counts.max() < 2 * FEWEST_ROWS or not (variance := ranks[1::2].var()):
        return {}
    for feature, codes in zip(data.features, data.codes[:, ::step], strict=True):
        sums, sizes = (np.bincount(codes[::2], own, feature.n_codes) for own in (ranks[::2], None))
        seen = np.flatnonzero(sizes)
        means = np.interp(np.arange(feature.n_codes), seen, sums[seen] / sizes[seen])
        if (share := 1 - np.square(ranks[1::2] - means[codes[1::2]]).mean() / variance) >= STRONG_VARIANCE:
            found[feature.name] = Alone(round(float(share), 4), bool(share >= LEAK_VARIANCE))
    return found


def _giving_classes(data: TrainingSet) -> dict[str, Alone]:
    sizes = np.bincount(data.labels)
    by_class = np.split(np.argsort(data.labels, kind="stable"), np.cumsum(sizes)[:-1])
    picked = [rows[:: -(-len(rows) // ROWS_A_CLASS)] for rows in by_class if len(rows) >= FEWEST_ROWS]
    if len(picked) < 2:
        return {}
    rows, bounds, guessing = np.concatenate(picked), np.cumsum([0, *map(len, picked)]), 1 / len(picked)
    found = {}
    for feature, codes in zip(data.features, data.codes, strict=True):
        own = codes.take(rows)
        if feature.kind.categorical:  # Values that come once, such as references, tell as one.
            own[np.bincount(own).take(own) == 1] = OTHER
        right, wrong = share_given(own, bounds, feature.n_codes, not feature.kind.categorical)
        gain = (right.mean() - guessing) / (1 - guessing)
        is_given = (right - wrong >= ONE_CLASS) & (np.diff(bounds) >= 10 * FEWEST_ROWS)
        if gain >= STRONG or is_given.any():
            found[feature.name] = Alone(round(float(right.mean()), 4), bool(gain >= LEAK or is_given.any()))
    return found


@kernel
def share_given(codes: Array, bounds: Array, n_codes: int, ordered: bool) -> tuple[Array, Array]:
    """Half of the rows give each code its class, the other half is judged by that, and then they swap.

    Class `k` has `codes[bounds[k] : bounds[k + 1]]`. Returns for each class the share of its rows that are given to it,
    and the sum of the shares of the other classes that are.
    """
    n_classes = len(bounds) - 1
    right, wrong = np.zeros(n_classes), np.zeros(n_classes + 1)
    for half in range(2):
        votes, most, winner = np.zeros(n_codes), np.zeros(n_codes), np.zeros(n_codes, np.int64)
        for label in range(n_classes):
            own = codes[bounds[label] : bounds[label + 1]]
            for i in range(half, len(own), 2):
                votes[own[i]] += 1 / len(own)
            for i in range(half, len(own), 2):
                code = own[i]
                if votes[code] > most[code]:
                    most[code], winner[code] = votes[code], label + 1
                votes[code] = 0
        if ordered:  # Ranges without rows go with the thinner neighbour, whose class is the more scattered.
            below = 0
            for code in range(1, n_codes):
                if winner[code]:
                    winner[below + 1 : code] = winner[below if below and most[below] <= most[code] else code]
                    below = code
            winner[below + 1 :] = winner[below]
        for label in range(n_classes):
            own = codes[bounds[label] : bounds[label + 1]]
            for i in range(1 - half, len(own), 2):
                if winner[own[i]] == label + 1:
                    right[label] += 1 / len(own)
                else:
                    wrong[winner[own[i]]] += 1 / len(own)
    return right, wrong[1:]
