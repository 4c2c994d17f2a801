"""The passes over all rows' gradients: drawing a sample by them, and adding them up by cell.

The *noise* is `sum(gradient**2) / sum(hessian)`. For classes it is about 1 where labels are noisy, and near 0 where
they are not. Every penalty is a multiple of it.
"""

from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.scoring.routing import BLOCK, find_cells

# What `tally` adds up for each cell and side.
GRADIENT, HESSIAN, WEIGHT = range(3)


class Derivatives(NamedTuple):
    """Of one output's loss, as float32 [row], with the weights multiplied in."""

    gradients: Array
    hessians: Array
    weights: Array  # 0 for a row that is held back.


class Sample(NamedTuple):
    """Drawn rows. Gradients and hessians are divided by the chance of the draw, so their sums stand for all rows."""

    rows: Array
    gradients: Array
    hessians: Array
    noise: float  # Of all rows.


@kernel
def draw_sample(derivatives: Derivatives, density: float, most: int, seed: int) -> Sample:
    """Each row with the chance `density * abs(gradient)`. Gradients add up to about 0, so the sides are balanced."""
    rows, gradients, hessians = np.empty(most, np.uint32), np.empty(most, np.float32), np.empty(most, np.float32)
    taken, places = np.empty(BLOCK, np.uint8), np.empty(BLOCK + 1, np.uint32)
    reach = np.float32(density * 2**24)
    size, squares, hessian = 0, 0.0, 0.0
    for start in range(0, len(derivatives.gradients), BLOCK):
        count = min(BLOCK, len(derivatives.gradients) - start)
        own = derivatives.gradients[start:]
        for i in range(count):
            bits = np.uint32(np.uint32(seed + start + i) * np.uint32(0x9E3779B1))
            bits = np.uint32(np.uint32(bits ^ (bits >> 15)) * np.uint32(0x85EBCA6B))
            bits = np.uint32(np.uint32(bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35))
            taken[i] = np.float32(np.int32(bits >> 8)) < abs(own[i]) * reach
        found = np.uint64(0)
        for i in range(count):  # Without a branch, which the processor could not foresee.
            places[found] = i
            found += np.uint64(taken[i])
        for i in places[: min(np.int64(found), most - size)]:
            spread = max(1.0, 1 / (abs(own[i]) * density))
            rows[size], hessians[size] = start + i, derivatives.hessians[start + i] * spread
            gradients[size] = own[i] * spread
            squares += own[i] * spread * own[i]
            hessian += derivatives.hessians[start + i] * spread
            size += 1
    return Sample(rows[:size], gradients[:size], hessians[:size], squares / hessian if hessian else 0.0)


@kernel
def tally(derivatives: Derivatives, cells: Array, n_cells: int, start: int) -> Array:
    """[cell, 1 for gradients above 0, their size or HESSIAN or WEIGHT] over `len(cells)` rows from `start` on."""
    # Neighbouring rows add to different copies, or each would wait for the one before.
    copies = np.uint32(4 if n_cells < 2000 else 1)
    sums = np.zeros(n_cells * 2 * copies * 4)
    places = np.empty(BLOCK, np.uint32)
    for first in range(0, len(cells), BLOCK):
        own = cells[first : first + BLOCK]
        gradients, hessians = derivatives.gradients[start + first :], derivatives.hessians[start + first :]
        weights, bits = derivatives.weights[start + first :], gradients.view(np.int32)
        for i in range(len(own)):
            places[i] = ((own[i] * 2 + (bits[i] >= 0)) * copies + (i & (copies - 1))) * 4
        for i in range(len(own)):
            first_sum = np.uint64(places[i])
            sums[first_sum] += abs(gradients[i])
            sums[first_sum + np.uint64(HESSIAN)] += hessians[i]
            sums[first_sum + np.uint64(WEIGHT)] += weights[i]
    table = np.zeros((n_cells, 2, 3))
    for place in range(n_cells * 2):
        for copy in range(copies):
            for figure in range(3):
                table[place >> 1, place & 1, figure] += sums[(place * copies + copy) * 4 + figure]
    return table


@kernel
def route_and_tally(
    derivatives: Derivatives, codes: Array, axes: Array, of_code: Array, cells: Array, start: int
) -> Array:
    """Fill `cells` for the rows from `start` on, and tally them."""
    n_cells = 1
    for axis in range(len(axes)):
        n_cells *= axes[axis, 1]
    for first in range(0, len(cells), 4 * BLOCK):
        find_cells(axes, of_code, codes, start + first, cells[first : first + 4 * BLOCK])
    return tally(derivatives, cells, n_cells, start)
