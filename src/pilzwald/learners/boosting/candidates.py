"""Candidates: each feature's codes put in one order and coarsened to a few steps, anew for each table.

A cut is then always "steps up to this one, against the rest". Categories are ordered by their
gradients. An ordered feature with missing values has two candidates, with the missing step first and last.
"""

from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel, summing_kernel
from pilzwald.learners.boosting.categories import MANY_CODES, Orders
from pilzwald.learners.boosting.gradients import Sample
from pilzwald.learners.boosting.plan import Limits
from pilzwald.learners.classic.binning import rising_order
from pilzwald.learners.classic.sampling import uniform
from pilzwald.learners.layout import Layout
from pilzwald.model.features import MISSING


class Candidates(NamedTuple):
    features: Array  # [candidate]
    starts: Array  # [candidate + 1], into `step_of_code`
    step_of_code: Array
    min_gains: Array  # [candidate] what a first cut must gain, for the freedom that ordering took
    directions: Array  # [candidate] 1 if later steps may not score less, -1 if not more, else 0


@summing_kernel
def sample_noise(sample: Sample) -> float:
    """Like the noise of all rows, but with what the draw adds to it."""
    gradients, hessians = sample.gradients, sample.hessians
    squares, hessian = 0.0, 1e-30
    for i in range(len(gradients)):
        squares += gradients[i] * gradients[i]
        hessian += hessians[i]
    return squares / hessian


@kernel
def order_categories(sums: Array, singleton: Array, middle: int, noise: float, limits: Limits, steps: Array) -> float:
    """Fill `steps` from each code's gradient and hessian. Returns the minimum gain of cutting in that order."""
    effects = np.empty(len(steps))
    seen, singleton_effect, n_singletons = 0, 0.0, 0
    for code in range(len(steps)):
        effects[code] = sums[code, 0] / (sums[code, 1] + 5 * noise)
        if sums[code, 1] > 0:
            seen += 1
            if singleton[code]:
                singleton_effect, n_singletons = singleton_effect + effects[code], n_singletons + 1
    # A category without rows is most like those that came just once; if those are few, like the most average one.
    typical = effects[middle]
    for code in range(len(steps)):
        if sums[code, 1] == 0:
            effects[code] = singleton_effect / n_singletons if n_singletons >= 5 else typical
    order = rising_order(effects)
    step = 0
    for place in range(len(steps)):
        # Codes of equal effect, as all unseen ones do, stay together.
        if place and effects[order[place]] != effects[order[place - 1]]:
            step = place * min(len(steps), limits.steps) // len(steps)
        steps[order[place]] = step
    return limits.min_category_gain * max(seen - 2, 0) * noise


@kernel
def add_by_code(codes: Array, rows: Array, gradients: Array, hessians: Array, sums: Array) -> None:
    """Into `sums[code, gradient or hessian]`, by way of eight copies, so that no row waits for the one before."""
    copies = np.zeros(len(sums) * 16, np.float32)
    for i in range(len(rows)):
        place = np.uint64(codes[rows[i]] * 16 + (i & 7) * 2)
        copies[place] += gradients[i]
        copies[place + np.uint64(1)] += hessians[i]
    for entry in range(len(copies)):
        sums[entry >> 4, entry & 1] += copies[entry]


@kernel
def order_values(steps: Array, n_steps: int, shift: float, missing_last: bool) -> None:
    """Runs of neighbouring codes. `shift` moves their ends, so that some table can cut at any code."""
    n_values = len(steps) - 1
    first = 0 if missing_last else 1
    width = (n_steps - 2) / n_values
    for value in range(n_values):
        steps[value + 1] = first + (value if n_values < n_steps else int(value * width + shift))
    steps[MISSING] = n_steps - 1 if missing_last else 0


@kernel
def make_candidates(
    codes: Array, layout: Layout, features: Array, orders: Orders, sample: Sample, limits: Limits, seed: int
) -> Candidates:
    """Candidates of `features`, in their order; the second candidates of those with missing values come last."""
    own = np.empty(2 * len(features), np.int64)
    count = len(features)
    for place, feature in enumerate(features):
        own[place] = feature
        if layout.has_missing[feature] and not layout.categorical[feature]:
            own[count] = feature
            count += 1
    starts = np.zeros(count + 1, np.int64)
    for candidate in range(count):
        starts[candidate + 1] = starts[candidate] + layout.starts[own[candidate] + 1] - layout.starts[own[candidate]]
    candidates = Candidates(
        own[:count], starts, np.empty(starts[-1], np.uint8), np.zeros(count), np.zeros(count, np.float32)
    )
    noise = sample_noise(sample)
    for candidate, feature in enumerate(candidates.features):
        steps, column = candidates.step_of_code[starts[candidate] : starts[candidate + 1]], codes[feature]
        candidates.directions[candidate] = layout.directions[feature]
        if not layout.categorical[feature]:
            order_values(steps, limits.steps, uniform(seed, candidate), candidate >= len(features))
            if not layout.has_missing[feature]:
                steps[MISSING] = steps[layout.middle[feature]]
            continue
        first = layout.starts[feature]
        if len(steps) > MANY_CODES:
            candidates.min_gains[candidate] = orders.min_gains[feature]
            for code in range(len(steps)):
                steps[code] = orders.steps[first + code]
            continue
        sums = np.zeros((len(steps), 2))
        add_by_code(column, sample.rows, sample.gradients, sample.hessians, sums)
        candidates.min_gains[candidate] = order_categories(
            sums, layout.singleton[first:], layout.middle[feature], noise + 1e-30, limits, steps
        )
        if layout.directions[feature] and steps[-1] < steps[-2]:  # A flag, with yes before no.
            candidates.directions[candidate] *= -1
    return candidates


@kernel
def read_steps(codes: Array, candidates: Candidates, rows: Array) -> Array:
    """uint8 [sampled row, candidate]"""
    steps = np.empty((len(rows), len(candidates.features)), np.uint8)
    for candidate, feature in enumerate(candidates.features):
        column, step_of_code = codes[feature], candidates.step_of_code[candidates.starts[candidate] :]
        for i in range(len(rows)):
            steps[i, candidate] = step_of_code[column[rows[i]]]
    return steps
