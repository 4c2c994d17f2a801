"""Correlation tables from bitsets, and the search for the best combination.

`bits[side, word, slot]` is as `binning.py` makes it: feature `f` has the `width` slots from
`f * width`. Combinations that differ only in their last feature share a prefix, whose cells are
found once and then met with all those last features together.
"""

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel, popcount
from pilzwald.learners.classic.binning import rising_order

SHORTLIST = 8  # Combinations of each size that go on to the later repetitions.
CHARGE = 1.0  # Twice what chance alone adds to the score for each cell.


@kernel
def find_rows(bits: Array, width: int, prefix: Array, cell: int, rows: Array) -> bool:
    """Fill `rows[side, word]` with the bitset of one cell of the prefix. Returns whether it has any row."""
    for side in range(2):
        for word in range(bits.shape[1]):
            rows[side, word] = ~np.uint64(0)
    rest, found = np.uint32(cell), ~np.uint64(0)
    for axis in range(len(prefix) - 1, -1, -1):
        slot, found = np.uint64(prefix[axis] * width + rest % np.uint32(width)), np.uint64(0)
        rest = np.uint32(rest // np.uint32(width))
        for side in range(2):
            for word in range(bits.shape[1]):
                rows[side, word] &= bits[side, word, slot]
                found |= rows[side, word]
    return bool(found)


@kernel
def count_slots(bits: Array, rows: Array, first: int, counts: Array) -> None:
    """Fill `counts[side, i]` with the number of `rows` that are in slot `first + i`."""
    for side in range(2):
        for i in range(counts.shape[1]):
            counts[side, i] = 0
        for word in range(bits.shape[1]):
            own = rows[side, word]
            for i in range(counts.shape[1] if own else 0):
                counts[side, i] += popcount(own & bits[side, word, np.uint64(first) + np.uint64(i)])


@kernel
def correlation_table(bits: Array, width: int, combination: Array) -> Array:
    """[side, cell], with `width` bins for each feature."""
    table = np.zeros((2, width ** len(combination)), np.int64)
    counts, rows = np.empty((2, width), np.int64), np.empty((2, bits.shape[1]), np.uint64)
    for cell in range(table.shape[1] // width):
        find_rows(bits, width, combination[:-1], cell, rows)
        count_slots(bits, rows, combination[-1] * width, counts)
        for side in range(2):
            for i in range(width):
                table[side, cell * width + i] = counts[side, i]
    return table


@kernel
def score_tables(bits: Array, width: int, prefix: Array, first: int, stop: int, all_n: int, all_m: int) -> Array:
    """The score of the prefix with each feature from `first` to `stop`.

    It is the chi-square of the balanced table, less a charge for each observed cell, so a feature
    that adds only cells lowers it.
    """
    counts, rows = np.empty((2, (stop - first) * width), np.int64), np.empty((2, bits.shape[1]), np.uint64)
    gains = np.zeros(counts.shape[1])
    per_n, per_m = 1 / all_n, 1 / all_m
    charge = CHARGE * (per_n + per_m)
    for cell in range(width ** len(prefix)):
        if find_rows(bits, width, prefix, cell, rows):
            count_slots(bits, rows, first * width, counts)
            for i in range(len(gains)):
                a, b = counts[0, i] * per_n, counts[1, i] * per_m
                gains[i] += (a - b) * (a - b) / (a + b) - charge if a + b > 0 else 0.0
    scores = np.full(stop - first, charge)
    for feature in range(len(scores)):
        for i in range(width):
            scores[feature] += gains[feature * width + i]
    return scores


@kernel
def next_prefix(prefix: Array, n_features: int) -> bool:
    """Step falling places, all above 0, so that all sets of the first k features come before any with the next."""
    for axis in range(len(prefix) - 1, -1, -1):
        if prefix[axis] + 1 < (prefix[axis - 1] if axis else n_features):
            prefix[axis] += 1
            for later in range(axis + 1, len(prefix)):
                prefix[later] = len(prefix) - later
            return True
    return False


@kernel
def first_lowest(values: Array) -> int:
    """Loading a kernel that calls NumPy's own `argmin` makes numba import SciPy."""
    place = 0
    for i in range(len(values)):
        place = i if values[i] < values[place] else place
    return place


@kernel
def search(bits: Array, width: int, n_dims: int, calcs_per_dim: int, all_n: int, all_m: int) -> Array:
    """The best few combinations of each size, smaller ones first, as rows padded with -1."""
    n_features = bits.shape[2] // width
    alone = score_tables(bits, width, np.empty(0, np.int64), 0, n_features, all_n, all_m)
    ranking = rising_order(-alone)
    ranked = np.empty_like(bits)
    for side in range(2):
        for word in range(bits.shape[1]):
            for place in range(n_features):
                for i in range(width):
                    ranked[side, word, place * width + i] = bits[side, word, ranking[place] * width + i]
    found = np.full((n_dims * SHORTLIST, n_dims), -1, np.int64)
    for place in range(min(SHORTLIST, n_features)):
        found[place, 0] = ranking[place]
    for size in range(2, min(n_dims, n_features) + 1):
        best, own = np.full(SHORTLIST, -np.inf), found[(size - 1) * SHORTLIST :]
        prefix = size - 1 - np.arange(size - 1)
        budget = calcs_per_dim
        while budget > 0:
            scores = score_tables(ranked, width, prefix, 0, min(prefix[-1], budget), all_n, all_m)
            budget -= len(scores)
            worst = first_lowest(best)
            for last in range(len(scores)):
                if scores[last] > best[worst]:
                    best[worst], own[worst, 0] = scores[last], ranking[last]
                    for axis in range(1, size):
                        own[worst, axis] = ranking[prefix[size - 1 - axis]]
                    worst = first_lowest(best)
            if not next_prefix(prefix, n_features):
                break
    return found


@kernel
def score_shortlist(bits: Array, width: int, shortlist: Array, all_n: int, all_m: int) -> Array:
    """The score of each combination in `shortlist`, whose rows are padded with -1."""
    scores = np.full(len(shortlist), -np.inf)
    for index in range(len(shortlist)):
        row = shortlist[index]  # Iterating would give rows of no known layout, and compile the callees again.
        last = len(row) - 1
        while last >= 0 and row[last] < 0:
            last -= 1
        if last >= 0:
            scores[index] = score_tables(bits, width, row[:last], row[last], row[last] + 1, all_n, all_m)[0]
    return scores


def median_winner(scores: Array) -> tuple[int, int]:
    """From `scores[repetition, combination]`: the first combination with the best median, and its median repetition."""
    repetitions = scores.argsort(axis=0, kind="stable")[(len(scores) - 1) // 2]
    medians = scores[repetitions, np.arange(len(repetitions))]
    winner = int((medians >= medians.max() - 1e-12).argmax())  # Equal tables may be summed in another order.
    return winner, int(repetitions[winner])
