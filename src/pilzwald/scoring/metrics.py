"""How good probabilities are, for labelled rows."""

import numpy as np

from pilzwald.arrays import Array
from pilzwald.model.forest import Quality, scored_classes


def log_loss(probabilities: Array, labels: Array, weights: Array) -> float:
    own = probabilities[np.arange(len(labels)), labels]
    return float(np.average(-np.log(np.maximum(own, 1e-15)), weights=weights))


def auc(scores: Array, is_target: Array, weights: Array) -> float | None:
    """The chance that a target row outranks another row; a tie counts half. None if a side is empty."""
    _, levels = np.unique(scores, return_inverse=True)
    targets, others = np.bincount(levels, weights * is_target), np.bincount(levels, weights * ~is_target)
    pairs = targets.sum() * others.sum()
    return float((targets * (np.cumsum(others) - others / 2)).sum() / pairs) if pairs else None


def mean_auc(probabilities: Array, labels: Array, weights: Array) -> float | None:
    """With more than two classes, the mean of each class against the rest."""
    each = [auc(probabilities[:, k], labels == k, weights) for k in scored_classes(probabilities.shape[1])]
    known = [value for value in each if value is not None]
    return sum(known) / len(known) if known else None


def quality(probabilities: Array, labels: Array, weights: Array, prior: Array) -> Quality:
    area = mean_auc(probabilities, labels, weights)
    guesses = np.broadcast_to(prior, probabilities.shape)
    return Quality(
        rows=len(labels),
        auc=None if area is None else round(area, 6),
        log_loss=round(log_loss(probabilities, labels, weights), 6),
        guessing_log_loss=round(log_loss(guesses, labels, weights), 6),
    )
