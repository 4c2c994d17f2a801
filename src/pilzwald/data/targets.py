"""The value and the exposure of each row, where the target is a number."""

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.kinds import infer_kind
from pilzwald.data.table import Column
from pilzwald.data.values import read_numbers
from pilzwald.model.features import Kind
from pilzwald.objectives import NumberLoss
from pilzwald.objectives.numbers import MOST_VALUE

EXPOSURES, GOOD_EXPOSURE = (1e-20, 1e20), "an exposure above 0"


def holds_numbers(column: Column) -> bool:
    return infer_kind(column) is Kind.NUMBER


def read_values(column: Column, loss: NumberLoss) -> Array:
    """NaN where it is missing."""
    values = read_numbers(column)
    if (bad := ~(loss.allows(values) | np.isnan(values))).any():
        row = int(bad.argmax())
        is_huge = abs(values[row]) > MOST_VALUE
        raise column.fault(row, "a finite number below 1e100" if is_huge else f"{loss.allowed} (loss {loss.name()})")
    return values


def read_exposures(column: Column, values: Array) -> Array:
    """A row without a value needs none."""
    exposures = read_numbers(column)
    if (bad := ~((exposures >= EXPOSURES[0]) & (exposures <= EXPOSURES[1]) | np.isnan(values))).any():
        raise column.fault(int(bad.argmax()), GOOD_EXPOSURE)
    return exposures


def strata(values: Array) -> Array:
    """1 for the values above the median, or, if there are none, for those on it."""
    median = np.median(values[:: -(-len(values) // 10_000)])
    is_high = values > median
    return (is_high if is_high.any() else values >= median).astype(np.int16)
