"""Labelled rows in the cells of some bins."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.execution.aggregate import HITS, Aggregate, ScoredRows, formula
from pilzwald.model.terms import Bins, TableTerm
from pilzwald.objectives import NumberLoss

_ROWS = formula("target", lambda target: target >= 0, "CASE WHEN {0}>=0 THEN 1 ELSE 0 END")
_WEIGHT = formula("weight target", lambda w, target: w * (target >= 0), "CASE WHEN {1}>=0 THEN {0} ELSE 0 END")
_ONE = formula("weight", np.ones_like, "1")
SIZE = formula("weight exposure", np.multiply, "{0}*{1}")
ACTUAL = formula("weight exposure target", lambda w, e, y: w * e * y, "{0}*{1}*{2}")


class Grid(NamedTuple):
    """The cells of some bins, and the class whose rows are the hits."""

    axes: tuple[Bins, ...]
    target: int


def count_cells(rows: ScoredRows, grids: Sequence[Grid]) -> list[Array]:
    """For each grid, [3, cell]: the labelled rows, their weight, and that of the hits.

    For a number, the weight is times the exposure, and the hits are the total of the target.
    """
    classes = sorted({grid.target for grid in grids})
    terms = [
        TableTerm(classes.index(target), axes, np.zeros(math.prod(bins.size for bins in axes)))
        for axes, target in grids
    ]
    is_number = isinstance(rows.forest.objective, NumberLoss)
    asked = Aggregate([_ONE, SIZE, ACTUAL] if is_number else [_ROWS, _WEIGHT, HITS], terms, classes=classes)
    return asked.by_term(rows.aggregate("Counting cells", asked).leaves[:, 1:])
