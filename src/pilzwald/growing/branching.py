"""From a table's cells to branches."""

import math

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.growing.binning import rising_order
from pilzwald.model.tree import RESIDUAL, numbered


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
def merge_cells(n: Array, m: Array, spore_diff: float) -> Array:
    """The group of each cell, numbered in rising diff. Closest neighbours merge until two groups are left."""
    all_n, all_m = n.sum(), m.sum()
    lean = cell_diffs(n, m)
    n, m = n.copy(), m.copy()
    line = rising_order(lean)  # The groups in rising diff, each named after one of its cells.
    joined = np.arange(len(n))
    size = len(n)
    while size > 2:
        place, least = 0, np.inf
        for i in range(size - 1):
            gap = lean[line[i + 1]] - lean[line[i]]
            if gap < least:
                place, least = i, gap
        # Diffs lie between -1 and 1, so a gap can pass 1, yet 1 stands for "two branches".
        if least >= spore_diff and spore_diff < 1:
            break
        kept, gone = line[place], line[place + 1]
        joined[gone] = kept
        n[kept] += n[gone]
        m[kept] += m[gone]
        lean[kept] = diff(n[kept], m[kept], all_n, all_m)
        size -= 1
        for i in range(place + 1, size):
            line[i] = line[i + 1]
        while place and lean[line[place - 1]] > lean[kept]:
            line[place], place = line[place - 1], place - 1
        while place + 1 < size and lean[line[place + 1]] < lean[kept]:
            line[place], place = line[place + 1], place + 1
        line[place] = kept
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
    groups = merge_cells(table[0, observed], table[1, observed], spore_diff)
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
