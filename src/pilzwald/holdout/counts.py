"""Tables whose rows are groups, with a count as the weight, as from `GROUP BY ... COUNT(*)`.

Holding back all of a group's rows of one class would teach the opposite of what they show, so counts become rows
again. But whole weights may also just stress some rows, as a survey's do, and a held-back copy of such a row would
flatter the model. What marks groups is that the same values often come with several classes, but never twice with one.
"""

import math
from dataclasses import replace

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.holdout.copies import row_keys
from pilzwald.holdout.names import is_count
from pilzwald.holdout.rows import Grouping, Rows

MOST_ROWS = 1_000_000
FEW_GROUPS = 64


def regrouped(rows: Rows, weight_name: str) -> tuple[Rows, Grouping | None] | None:
    """None unless the rows are groups. Where their weights are no counts, each group is held back whole."""
    data, weights = rows.data, rows.data.weights
    if weights is None or data.population or data.values is not None or data.n_rows > MOST_ROWS // 2:
        return None
    _, first, group = np.unique(row_keys(data), return_index=True, return_inverse=True)
    mixed = weights[(np.bincount(group, data.labels != data.labels[first][group]) > 0)[group]].sum() / weights.sum()
    # Binning may have joined a few groups.
    n_equal, n_twice = data.n_rows - len(first), data.n_rows - len(np.unique(row_keys(data, with_labels=True)))
    combinations = math.prod(sum(map(bool, feature.counts)) for feature in data.features)
    is_grid = not n_equal and data.n_rows <= FEW_GROUPS and combinations <= 4 * data.n_rows
    if not is_grid and (mixed < 0.25 or n_twice > 0.3 * n_equal):
        return None
    if (weights != np.floor(weights)).any() or not _are_counts(data, weights, first, group, weight_name):
        return rows, Grouping("groups", "each row sums up one class of a group", (), lambda own: row_keys(own.data))
    copies = np.ceil(weights / max(1, weights.sum() / MOST_ROWS)).astype(np.intp)
    each = np.repeat(np.arange(data.n_rows), copies)
    parts = None if (copies == weights).all() else (weights / copies)[each]
    single = replace(rows, data=data.recounted(weights)).take(each)
    return replace(single, data=replace(single.data, weights=parts)), None


def _are_counts(data: TrainingSet, weights: Array, first: Array, group: Array, name: str) -> bool:
    """Sums of amounts or of survey weights are whole numbers too, but they are seldom 1, and they scatter far more."""
    if data.n_rows <= FEW_GROUPS or is_count(name) or np.mean(weights == 1) >= 0.1:
        return True
    totals, expected = np.bincount(group, weights), np.full(len(first), weights.sum())
    for codes in data.codes:
        expected *= (np.bincount(codes, weights) / weights.sum())[codes[first]]
    return bool(np.mean((totals - expected) ** 2 / expected) < 3)
