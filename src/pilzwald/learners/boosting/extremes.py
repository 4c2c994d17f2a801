"""Last tables for the few rows that are far off: the highest or lowest values of a number, or a few categories.

Short steps need many trees to reach such rows' scores. By then the other cells have begun to learn noise, and the
holdout has ended the search. So where what is left is beyond doubt, one column gets a table with a long step.
"""

import math
from collections.abc import Iterator

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.learners.boosting.categories import MANY_CODES, code_sums, stand_out, surprise
from pilzwald.learners.boosting.ensemble import Ensemble
from pilzwald.learners.boosting.finder import Partition
from pilzwald.learners.boosting.gradients import Derivatives
from pilzwald.model.features import FIRST_CATEGORY, MISSING

RATE = 0.7
MOST_STEPS = 3
RARE = 0.005  # Of the rows.
FEWEST_ROWS = 5000


def may_have(data: TrainingSet) -> bool:
    """The test for doubt needs gradients with a bound, which a number's lack."""
    if data.values is not None:
        return False
    return data.n_rows >= FEWEST_ROWS and any(feature.n_codes > MANY_CODES for feature in data.features)


def extreme_tables(data: TrainingSet, output: int, ensemble: Ensemble, constant: Ensemble) -> Iterator[Partition]:
    """Each is to be added to `ensemble` before the next is asked for. `constant` has no terms."""
    least = math.log(len(data.features)) + 4
    for number, feature in enumerate(data.features):
        if feature.n_codes <= MANY_CODES:
            continue
        counts, codes, noise = np.array(feature.counts), data.codes[number], data.noise
        sets = _tails(counts) if feature.cuts else _odd_categories(codes, counts, constant.derivatives(output), noise)
        for _ in range(MOST_STEPS if len(sets) else 0):
            gradients, hessians = (sets @ own for own in code_sums(ensemble.derivatives(output), codes, len(counts)))
            scores = surprise(gradients, hessians, noise) * (np.abs(gradients) > hessians / 2)
            if scores.max() < least:
                break
            inside = sets[scores.argmax()]
            axes = np.array([[number, 2, 0, feature.n_codes]], np.int32)
            yield Partition(axes, (inside != inside[1]).astype(np.uint8), noise, False, np.empty(0), RATE)
    ensemble.release(output)
    constant.release(output)


def _tails(counts: Array) -> Array:
    """[set, code]: each run of values at either end that holds few rows."""
    below, codes = counts[1:].cumsum()[:-1] / counts.sum(), np.arange(len(counts))
    above = counts[1:].sum() / counts.sum() - below
    low, high = codes[1:-1][below <= RARE], codes[1:-1][above <= RARE]
    return np.vstack([codes <= low[:, None], codes > high[:, None]]) & (codes != MISSING)


def _odd_categories(codes: Array, counts: Array, derivatives: Derivatives, noise: float) -> Array:
    """[set, code]: the rare categories with far more targets than the average, and those with far fewer."""
    gradients, hessians = code_sums(derivatives, codes, len(counts))
    odd = stand_out(gradients, hessians, noise) & (counts <= RARE * counts.sum())
    odd[:FIRST_CATEGORY] = False
    sets = np.array([odd & (gradients > 0), odd & (gradients < 0)])
    return sets[sets.any(axis=1)]
