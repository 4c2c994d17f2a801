"""Whether two sets of counts differ by more than matters, and by more than chance would make them."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array

PSI_THAT_MATTERS = 0.1


class Stability(NamedTuple):
    psi: float
    limit: float


def stability(before: Array, now: Array, alpha: float) -> Stability:
    """The population stability index, and a limit that rows of one source pass with probability `alpha` at most."""
    held = before + now > 0
    before, now = before[held], now[held]
    # One row for each group, spread like all the rows, keeps the logarithm of an empty group finite.
    extra = (before + now) / (before + now).sum() * len(before)
    old, new = ((counts + extra) / (counts + extra).sum() for counts in (before, now))
    psi = float((new - old) @ np.log(new / old))
    # For rows of one source, the index is about chi-square times this.
    noise, freedom = 1 / before.sum() + 1 / now.sum(), max(1, len(before) - 1)
    return Stability(psi, float(max(PSI_THAT_MATTERS + noise * freedom, noise * _chi_square(freedom, alpha))))


def significant(before: float, of_before: float, now: float, of_now: float, alpha: float) -> bool:
    """Whether two shares of rows differ, by the likelihood-ratio test."""
    counts = np.array([[before, of_before - before], [now, of_now - now]], float)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    seen = counts > 0
    return bool(2 * counts[seen] @ np.log(counts[seen] / expected[seen]) > NormalDist().inv_cdf(alpha / 2) ** 2)


def pooled(counts: Array, n_groups: int) -> Array:
    """For each count, its group: neighbours are pooled into at most so many groups of about equal size."""
    middles = (np.cumsum(counts) - counts / 2) / max(1, counts.sum())
    return np.unique(np.minimum(middles * n_groups, n_groups - 1).astype(int), return_inverse=True)[1]


def _chi_square(freedom: int, alpha: float) -> float:
    """The value that is passed with probability `alpha`, by Wilson and Hilferty's approximation."""
    spread = 2 / (9 * freedom)
    return freedom * (1 - spread - NormalDist().inv_cdf(alpha) * math.sqrt(spread)) ** 3
