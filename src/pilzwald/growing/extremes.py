"""Last tables for the few rows that are far off: the highest or lowest values of a number, or a few categories.

Short steps need many trees to reach such rows' scores. By then the other cells have begun to learn noise, and the
holdout has ended the search. So where what is left is beyond doubt, one column gets a table with a long step.
"""

import math
from collections.abc import Iterator

import numpy as np

from pilzwald.arrays import Array
from pilzwald.growing.binning import Layout
from pilzwald.growing.categories import MANY_CODES, code_sums, stand_out, surprise
from pilzwald.growing.finding import Cutting
from pilzwald.growing.mistakes import Mistakes
from pilzwald.model.schema import FIRST_CATEGORY, MISSING, Feature

RATE = 0.7
MOST_STEPS = 3
RARE = 0.005  # Of the rows.
FEWEST_ROWS = 5000


def extreme_tables(
    features: tuple[Feature, ...], codes: Array, layout: Layout, mistakes: Mistakes, noise: float
) -> Iterator[Cutting]:
    """Each table is to be added to the model before the next is asked for."""
    if codes.shape[1] < FEWEST_ROWS:
        return
    least = math.log(len(features)) + 4
    for number, feature in enumerate(features):
        if feature.n_codes <= MANY_CODES:
            continue
        counts = np.array(feature.counts)
        sets = _odd_categories(codes[number], counts, mistakes, noise) if layout.categorical[number] else _tails(counts)
        for _ in range(MOST_STEPS if len(sets) else 0):
            errors, curvatures = (sets @ own for own in code_sums(mistakes, codes[number], feature.n_codes))
            scores = surprise(errors, curvatures, noise) * (np.abs(errors) > curvatures / 2)
            if scores.max() < least:
                break
            inside = sets[scores.argmax()]
            of_code = (inside != inside[1]).astype(np.uint8)
            axes = np.array([[number, 2, 0, feature.n_codes]], np.int32)
            yield Cutting(axes, of_code, noise, False, np.empty(0), RATE)


def _tails(counts: Array) -> Array:
    """[set, code]: each run of values at either end that holds few rows."""
    below, codes = counts[1:].cumsum()[:-1] / counts.sum(), np.arange(len(counts))
    above = counts[1:].sum() / counts.sum() - below
    low, high = codes[1:-1][below <= RARE], codes[1:-1][above <= RARE]
    return np.vstack([codes <= low[:, None], codes > high[:, None]]) & (codes != MISSING)


def _odd_categories(codes: Array, counts: Array, mistakes: Mistakes, noise: float) -> Array:
    """[set, code]: the rare categories with far more targets than the average, and those with far fewer."""
    weights = np.bincount(codes, mistakes.weights, len(counts))
    targets = np.bincount(codes, mistakes.weights * mistakes.is_target, len(counts))
    rate = targets.sum() / weights.sum()
    errors = targets - rate * weights
    odd = stand_out(errors, rate * (1 - rate) * weights, noise) & (counts <= RARE * counts.sum())
    odd[:FIRST_CATEGORY] = False
    sets = np.array([odd & (errors > 0), odd & (errors < 0)])
    return sets[sets.any(axis=1)]
