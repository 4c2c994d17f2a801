"""From a table's sums over all rows to its branches and their points."""

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.growing.branching import merge_cells
from pilzwald.growing.mistakes import CURVATURE, MISTAKE, WEIGHT
from pilzwald.growing.plan import Stepping

LONGEST_STEP = 5.0  # In log-odds. Newton's step is far too long for a rare class's first trees.


@kernel
def take_step(table: Array, noise: float, stepping: Stepping) -> tuple[Array, Array, bool, Array, float]:
    """Merge the cells of a table from `tally`. Those without rows form the residual, which has 0 points.

    Returns each cell's branch, each branch's points, whether the last branch is a residual, each
    cell's factor on the odds, and the sum of all errors' sizes.
    """
    observed, errors, curvatures = np.empty(len(table), np.int64), np.empty(len(table)), np.empty(len(table))
    n, m = np.empty(len(table)), np.empty(len(table))
    count, wrong, curvature = 0, 1e-30, 1e-30
    for cell in range(len(table)):
        if table[cell, 0, WEIGHT] + table[cell, 1, WEIGHT] > 0:
            observed[count], n[count], m[count] = cell, table[cell, 1, MISTAKE], table[cell, 0, MISTAKE]
            own = table[cell, 0, CURVATURE] + table[cell, 1, CURVATURE]
            errors[count], curvatures[count] = n[count] - m[count], own + stepping.damping * noise
            wrong, curvature = wrong + n[count] + m[count], curvature + own
            count += 1
    if stepping.by_diff:
        # A diff allows for chance as if its sums were rows, so they are put on that footing.
        for i in range(count):
            n[i] *= wrong / (noise * curvature)
            m[i] *= wrong / (noise * curvature)
        groups = merge_cells(n[:count], m[:count], stepping.merge_below, stepping.by_diff)
    else:
        groups = merge_cells(errors[:count], curvatures[:count], stepping.merge_below * noise, stepping.by_diff)
    sums, n_groups = np.zeros((count, 2)), 0
    for i in range(count):
        sums[groups[i], 0] += errors[i]
        sums[groups[i], 1] += curvatures[i]
        n_groups = max(n_groups, groups[i] + 1)

    points, branch_of_group, n_branches = np.zeros(n_groups + 1, np.int32), np.empty(n_groups, np.int32), 0
    for group in range(n_groups):
        step = min(max(sums[group, 0] / sums[group, 1], -LONGEST_STEP), LONGEST_STEP)
        own = np.rint(step * stepping.rate / stepping.scale)
        if stepping.by_diff or not n_branches or points[n_branches - 1] != own:
            points[n_branches] = own
            n_branches += 1
        branch_of_group[group] = n_branches - 1
    branches, factors = np.empty(len(table), np.int32), np.empty(len(table), np.float32)
    branches[:] = n_branches
    for i in range(count):
        branches[observed[i]] = branch_of_group[groups[i]]
    for cell in range(len(table)):
        factors[cell] = np.exp(points[branches[cell]] * stepping.scale)
    residual = count < len(table)
    return branches, points[: n_branches + residual], residual, factors, wrong
