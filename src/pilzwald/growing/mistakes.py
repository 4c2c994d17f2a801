"""How wrong the model so far is about each row, and the passes over all rows.

A row's *error* is its weight times `1 - p` if it is a target row and `-p` if not, and its
*curvature* is its weight times `p * (1 - p)`. The *noise* is `sum(error**2) / sum(curvature)`: about 1
where labels are noisy and near 0 where they are not. Every penalty is a multiple of it.

Odds are kept in place of scores, so that adding a tree is a product and no pass needs `exp`.
"""

from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.scoring.routing import BLOCK, find_cells

# What `tally` adds up for each cell and side.
MISTAKE, CURVATURE, WEIGHT = range(3)


class Mistakes(NamedTuple):
    """One class's view of the rows. Its probability is `odds / total`."""

    odds: Array  # float32 [row]
    total: Array  # float32 [row]: the odds of all classes. Empty for two classes, where it is `1 + odds`.
    is_target: Array  # uint8 [row]
    weights: Array  # float32 [row]: 0 for a row that is held back.


class Sample(NamedTuple):
    """Drawn rows. Errors and curvatures are divided by the chance of the draw, so their sums stand for all rows."""

    rows: Array
    errors: Array
    curvatures: Array
    noise: float  # Of all rows.


@kernel
def weigh(mistakes: Mistakes, start: int, wrong: Array, curvatures: Array) -> None:
    """The size of the error, and the curvature, of `len(wrong)` rows from `start` on."""
    stop = start + len(wrong)
    odds, is_target, weights = mistakes.odds[start:stop], mistakes.is_target[start:stop], mistakes.weights[start:stop]
    total = mistakes.total[start:stop] if len(mistakes.total) else odds
    base = np.float32(0 if len(mistakes.total) else 1)
    for i in range(len(wrong)):
        share = np.float32(1) / (base + total[i])
        p, q = odds[i] * share, (total[i] - odds[i] + base) * share
        wrong[i] = (q if is_target[i] else p) * weights[i]
        curvatures[i] = p * q * weights[i]


@kernel
def draw_sample(mistakes: Mistakes, density: float, most: int, seed: int) -> Sample:
    """Each row with the chance `density * abs(error)`. Errors add up to about 0, so the sides are balanced."""
    rows, errors, curvatures = np.empty(most, np.uint32), np.empty(most, np.float32), np.empty(most, np.float32)
    wrong, curved = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    taken, places = np.empty(BLOCK, np.uint8), np.empty(BLOCK + 1, np.uint32)
    reach = np.float32(density * 2**24)
    size, squares, curvature = 0, 0.0, 0.0
    for start in range(0, len(mistakes.odds), BLOCK):
        count = min(BLOCK, len(mistakes.odds) - start)
        weigh(mistakes, start, wrong[:count], curved)
        for i in range(count):
            bits = np.uint32(np.uint32(seed + start + i) * np.uint32(0x9E3779B1))
            bits = np.uint32(np.uint32(bits ^ (bits >> 15)) * np.uint32(0x85EBCA6B))
            bits = np.uint32(np.uint32(bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35))
            taken[i] = np.float32(np.int32(bits >> 8)) < wrong[i] * reach
        found = np.uint64(0)
        for i in range(count):  # Without a branch, which the processor could not foresee.
            places[found] = i
            found += np.uint64(taken[i])
        for i in places[: min(np.int64(found), most - size)]:
            spread = max(1.0, 1 / (wrong[i] * density))
            rows[size], curvatures[size] = start + i, curved[i] * spread
            errors[size] = wrong[i] * spread * (2 * np.int64(mistakes.is_target[start + i]) - 1)
            squares += wrong[i] * spread * wrong[i]
            curvature += curved[i] * spread
            size += 1
    return Sample(rows[:size], errors[:size], curvatures[:size], squares / curvature if curvature else 0.0)


@kernel
def tally(mistakes: Mistakes, cells: Array, n_cells: int, start: int) -> Array:
    """[cell, 1 for targets and 0 for others, MISTAKE or CURVATURE or WEIGHT] over `len(cells)` rows from `start` on."""
    # Neighbouring rows add to different copies, or each would wait for the one before.
    copies = np.uint32(4 if n_cells < 2000 else 1)
    sums = np.zeros(n_cells * 2 * copies * 4)
    wrong, curved, places = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32), np.empty(BLOCK, np.uint32)
    for first in range(0, len(cells), BLOCK):
        own = cells[first : first + BLOCK]
        is_target, weights = mistakes.is_target[start + first :], mistakes.weights[start + first :]
        weigh(mistakes, start + first, wrong[: len(own)], curved)
        for i in range(len(own)):
            places[i] = ((own[i] * 2 + is_target[i]) * copies + (i & (copies - 1))) * 4
        for i in range(len(own)):
            first_sum = np.uint64(places[i])
            sums[first_sum] += wrong[i]
            sums[first_sum + np.uint64(CURVATURE)] += curved[i]
            sums[first_sum + np.uint64(WEIGHT)] += weights[i]
    table = np.zeros((n_cells, 2, 3))
    for place in range(n_cells * 2):
        for copy in range(copies):
            for figure in range(3):
                table[place >> 1, place & 1, figure] += sums[(place * copies + copy) * 4 + figure]
    return table


@kernel
def route_and_tally(mistakes: Mistakes, codes: Array, axes: Array, of_code: Array, cells: Array, start: int) -> Array:
    """Fill `cells` for the rows from `start` on, and tally them."""
    n_cells = 1
    for axis in range(len(axes)):
        n_cells *= axes[axis, 1]
    for first in range(0, len(cells), 4 * BLOCK):
        find_cells(axes, of_code, codes, start + first, cells[first : first + 4 * BLOCK])
    return tally(mistakes, cells, n_cells, start)


@kernel
def multiply_odds(odds: Array, cells: Array, factors: Array) -> None:
    for i in range(len(cells)):
        odds[i] = min(max(odds[i] * factors[cells[i]], np.float32(1e-15)), np.float32(1e15))
