"""A warning when many of the rows to score hold values that the model never saw."""

import warnings
from collections.abc import Sequence

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.table import Table
from pilzwald.data.values import AmbiguousError, read_ordered
from pilzwald.errors import PilzwaldWarning
from pilzwald.model.features import FIRST_CATEGORY, MISSING, OTHER, Feature

LEAST_ROWS = 10  # With such values. A smaller table is not looked at.
LEAST_SHARE = 0.05
SAMPLE_ROWS = 512  # At least, of each batch.
ENGINE_SAMPLE_ROWS = 1500  # Of all rows that an engine scores.
MOST_LISTED = 5
_WHAT = ("is missing, as it never was in training,", "has a new category", "is far outside the training range")


class UnseenValuesWarning(PilzwaldWarning):
    """Many rows hold values that the model never saw."""


def expected_new_share(feature: Feature) -> float:
    """Of fresh rows from the training source. Good and Turing's estimate: the share of categories seen once."""
    return (feature.counts[OTHER] + feature.counts[FIRST_CATEGORY:].count(1)) / max(1, sum(feature.counts))


def usual_new_share(feature: Feature) -> float:
    """The most that later rows of that source plausibly have: twice the estimate, but well short of all rows."""
    expected = expected_new_share(feature)
    return min(2 * expected, (1 + expected) / 2)


class UnseenMonitor:
    """Arrays are [what, used feature], in the order of `_WHAT`."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._features = features
        self._last_codes = np.array([feature.n_codes - 1 for feature in features], np.uint16)[:, None]
        self._limits = np.array([_limits(feature) for feature in features]).reshape(-1, len(_WHAT)).T

    def count(self, table: Table, codes: Array) -> Array:
        """About how many rows of a batch hold such values."""
        step = max(1, table.n_rows // SAMPLE_ROWS - 1) | 1  # Odd, in case rows come in pairs.
        sample = np.ascontiguousarray(codes[:, ::step])
        low = sample == OTHER  # Also an ordered feature's lowest code.
        shares = np.stack([sample == MISSING, low, low | (sample == self._last_codes)]).mean(axis=2)
        # The outermost codes do not say how far out a value is. Only if they are crowded are the values read again.
        crowded = np.flatnonzero(shares[2] > self._limits[2]).tolist()
        shares[2] = 0
        for row in crowded:
            feature = self._features[row]
            try:
                values = read_ordered(table.column(feature.name)._replace(learnt=feature.spelling), feature.kind)[
                    ::step
                ]
            except AmbiguousError:  # Only the whole column could be read, which costs too much for a warning.
                continue
            first, last = feature.cuts[0], feature.cuts[-1]
            shares[2, row] = np.mean((values < first - (last - first)) | (values > last + (last - first)))
        return shares * table.n_rows

    def warn(self, counts: Array, n_rows: int) -> None:
        found = np.argwhere((counts > self._limits * n_rows) & (counts >= LEAST_ROWS)).tolist()
        if not found:
            return
        found.sort(key=lambda place: -counts[tuple(place)])
        facts = [
            f'"{self._features[row].name}" {_WHAT[what]} in {counts[what, row] / n_rows:.0%} of rows'
            for what, row in found[:MOST_LISTED]
        ]
        more = f"; and {len(found) - MOST_LISTED:,} more" if found[MOST_LISTED:] else ""
        message = f"The model never saw such values, so its scores may be off: {'; '.join(facts)}{more}."
        warnings.warn(f"{message} `drift` tells more.", UnseenValuesWarning, stacklevel=6)


def _limits(feature: Feature) -> tuple[float, float, float]:
    """The shares of rows above which to warn: well above what training rows could explain."""
    missing = np.inf if feature.counts[MISSING] else LEAST_SHARE
    if feature.kind.categorical:
        return missing, LEAST_SHARE + usual_new_share(feature), np.inf
    # With one cut there is no range to go by.
    outermost = (feature.counts[1] + feature.counts[-1]) / max(1, sum(feature.counts))
    return missing, np.inf, LEAST_SHARE + 1.5 * outermost if feature.cuts[1:] else np.inf
