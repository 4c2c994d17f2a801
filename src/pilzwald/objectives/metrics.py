"""How good probabilities are, for labelled rows."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array

Z_95 = 1.959964


@dataclass(frozen=True)
class Quality:
    """How the model did on rows that it had not learnt from."""

    rows: int
    auc: float | None
    log_loss: float
    guessing_log_loss: float
    auc_interval: tuple[float, float] | None = None  # 95%, like the next.
    log_loss_interval: tuple[float, float] | None = None


class Area(NamedTuple):
    """An AUC, and how far one more row would move it."""

    value: float
    influence: Array  # [other row or target row, level]


def area(levels: Array, is_target: Array, weights: Array) -> Area | None:
    """The chance that a target row has a higher level than another row; a tie counts half. None if a side is empty."""
    targets, others = np.bincount(levels, weights * is_target), np.bincount(levels, weights * ~is_target)
    t, u = targets.sum(), others.sum()
    if not t * u:
        return None
    beats, beaten = (np.cumsum(others) - others / 2) / u, 1 - (np.cumsum(targets) - targets / 2) / t
    value = float((targets * beats).sum() / t)
    return Area(value, np.array([(beaten - value) / u, (beats - value) / t]))


def levels_of(scores: Array) -> Array:
    return np.unique(scores, return_inverse=True)[1]


def auc_interval(auc: float, error: float) -> tuple[float, float] | None:
    """DeLong's 95% interval, on the scale of log-odds so that it stays within 0 and 1. None if nothing varies."""
    if error < 1e-12 or not 0 < auc < 1:
        return None
    factor = math.exp(min(Z_95 * error / (auc * (1 - auc)), 700))
    return auc / (auc + (1 - auc) * factor), auc / (auc + (1 - auc) / factor)


def class_quality(
    probabilities: Array, classes: range, labels: Array, weights: Array, entities: Array, prior: Array
) -> Quality:
    """Rows of one entity err alike, so the intervals count entities. Of many classes, the AUC is the mean of each's."""

    def standard_error(influence: Array) -> float:
        sums, count = np.bincount(entities, influence * weights), np.count_nonzero(np.bincount(entities))
        return float(np.sqrt(np.square(sums).sum() * count / max(1, count - 1)))

    def rounded(*values: float) -> tuple[float, float]:
        return round(values[0], 6), round(values[1], 6)

    aucs, influence = [], np.zeros(len(labels))
    for target in classes:
        levels, is_target = levels_of(probabilities[:, target]), labels == target
        if found := area(levels, is_target, weights):
            aucs.append(found.value)
            influence += found.influence[is_target.view(np.uint8), levels]
    losses = -np.log(np.maximum(probabilities[np.arange(len(labels)), labels], 1e-15))
    loss, auc = float(np.average(losses, weights=weights)), float(np.mean(aucs)) if aucs else None
    reach = Z_95 * standard_error((losses - loss) / weights.sum())
    interval = None if auc is None else auc_interval(auc, standard_error(influence / len(aucs)))
    return Quality(
        rows=len(labels),
        auc=None if auc is None else round(auc, 6),
        log_loss=round(loss, 6),
        guessing_log_loss=round(float(np.average(-np.log(prior)[labels], weights=weights)), 6),
        auc_interval=interval and rounded(*interval),
        log_loss_interval=rounded(max(0.0, loss - reach), loss + reach),
    )
