"""Binning every feature anew at a node, and turning the count sample into bitsets.

A bitset has one bit for each row of the count sample: is that row in this bin? The rows of a cell
are then an AND of bitsets, and their number a popcount.
"""

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.learners.layout import Layout
from pilzwald.model.features import FIRST_CATEGORY, MISSING


@kernel
def rising_order(keys: Array) -> Array:
    """A stable argsort, by merging. NumPy's own takes numba seconds to compile."""
    order, spare = np.arange(len(keys)), np.arange(len(keys))
    width = 1
    while width < len(keys):
        for start in range(0, len(keys), 2 * width):
            middle, stop = min(start + width, len(keys)), min(start + 2 * width, len(keys))
            left, right = start, middle
            for place in range(start, stop):
                if right == stop or (left < middle and keys[order[left]] <= keys[order[right]]):
                    spare[place] = order[left]
                    left += 1
                else:
                    spare[place] = order[right]
                    right += 1
        order, spare = spare, order
        width *= 2
    return order


@kernel
def group_neighbours(mass: Array, n_cat: int) -> Array:
    """The bin of each item, for at most `n_cat` runs of about equal mass. Two items give two bins."""
    bins = np.zeros(len(mass), np.uint8)
    left = 0.0
    for i in range(len(mass)):
        left += mass[i]
    current, filled = 0, 0.0
    for i in range(len(mass)):
        open_bins = n_cat - current
        is_full = filled + mass[i] / 2 > left / open_bins or len(mass) - i < open_bins
        if i and open_bins > 1 and is_full:
            current, left, filled = current + 1, left - filled, 0.0
        bins[i] = current
        filled += mass[i]
    return bins


@kernel
def bin_feature(codes: Array, targets: Array, others: Array, categorical: bool, n_cat: int, of_code: Array) -> int:
    """Fill `of_code` from the sampled rows of both sides. Returns the number of bins; the missing one is last."""
    first = FIRST_CATEGORY if categorical else 1
    shares = np.zeros((len(of_code), 2))
    for row in targets:
        shares[codes[row], 0] += 1 / len(targets)
    for row in others:
        shares[codes[row], 1] += 1 / len(others)
    seen, mass, rate = np.empty(len(of_code), np.int64), np.empty(len(of_code)), np.empty(len(of_code))
    n_seen = 0
    for code in range(first, len(of_code)):
        both = shares[code, 0] + shares[code, 1]
        # Two values are two bins, even if the sample lacks one of them.
        if both > 0 or len(of_code) - first == 2:
            seen[n_seen], mass[n_seen] = code, both
            # Half an average row keeps a category that was drawn once from either end of the order.
            rate[n_seen] = (shares[code, 0] - shares[code, 1]) / (both + 1 / (len(targets) + len(others)))
            n_seen += 1
    if categorical:
        order = rising_order(rate[:n_seen])
        for i in range(n_seen):
            mass[i] = shares[seen[order[i]], 0] + shares[seen[order[i]], 1]
        bins = group_neighbours(mass[:n_seen], n_cat)
        # Values that the sample lacks join the category that is most like the average row.
        average = 0
        for i in range(n_seen):
            average = i if abs(rate[order[i]]) < abs(rate[order[average]]) else average
        of_code[:] = bins[average] if n_seen else 0
        for i in range(n_seen):
            of_code[seen[order[i]]] = bins[i]
    else:
        bins = group_neighbours(mass[:n_seen], n_cat)
        of_code[:] = 0
        for i in range(1, n_seen):
            if bins[i] != bins[i - 1]:
                of_code[(seen[i - 1] + seen[i]) // 2 + 1 :] = bins[i]
    of_code[MISSING] = bins[-1] + 1 if n_seen else 1
    return int(of_code[MISSING]) + 1


@kernel
def set_bits(codes: Array, rows: Array, of_code: Array, bits: Array, first_slot: int) -> None:
    """Mark each row in `bits[word, first_slot + its bin]`."""
    for i in range(len(rows)):
        bits[np.uint64(i >> 6), np.uint64(first_slot + of_code[codes[rows[i]]])] |= np.uint64(1) << np.uint64(i & 63)


@kernel
def bin_features(
    codes: Array, layout: Layout, features: Array, targets: Array, others: Array, n_cat: int
) -> tuple[Array, Array]:
    """Bins for `features` from the first half of each side's sample, and bitsets from the second half.

    Bins made from the labels flatter themselves, which is why other rows are counted.
    Returns the bin of every code, and `bits[side, word, place in features * (n_cat + 1) + bin]`.
    """
    of_code = np.zeros(layout.starts[-1], np.uint8)
    words = (max(len(targets), len(others)) + 127) // 128
    bits = np.zeros((2, words, len(features) * (n_cat + 1)), np.uint64)
    n, m = len(targets) // 2, len(others) // 2
    for place, feature in enumerate(features):
        own = of_code[layout.starts[feature] : layout.starts[feature + 1]]
        bin_feature(codes[feature], targets[:n], others[:m], layout.categorical[feature], n_cat, own)
        set_bits(codes[feature], targets[n:], own, bits[0], place * (n_cat + 1))
        set_bits(codes[feature], others[m:], own, bits[1], place * (n_cat + 1))
    return of_code, bits
