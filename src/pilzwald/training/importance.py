"""How likely each row must be to be drawn, so that the next sample is full and holds the rows that are needed."""

from collections.abc import Sequence

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.learners.fitted import Fitted
from pilzwald.learners.supply import Samples
from pilzwald.model.terms import Tree
from pilzwald.sql.points import Sum
from pilzwald.training.passes import fair_share

TRIAL_SCORES = 400_000  # Rows times classes.


def gradient_density(samples: Samples, model: Fitted, rates: Array, size: int) -> float:
    """The factor from a row's gradient to its chance that fills the next sample, as far as this one can tell."""
    step = -(-samples.data.n_rows // max(5000, TRIAL_SCORES // samples.data.n_classes))
    data, probabilities = samples.data.take(slice(None, None, step)), samples.probabilities[::step]
    sizes = data.objective.gradient_sizes(model.scores(data.codes), data)
    low, high = -30.0, 30.0
    for _ in range(24):
        middle = (low + high) / 2
        wanted = np.minimum(
            1, data.row_weights * probabilities * np.maximum(rates[data.labels], np.exp(middle) * sizes)
        )
        low, high = (middle, high) if (wanted * (step / probabilities)).sum() < size else (low, middle)
    return float(f"{np.exp(low):.3g}")


def branch_rates(
    data: TrainingSet, trees: Sequence[Tree], n_open: Sequence[int], size: int
) -> tuple[dict[int, tuple[Sum, Sum]], float]:
    """For each class, the rates at which its trees need their targets and their others, and the unit of those rates.

    Both sides of every open branch get equally many rows, or all that they have.
    """
    unseen = float(data.row_weights.max()) / 2  # A side may hold a few more rows than the sample shows, even if none.
    sides = (np.array([tree.statistics.sums, np.subtract(*tree.statistics)]) for tree in trees)
    masses = [own[:, -count:] + unseen for own, count in zip(sides, n_open, strict=True)]
    share = fair_share(np.concatenate(masses, axis=None) / data.mean_weight, 0.75 * size)
    unit = max(2**-24, len(trees) / 2**29) / data.mean_weight

    def rates(tree: Tree, mass: Array) -> Tree:
        points = np.zeros(len(tree.points), np.int32)
        points[-len(mass) :] = np.ceil(np.minimum(1 / data.mean_weight, share / mass) / unit)
        return tree._replace(points=points)

    sums = {}
    for output in dict.fromkeys(tree.output for tree in trees):
        own = [(tree, mass) for tree, mass in zip(trees, masses, strict=True) if tree.output == output]
        t, u = (Sum(0, [rates(tree, mass[side]) for tree, mass in own]) for side in (0, 1))
        sums[output + data.n_classes - data.objective.n_outputs] = t, u
    return sums, unit
