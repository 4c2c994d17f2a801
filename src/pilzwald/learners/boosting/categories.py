"""Putting the values of a column of many categories in order, from all rows.

The rows that order the categories also set the points, so chance alone makes any such column look useful. It is
cut only where it shows clearly more than that: in all categories together, or in a few that stand out by themselves.
"""

import math
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.learners.boosting.gradients import GRADIENT, HESSIAN, Derivatives, tally
from pilzwald.learners.layout import Layout
from pilzwald.model.features import OTHER

MANY_CODES = 66  # A sample has too few rows of each category to order more than this.


class Orders(NamedTuple):
    """What `candidates.py` takes for the columns of many categories."""

    steps: Array  # [code], laid out by `Layout.starts`
    min_gains: Array  # [feature] what a first cut must gain


def has_many(layout: Layout) -> Array:
    """[feature]"""
    return layout.categorical & (np.diff(layout.starts) > MANY_CODES)


def entity_signs(data: TrainingSet, layout: Layout) -> Array | None:
    """1 or -1 for each row, alike within an entity. Sums with these signs show how far chance alone goes."""
    if data.entities is None or not has_many(layout).any():
        return None
    return np.random.default_rng(0).choice(np.array([-1, 1], np.float32), data.entities.max() + 1)[data.entities]


class CategorySorter:
    """For one output."""

    def __init__(self, codes: Array, layout: Layout, signs: Array | None, n_steps: int) -> None:
        self._codes, self._layout, self._signs, self._n_steps = codes, layout, signs, n_steps
        # Once the model has learnt a part of its effect, a category no longer stands out. So that is remembered.
        self._outliers = np.zeros(layout.starts[-1], bool)
        self.orders = Orders(np.zeros(layout.starts[-1], np.uint8), np.full(len(codes), np.inf))

    def sort(self, feature: int, derivatives: Derivatives, noise: float, least_spread: float) -> None:
        """All categories count if their gradients spread `least_spread` times as far as by chance."""
        own = slice(*self._layout.starts[feature : feature + 2])
        gradients, hessians = code_sums(derivatives, self._codes[feature], own.stop - own.start)
        masses = hessians + noise
        shares = hessians / masses
        chance = noise * shares.sum()
        if self._signs is not None:  # Many rows of one entity are no more evidence than a few.
            signed = derivatives._replace(gradients=derivatives.gradients * self._signs)
            chance = max(chance, (code_sums(signed, self._codes[feature], len(gradients))[0] ** 2 / masses).sum())
        noise = chance / max(shares.sum(), 1e-30)
        self._outliers[own] |= stand_out(gradients, hessians, noise)

        effects, outliers = gradients / (hessians + 5 * noise + 1e-30), self._outliers[own]
        by_chance = 1 + 3 * math.sqrt(2 * np.square(shares).sum()) / max(shares.sum(), 1e-30)
        if (gradients**2 / masses)[~outliers].sum() > max(least_spread, by_chance) * chance:
            min_gain = 0.6 * chance
            # A category without rows is most like those that came just once, if these are not too few.
            singleton = self._layout.singleton[own] & (hessians > 0)
            effects[hessians == 0] = effects[singleton].mean() if singleton.sum() >= 5 else 0
        else:
            min_gain, effects = noise * (1 + outliers.sum()) if outliers.any() else np.inf, effects * outliers
            effects[OTHER] = 0
        self.orders.min_gains[feature] = min_gain
        self.orders.steps[own] = _steps(effects, self._n_steps) if min_gain < np.inf else 0


def code_sums(derivatives: Derivatives, codes: Array, n_codes: int) -> tuple[Array, Array]:
    """The gradient and the hessian of each code."""
    table = tally(derivatives, codes, int(n_codes), 0)
    return table[:, 1, GRADIENT] - table[:, 0, GRADIENT], table[:, :, HESSIAN].sum(axis=1)


def surprise(gradients: Array, hessians: Array, noise: float) -> Array:
    """Minus the log of Bennett's bound on such a sum. The normal curve would be far off for rare events."""
    size, variance = np.abs(gradients) / noise, hessians / noise + 0.02
    return (variance + size) * np.log1p(size / variance) - size


def stand_out(gradients: Array, hessians: Array, noise: float) -> Array:
    """Marks the categories that are further off than chance would put any of so many."""
    return surprise(gradients, hessians, noise) > math.log(1 + np.count_nonzero(hessians)) + 5


def _steps(effects: Array, n_steps: int) -> Array:
    """Half by rank, and half by the effect itself, so that a few extreme categories can be cut off."""
    distinct, ranks = np.unique(effects, return_inverse=True)
    places = np.arange(len(distinct)) / len(distinct) + (distinct - distinct[0]) / (np.ptp(distinct) + 1e-30)
    return (places / 2 * (n_steps - 1)).astype(np.uint8)[ranks]
