"""Reasons not to take an evaluation at its word."""

import math
from collections.abc import Iterator

import numpy as np

from pilzwald.data.encoding import Encoder, encode_table
from pilzwald.insight.figures import Figure
from pilzwald.insight.scored import Scored, class_words
from pilzwald.insight.summary import leak_words

FEW_ROWS = 30


def doubts(scored: Scored, target: int, loss: Figure) -> Iterator[str]:
    forest = scored.forest
    sought, is_target = class_words(forest.target, forest.classes[target]), scored.labels == target
    if _are_training_rows(scored):
        yield "These look like the training rows, which flatter the model. Judge it on rows that it has not seen."
    for name, share in forest.summary.leaks.items():
        yield f"Likely leak: {leak_words(name, share)}."
    for count, verb in ((int(is_target.sum()), "with"), (int((~is_target).sum()), "without")):
        if count < FEW_ROWS:
            yield f"Too few rows to trust the figures: {count} {verb} {sought}."
    if (loss.model or 0) > (loss.guessing or 0) + 1e-6:
        yield "The log loss is worse than guessing. Check that the columns and labels mean what they did in training."
    chances, weights = scored.probabilities[:, target], scored.weights
    expected, found, total = (weights * chances).sum(), (weights * is_target).sum(), weights.sum()
    noise = math.sqrt((weights**2 * chances * (1 - chances)).sum())
    # A gap must be both beyond chance and large enough to matter.
    if abs(found - expected) > max(4 * noise, 0.2 * min(expected, total - expected)):
        yield f"The model expects {sought} in {expected / total:.1%} of these rows, but {found / total:.1%} have it."


def _are_training_rows(scored: Scored) -> bool:
    """The model keeps no rows, but other rows will hardly match its count of every class and every code."""
    forest = scored.forest
    if tuple(np.bincount(scored.labels, minlength=len(forest.classes))) != forest.summary.class_rows:
        return False
    used = [forest.features[number] for number in forest.used_features]
    return bool(used) and all(
        tuple(np.bincount(encode_table([Encoder(feature)], scored.table)[0, scored.rows], minlength=feature.n_codes))
        == feature.counts
        for feature in used
    )
