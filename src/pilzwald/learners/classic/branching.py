"""From a table's cells to branches."""

import math

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.learners.classic.binning import rising_order
from pilzwald.model.terms import RESIDUAL, numbered


@kernel
def diff(n: float, m: float, all_n: float, all_m: float) -> float:
    """How far `n` target and `m` other rows lean, less what chance would explain."""
    lead = n * all_m - m * all_n
    noise = math.sqrt(n) * all_m + math.sqrt(m) * all_n + n * math.sqrt(all_m) + m * math.sqrt(all_n)
    return math.copysign(abs(lead) - noise, lead) / (n * all_m + m * all_n) if abs(lead) > noise else 0.0


@kernel
def cell_diffs(n: Array, m: Array) -> Array:
    diffs = np.empty(len(n))
    all_n, all_m = n.sum(), m.sum()
    for cell in range(len(n)):
        diffs[cell] = diff(n[cell], m[cell], all_n, all_m)
    return diffs


@kernel
def merge_cells(n: Array, m: Array, limit: float, by_diff: bool = True) -> Array:
    """The group of each cell, in rising order. The closest neighbours merge while their gap is below `limit`.

    By diff, `n` and `m` are the rows of the two sides. Otherwise they are gradients and hessians,
    cells lean by their ratio, and a gap is the loss that merging adds. Two groups always remain.
    """
    all_n, all_m = 0.0, 0.0
    for cell in range(len(n)):
        all_n, all_m = all_n + n[cell], all_m + m[cell]
    n, m, lean = n.copy(), m.copy(), np.empty(len(n))
    for cell in range(len(n)):
        lean[cell] = diff(n[cell], m[cell], all_n, all_m) if by_diff else n[cell] / m[cell]
    line = rising_order(lean)  # The groups in rising order, each named after one of its cells.
    joined, gaps = np.arange(len(n)), np.empty(len(n))
    size = len(n)
    first, stop = 0, size  # The gaps that are out of date.
    while size > 2:
        for i in range(max(first, 0), min(stop, size - 1)):
            low, high = line[i], line[i + 1]
            gap = lean[high] - lean[low]
            gaps[i] = gap if by_diff else gap * gap * m[low] * m[high] / (m[low] + m[high])
        place, least = 0, np.inf
        for i in range(size - 1):
            if gaps[i] < least:
                place, least = i, gaps[i]
        # Diffs lie between -1 and 1, so a gap can pass 1, yet 1 stands for "two branches".
        if least >= limit and not (by_diff and limit >= 1):
            break
        kept, gone = line[place], line[place + 1]
        joined[gone] = kept
        n[kept] += n[gone]
        m[kept] += m[gone]
        lean[kept] = diff(n[kept], m[kept], all_n, all_m) if by_diff else n[kept] / m[kept]
        size -= 1
        for i in range(place + 1, size):
            line[i], gaps[i] = line[i + 1], gaps[i + 1]
        was = place
        while place and lean[line[place - 1]] > lean[kept]:
            line[place], place = line[place - 1], place - 1
        while place + 1 < size and lean[line[place + 1]] < lean[kept]:
            line[place], place = line[place + 1], place + 1
        line[place] = kept
        first, stop = min(was, place) - 1, max(was, place) + 1
    groups = np.empty(len(n), np.int32)
    for i in range(size):
        groups[line[i]] = i
    for cell in range(len(n)):
        head = cell
        while joined[head] != head:
            head = joined[head]
        groups[cell] = groups[head]
    return groups


def merged_branches(table: Array, spore_diff: float) -> tuple[Array, tuple[str, ...]]:
    """Each cell's branch, and the branches' names, for `table[side, cell]`. Unobserved cells are the residual."""
    observed = table[0] + table[1] > 0
    groups = merge_cells(table[0, observed], table[1, observed], spore_diff, True)
    count = int(groups.max()) + 1
    branches = np.full(len(observed), count, np.int32)
    branches[observed] = groups
    return branches, numbered(count) + (() if len(groups) == len(observed) else (RESIDUAL,))


def three_way_branches(table: Array, neutral_faktor: float) -> tuple[Array, tuple[str, ...]]:
    """Left, neutral and right, less those that no cell goes to."""
    diffs = cell_diffs(table[0], table[1])
    ways = 1 + (diffs > neutral_faktor).astype(int) - (diffs < -neutral_faktor)
    taken, branches = np.unique(ways, return_inverse=True)
    return branches.astype(np.int32), tuple("lnr"[way] for way in taken)
