"""Finding a column that alone all but gives the label away."""

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.data.training_set import TrainingSet

ROWS_A_CLASS = 2000
FEWEST_ROWS = 10  # In a class that is to count.
LEAK = 0.9  # Of the way from guessing to no mistake.


def find_leaks(data: TrainingSet) -> dict[str, float]:
    """Each likely leak, with the share of labels that it gives. All classes weigh the same, so a rare one counts."""
    sizes = np.bincount(data.labels)
    by_class = np.split(np.argsort(data.labels, kind="stable"), np.cumsum(sizes)[:-1])
    picked = [rows[:: -(-len(rows) // ROWS_A_CLASS)] for rows in by_class if len(rows) >= FEWEST_ROWS]
    if len(picked) < 2:
        return {}
    rows, bounds, guessing = np.concatenate(picked), np.cumsum([0, *map(len, picked)]), 1 / len(picked)
    leaks = {}
    for feature, codes in zip(data.features, data.codes, strict=True):
        share = share_given(codes, rows, bounds, feature.n_codes, not feature.kind.categorical)
        if share - guessing >= LEAK * (1 - guessing):
            leaks[feature.name] = round(share, 4)
    return leaks


@kernel
def share_given(codes: Array, rows: Array, bounds: Array, n_codes: int, ordered: bool) -> float:
    """Half of the rows give each code its class, the other half is judged by that, and then they swap.

    Class `k` has `rows[bounds[k] : bounds[k + 1]]`.
    """
    n_classes, right = len(bounds) - 1, 0.0
    for half in range(2):
        votes, most, winner = np.zeros(n_codes), np.zeros(n_codes), np.zeros(n_codes, np.int64)
        for label in range(n_classes):
            own = rows[bounds[label] : bounds[label + 1]]
            for i in range(half, len(own), 2):
                votes[codes[own[i]]] += 1 / len(own)
            for i in range(half, len(own), 2):
                code = codes[own[i]]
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
            own = rows[bounds[label] : bounds[label + 1]]
            for i in range(1 - half, len(own), 2):
                right += (winner[codes[own[i]]] == label + 1) / len(own)
    return right / n_classes
