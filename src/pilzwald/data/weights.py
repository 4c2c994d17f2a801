"""What a row's weight may be, in training and in evaluation, here and in an engine."""

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.table import Column
from pilzwald.data.values import read_numbers
from pilzwald.errors import PilzwaldError

MOST_WEIGHT = 1e100  # Sums of squares must be doubles too.
MOST_WHOLE = 1e12  # A greater weight is hardly a number of rows.
GOOD_WEIGHT = "a weight of 0 or more, up to 1e100,"


def checked_weights(column: Column) -> Array:
    weights = read_numbers(column)
    if (bad := ~((weights >= 0) & (weights <= MOST_WEIGHT))).any():
        raise column.fault(int(bad.argmax()), GOOD_WEIGHT)
    return weights


def are_whole(weights: Array) -> bool:
    """Whole weights count as so many rows. Others only matter in proportion."""
    return bool(((weights == np.floor(weights)) & (weights <= MOST_WHOLE)).all())


def check_rows(origin: str, rows: int, rows_with_weight: int) -> None:
    if not rows:
        raise PilzwaldError(f"There are no rows in {origin}.")
    if not rows_with_weight:
        raise PilzwaldError("All weights are zero, so no row counts.")
