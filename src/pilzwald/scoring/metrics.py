"""How good probabilities are, for labelled rows."""

import math
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.model.forest import Quality, scored_classes


def log_loss(probabilities: Array, labels: Array, weights: Array) -> float:
    own = probabilities[np.arange(len(labels)), labels]
    return float(np.average(-np.log(np.maximum(own, 1e-15)), weights=weights))


class Area(NamedTuple):
    """An AUC, and how far one more row like each row would move it."""

    value: float
    influence: Array  # [row]


def area(scores: Array, is_target: Array, weights: Array) -> Area | None:
    """The chance that a target row outranks another row; a tie counts half. None if a side is empty."""
    _, levels = np.unique(scores, return_inverse=True)
    targets, others = np.bincount(levels, weights * is_target), np.bincount(levels, weights * ~is_target)
    t, u = targets.sum(), others.sum()
    if not t * u:
        return None
    beats, beaten = (np.cumsum(others) - others / 2) / u, 1 - (np.cumsum(targets) - targets / 2) / t
    value = float((targets * beats).sum() / t)
    return Area(value, np.where(is_target, ((beats - value) / t)[levels], ((beaten - value) / u)[levels]))


def auc(scores: Array, is_target: Array, weights: Array) -> float | None:
    found = area(scores, is_target, weights)
    return None if found is None else found.value


def auc_interval(found: Area, weights: Array) -> tuple[float, float] | None:
    """DeLong's 95% interval, on the scale of log-odds so that it stays within 0 and 1. None if nothing varies."""
    # Whole weights count as so many rows. Others only say how much each single row matters.
    repeats = weights if (weights == np.floor(weights)).all() else weights**2
    error, value = math.sqrt((repeats * found.influence**2).sum()), found.value
    if error < 1e-12 or not 0 < value < 1:
        return None
    factor = math.exp(min(1.959964 * error / (value * (1 - value)), 700))
    return value / (value + (1 - value) * factor), value / (value + (1 - value) / factor)


def mean_auc(probabilities: Array, labels: Array, weights: Array) -> float | None:
    """With more than two classes, the mean of each class against the rest."""
    each = [auc(probabilities[:, k], labels == k, weights) for k in scored_classes(probabilities.shape[1])]
    known = [value for value in each if value is not None]
    return sum(known) / len(known) if known else None


def quality(probabilities: Array, labels: Array, weights: Array, prior: Array) -> Quality:
    mean = mean_auc(probabilities, labels, weights)
    guesses = np.broadcast_to(prior, probabilities.shape)
    return Quality(
        rows=len(labels),
        auc=None if mean is None else round(mean, 6),
        log_loss=round(log_loss(probabilities, labels, weights), 6),
        guessing_log_loss=round(log_loss(guesses, labels, weights), 6),
    )
