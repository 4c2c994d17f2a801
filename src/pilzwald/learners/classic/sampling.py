"""Drawing rows. Every draw follows from a seed alone, whichever thread makes it."""

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel


@kernel
def uniform(seed: int, index: int) -> float:
    """Number `index` of the random stream `seed`, in [0, 1). This is the SplitMix64 generator."""
    bits = np.uint64(seed) + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


@kernel
def sample_side(rows: Array, weights: Array, most: int, n_rep: int, seed: int) -> Array:
    """[repetition, draw]: up to `most` of `rows`, in random order. `rows` is shuffled on the way.

    With `weights` (one for each row of the table, or empty), rows are drawn in proportion to
    them, with replacement, and then count as unweighted.
    """
    size = min(most, len(rows))
    drawn = np.empty((n_rep, size), rows.dtype)
    reach = np.empty(len(rows) if len(weights) else 0)
    total = 0.0
    for i in range(len(reach)):
        total += weights[rows[i]]
        reach[i] = total
    for rep in range(n_rep):
        for i in range(size):
            chance = uniform(seed, rep * size + i)
            if len(weights):
                low, high = 0, len(rows) - 1
                while low < high:
                    middle = (low + high) // 2
                    low, high = (middle + 1, high) if reach[middle] <= chance * total else (low, middle)
                drawn[rep, i] = rows[low]
            else:
                other = i + int(chance * (len(rows) - i))
                rows[i], rows[other] = rows[other], rows[i]
                drawn[rep, i] = rows[i]
    return drawn
