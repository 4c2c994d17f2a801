"""Tables whose rows are groups, with a count as the weight, as from `GROUP BY ... COUNT(*)`."""

import math
from dataclasses import replace

import numpy as np

from pilzwald.data.training_set import TrainingSet

MOST_ROWS = 1_000_000


def ungrouped(data: TrainingSet) -> TrainingSet:
    """Groups as so many rows again, or as equal parts if those would be too many. Other tables stay as they are.

    Holding back all of a group's rows of one class would teach the opposite of what they show. But
    whole weights may also just stress some rows, and a held-back copy of such a row would flatter the
    model. What marks groups is that the same values often come with more than one class, or that each
    row is another of the few combinations that the columns allow.
    """
    weights = data.weights
    if weights is None or (weights != np.floor(weights)).any() or data.n_rows > MOST_ROWS // 2:
        return data
    keys = np.zeros(data.n_rows, np.uint64)
    for codes in data.codes:
        keys = (keys + codes) * np.uint64(0x9E3779B97F4A7C15)
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    is_mixed = np.bincount(group, data.labels != data.labels[first][group]) > 0
    combinations = math.prod(sum(map(bool, feature.counts)) for feature in data.features)
    is_grid = len(first) == data.n_rows and combinations <= 4 * data.n_rows
    if not is_grid and weights[is_mixed[group]].sum() < weights.sum() / 4:
        return data
    features = tuple(
        replace(feature, counts=tuple(np.bincount(codes, weights, feature.n_codes).astype(int).tolist()))
        for feature, codes in zip(data.features, data.codes, strict=True)
    )
    copies = np.ceil(weights / max(1, weights.sum() / MOST_ROWS)).astype(np.intp)
    parts = None if (copies == weights).all() else np.repeat(weights / copies, copies)
    return TrainingSet(
        features, np.repeat(data.codes, copies, axis=1), np.repeat(data.labels, copies), parts, data.n_classes
    )
