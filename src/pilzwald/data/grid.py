"""The fine grid of an ordered feature: all the places where a node may cut it."""

import numpy as np

from pilzwald.arrays import Array

SAMPLE_ROWS = 100_000
MOST_RANGES = 255
FEWEST_EXTREME = 8  # Rows. No range is much smaller.


def make_grid(values: Array, weights: Array | None, n_ranges: int, unit: float = 1.0) -> Array:
    """Rising, finite cuts at weighted quantiles, finer in the tails. Values one `unit` apart are cut at the lower."""
    if len(values) > SAMPLE_ROWS:
        picked = np.random.default_rng(0).integers(len(values), size=SAMPLE_ROWS)
        # The extremes come along, so that a column which is nearly constant keeps a cut.
        picked[:2] = np.argmax(values == np.fmin.reduce(values)), np.argmax(values == np.fmax.reduce(values))
        values, weights = values[picked], None if weights is None else weights[picked]
    distinct, mass = _tally(values, weights)
    # Values that each come many times, such as ages, all keep a range of their own.
    if len(distinct) > max(n_ranges, min(MOST_RANGES, len(values) // 8)):
        # A heavy value, such as 0 in a column of amounts, gets one range and leaves the rest to others.
        cap = mass.sum() / n_ranges
        for _ in range(4):
            cap = np.minimum(mass, cap).sum() / n_ranges
        mass = np.minimum(mass, cap)
        ranges = np.floor(_stretched((np.cumsum(mass) - mass / 2) / mass.sum(), len(distinct)) * n_ranges)
        below = np.flatnonzero(ranges[1:] != ranges[:-1])
    else:
        below = np.arange(len(distinct) - 1)
    return _between(distinct[below], distinct[below + 1], unit)


def _stretched(quantiles: Array, n_values: int) -> Array:
    """From 0 to 1 again, with more room at both ends, so that rare extreme values can be cut off."""
    least = min(0.25, FEWEST_EXTREME / n_values)
    logits = np.log((quantiles + least) / (1 - quantiles + least)) / np.log1p(1 / least)
    share = np.interp(
        np.log10(n_values), [3.3, 4.3], [0.1, 0.35]
    )  # More values have longer tails, and ranges to spare.
    return (1 - share) * quantiles + share * (logits + 1) / 2


def _tally(values: Array, weights: Array | None) -> tuple[Array, Array]:
    """The distinct values without NaN, rising, and the weight of each."""
    if weights is None:
        ordered = np.sort(values)
    else:
        order = np.argsort(values, kind="stable")
        ordered, weights = values[order], weights[order]
    ordered = ordered[: np.searchsorted(ordered, np.nan)]
    if not len(ordered):
        return ordered, ordered
    bounds = np.flatnonzero(np.concatenate(([True], ordered[1:] != ordered[:-1], [True])))
    starts = bounds[:-1]
    mass = bounds[1:] - starts if weights is None else np.add.reduceat(weights[: len(ordered)], starts)
    return ordered[starts], mass


def _between(low: Array, high: Array, unit: float) -> Array:
    """For each pair a short decimal with `low <= cut < high`.

    A cut near the middle is not moved across a value when that is stored with less precision.
    """
    with np.errstate(all="ignore"):
        gap = high - low
        digits = -np.floor(np.log10(gap / (2 * unit)))
        power = 10.0 ** np.abs(digits)
        middle = (low / 2 + high / 2) / unit
        cuts = np.where(digits > 0, np.round(middle * power) / power, np.round(middle / power) * power) * unit
        keep_low = ((gap == unit) & (low % unit == 0)) | ~((low <= cuts) & (cuts < high))
        cuts = np.where(keep_low, low, cuts)
        cuts = np.where(np.isfinite(cuts), cuts, np.nextafter(high, -np.inf))
    return np.asarray(cuts[np.isfinite(cuts)] + 0.0)
