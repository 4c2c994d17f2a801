"""Keeping a table's points in step with the columns that the user named.

If every table is monotone in a column for all bins of its other columns, so is their sum.
"""

from collections.abc import Mapping

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.learners.layout import Layout
from pilzwald.model.features import FIRST_CATEGORY


def bin_orders(axes: Array, of_code: Array, layout: Layout) -> dict[int, list[int]]:
    """For each monotone axis of a table, its bins in the order in which points may not fall."""
    orders = {}
    for axis, (feature, _, start, stop) in enumerate(axes.tolist()):
        if direction := int(layout.directions[feature]):
            first = FIRST_CATEGORY if layout.categorical[feature] else 1  # A flag rises from no to yes.
            orders[axis] = list(dict.fromkeys(of_code[start + first : stop].tolist()))[::direction]
    return orders


def monotone_points(points: Array, weights: Array, orders: Mapping[int, list[int]]) -> Array:
    """Points near the given ones that never fall along `orders[axis]`, a list of that axis's bins."""
    values = points.astype(float)
    for _ in range(1 if len(orders) == 1 else 4):
        for axis, order in orders.items():
            lines = np.moveaxis(values, axis, -1)
            pooled = np.ascontiguousarray(lines[..., order])
            masses = np.ascontiguousarray(np.moveaxis(weights, axis, -1)[..., order])
            pool_violators(pooled.reshape(-1, len(order)), masses.reshape(-1, len(order)))
            lines[..., order] = pooled
    whole = np.rint(values).astype(np.int32)
    # Pooling one axis can disturb another. A running maximum cannot, so it ends the matter.
    for axis, order in orders.items():
        lines = np.moveaxis(whole, axis, -1)
        lines[..., order] = np.maximum.accumulate(lines[..., order], axis=-1)
    return whole


@kernel
def pool_violators(lines: Array, weights: Array) -> None:
    """Isotonic regression of each line, in place: neighbours that fall share their weighted mean."""
    means, masses, stops = np.empty(lines.shape[1]), np.empty(lines.shape[1]), np.empty(lines.shape[1], np.int64)
    for line in range(len(lines)):
        pools = 0
        for i in range(lines.shape[1]):
            mean, mass = lines[line, i], weights[line, i]
            while pools and means[pools - 1] > mean:
                pools -= 1
                mean = (mean * mass + means[pools] * masses[pools]) / (mass + masses[pools])
                mass += masses[pools]
            means[pools], masses[pools], stops[pools] = mean, mass, i + 1
            pools += 1
        for pool in range(pools):
            lines[line, stops[pool - 1] if pool else 0 : stops[pool]] = means[pool]
