"""How good predictions are, for labelled rows."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array

Z_95 = 1.959964


@dataclass(frozen=True)
class Quality:
    """How the model did on rows that it had not learnt from."""

    rows: int
    loss: float  # The objective's mean, like the next.
    constant_loss: float
    loss_interval: tuple[float, float] | None = None  # 95%, like that of the AUC.
    auc: float | None = None
    auc_interval: tuple[float, float] | None = None
    bias: float | None = None  # Of a quantile: by how much it lay too high.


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


def weighted_quantile(values: Array, weights: Array, level: float) -> float:
    return float(np.quantile(values, level, weights=weights if np.ptp(weights) else None, method="inverted_cdf"))


def loss_quality(losses: Array, of_constant: Array, weights: Array, entities: Array) -> Quality:
    loss, constant = (max(0.0, float(np.average(own, weights=weights))) for own in (losses, of_constant))
    reach = Z_95 * loss * _standard_error((losses / (loss or 1) - 1) / weights.sum(), weights, entities)
    return Quality(len(losses), _short(loss), _short(constant), (_short(max(0.0, loss - reach)), _short(loss + reach)))


def class_quality(
    probabilities: Array, classes: range, labels: Array, weights: Array, entities: Array, prior: Array
) -> Quality:
    """Of many classes, the AUC is the mean of each's."""
    aucs, influence = [], np.zeros(len(labels))
    for target in classes:
        levels, is_target = levels_of(probabilities[:, target]), labels == target
        if found := area(levels, is_target, weights):
            aucs.append(found.value)
            influence += found.influence[is_target.view(np.uint8), levels]
    losses = -np.log(np.maximum(probabilities[np.arange(len(labels)), labels], 1e-15))
    quality = loss_quality(losses, -np.log(prior)[labels], weights, entities)
    if not aucs:
        return quality
    ends = auc_interval(auc := float(np.mean(aucs)), _standard_error(influence / len(aucs), weights, entities))
    return replace(quality, auc=_short(auc), auc_interval=ends and (_short(ends[0]), _short(ends[1])))


def _standard_error(influence: Array, weights: Array, entities: Array) -> float:
    """Rows of one entity err alike, so it counts entities."""
    sums, count = np.bincount(entities, influence * weights), np.count_nonzero(np.bincount(entities))
    return float(np.sqrt(np.square(sums).sum() * count / max(1, count - 1)))


def _short(value: float) -> float:
    return float(f"{value:.7g}")
