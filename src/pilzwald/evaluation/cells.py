"""Labelled rows in the cells of some bins."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.execution.aggregate import HITS, Aggregate, ScoredRows, formula
from pilzwald.model.terms import Bins, TableTerm

_ROWS = formula("target", lambda target: target >= 0, "CASE WHEN {0}>=0 THEN 1 ELSE 0 END")
_WEIGHT = formula("weight target", lambda w, target: w * (target >= 0), "CASE WHEN {1}>=0 THEN {0} ELSE 0 END")


class Grid(NamedTuple):
    """The cells of some bins, and the class whose rows are the hits."""

    axes: tuple[Bins, ...]
    target: int


def count_cells(rows: ScoredRows, grids: Sequence[Grid]) -> list[Array]:
    """For each grid, [3, cell]: the labelled rows, their weight, and that of the hits."""
    classes = sorted({grid.target for grid in grids})
    terms = [
        TableTerm(classes.index(target), axes, np.zeros(math.prod(bins.size for bins in axes)))
        for axes, target in grids
    ]
    asked = Aggregate([_ROWS, _WEIGHT, HITS], terms, classes=classes)
    return asked.by_term(rows.aggregate("Counting cells", asked).leaves[:, 1:])
