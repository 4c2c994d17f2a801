"""Reasons not to take an evaluation at its word."""

import math
from collections.abc import Iterator

import numpy as np

from pilzwald.drift.counting import watched_bins
from pilzwald.evaluation.cells import Grid, count_cells
from pilzwald.evaluation.figures import Figure
from pilzwald.evaluation.keys import OTHER, OWN
from pilzwald.evaluation.totals import Totals
from pilzwald.execution.aggregate import ScoredRows
from pilzwald.explain.summary import leak_words
from pilzwald.explain.words import class_words

FEW_ROWS = 30
MOST_COMPARED = 20  # Columns, to tell the training rows by.


def diagnostics(scored: ScoredRows, totals: Totals, target: int, loss: Figure) -> Iterator[str]:
    forest = scored.forest
    sought, levels = class_words(forest.target, forest.classes[target]), totals.sums[target].by_probability
    yield from flattery(scored, tuple(own.by_prediction.rows.sum() for own in totals.sums.values()))
    for side, verb in ((OWN, "with"), (OTHER, "without")):
        if (count := int(levels.only(side).rows.sum())) < FEW_ROWS:
            yield f"Too few rows to trust the figures: {count} {verb} {sought}."
    if (loss.model or 0) > (loss.guessing or 0) + 1e-6:
        yield "The log loss is worse than guessing. Check that the columns and labels mean what they did in training."
    expected, found, total = levels.expected.sum(), levels.only(OWN).weight.sum(), levels.weight.sum()
    probabilities = levels.expected / levels.weight
    noise = math.sqrt(abs(levels.squares @ (probabilities * (1 - probabilities))))
    # A gap must be both beyond chance and large enough to matter.
    if abs(found - expected) > max(4 * noise, 0.2 * min(expected, total - expected)):
        yield f"The model expects {sought} in {expected / total:.1%} of these rows, but {found / total:.1%} have it."


def flattery(scored: ScoredRows, class_rows: tuple[int, ...]) -> Iterator[str]:
    """What makes any model look better than it is."""
    if _are_training_rows(scored, class_rows):
        yield "These look like the training rows, which flatter the model. Judge it on rows that it has not seen."
    for name, share in scored.forest.summary.leaks.items():
        yield f"Likely leak: {leak_words(scored.forest, name, share)}."


def _are_training_rows(scored: ScoredRows, class_rows: tuple[int, ...]) -> bool:
    """The model keeps no rows, but other rows will hardly match its count of every class and in every bin."""
    forest = scored.forest
    if class_rows != forest.summary.class_rows or not forest.used_features:
        return False
    watched = watched_bins(forest)[:MOST_COMPARED]
    return all(
        (rows == np.bincount(bins.array(), forest.features[bins.feature].counts, bins.size)).all()
        for bins, (rows, _, _) in zip(watched, count_cells(scored, [Grid((bins,), 0) for bins in watched]), strict=True)
    )
