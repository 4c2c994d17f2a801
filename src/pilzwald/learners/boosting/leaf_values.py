"""From a table's sums over all rows to the points of its cells."""

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.learners.boosting.gradients import GRADIENT, HESSIAN, WEIGHT
from pilzwald.learners.boosting.plan import StepRule
from pilzwald.learners.classic.branching import merge_cells


@kernel
def take_step(table: Array, noise: float, step_rule: StepRule) -> tuple[Array, float]:
    """Each cell's points, and the sum of all gradients' sizes, from a `tally`. Cells without rows get 0 points."""
    observed, gradients, hessians = np.empty(len(table), np.int64), np.empty(len(table)), np.empty(len(table))
    n, m = np.empty(len(table)), np.empty(len(table))
    count, size, hessian = 0, 1e-30, 1e-30
    for cell in range(len(table)):
        if table[cell, 0, WEIGHT] + table[cell, 1, WEIGHT] > 0:
            observed[count], n[count], m[count] = cell, table[cell, 1, GRADIENT], table[cell, 0, GRADIENT]
            own = table[cell, 0, HESSIAN] + table[cell, 1, HESSIAN]
            gradients[count], hessians[count] = n[count] - m[count], own + step_rule.l2 * noise
            size, hessian = size + n[count] + m[count], hessian + own
            count += 1
    if step_rule.by_diff:
        # A diff allows for chance as if its sums were rows, so they are put on that footing.
        for i in range(count):
            n[i] *= size / (noise * hessian)
            m[i] *= size / (noise * hessian)
        groups = merge_cells(n[:count], m[:count], step_rule.merge_below, step_rule.by_diff)
    else:
        groups = merge_cells(gradients[:count], hessians[:count], step_rule.merge_below * noise, step_rule.by_diff)
    sums = np.zeros((count, 2))
    for i in range(count):
        sums[groups[i], 0] += gradients[i]
        sums[groups[i], 1] += hessians[i]

    points = np.zeros(len(table), np.int32)
    for i in range(count):
        step = min(max(sums[groups[i], 0] / sums[groups[i], 1], -step_rule.longest), step_rule.longest)
        points[observed[i]] = np.rint(step * step_rule.learning_rate / step_rule.scale)
    return points, size
