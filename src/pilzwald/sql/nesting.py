"""Tables of points as nested CASE, for engines on which a comparison is much cheaper than a lookup."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pilzwald.model.merging import PointsTable
from pilzwald.model.terms import Bins
from pilzwald.sql.codes import Codes, Test
from pilzwald.sql.dialect import grouped_sum
from pilzwald.sql.lookups import digits

MOST_CASES = 9  # Inside one another, for one table.


class Search(NamedTuple):
    """A binary search for a row's bin. A side is a further search, or the bin."""

    test: str
    passed: "Search | int"
    failed: "Search | int"


class Axis(NamedTuple):
    size: int
    search: Search
    rarest: float  # The training rows in its smallest bin.


def is_shallow(table: PointsTable) -> bool:
    shape = table.points.shape
    return min(shape) > 1 and sum((size - 1).bit_length() for size in shape) <= MOST_CASES


class Nester:
    def __init__(self, codes: Codes) -> None:
        self._codes = codes
        self._axes: dict[Bins, Axis] = {}

    def terms(self, tables: Sequence[PointsTable]) -> list[str]:
        """Their sum is that of the tables. Tables that can start with the same test make it once, together."""
        all_axes = [[self._axes.get(bins) or self._new_axis(bins) for bins in table.axes] for table in tables]
        starts = Counter([axis.search.test for axes in all_axes for axis in axes])
        groups: dict[str, tuple[list[str], list[str]]] = {}
        for table, axes in zip(tables, all_axes, strict=True):
            _, test, first = max([(starts[axis.search.test], axis.search.test, at) for at, axis in enumerate(axes)])
            cases = _cases_by_bin(table, axes, first)
            passed, failed = groups.setdefault(test, ([], []))
            passed += _choose(axes[first].search.passed, cases, len(cases))
            failed += _choose(axes[first].search.failed, cases, len(cases))
        return [f"CASE WHEN {test} THEN {grouped_sum(a)} ELSE {grouped_sum(b)} END" for test, (a, b) in groups.items()]

    def _new_axis(self, bins: Bins) -> Axis:
        rows = np.bincount(bins.array(), self._codes.features[bins.feature].counts, bins.size)
        below, depth = [0, *rows.cumsum().tolist()], (bins.size - 1).bit_length()
        search = _halved(self._codes.tests(bins), below, 0, bins.size, depth)
        self._axes[bins] = Axis(bins.size, search, float(rows.min()))
        return self._axes[bins]


def _halved(tests: list[Test], rows_below: list[float], start: int, stop: int, depth: int) -> Search:
    """Among these bins, in at most `depth` tests, each of which parts the training rows as evenly as that allows."""
    most, half = 1 << depth - 1, (rows_below[start] + rows_below[stop]) / 2
    allowed = range(max(start + 1, stop - most), min(stop - 1, start + most) + 1)
    middle = min(allowed, key=lambda bin_: abs(rows_below[bin_] - half))
    low = start if middle - start == 1 else _halved(tests, rows_below, start, middle, depth - 1)
    high = middle if stop - middle == 1 else _halved(tests, rows_below, middle, stop, depth - 1)
    test = tests[middle - 1]
    return Search(test.sql, high, low) if test.high else Search(test.sql, low, high)


def _cases_by_bin(table: PointsTable, axes: list[Axis], first: int) -> list[str]:
    """For each bin of the axis `first`, a CASE on the others.

    Axes with a rare bin are tested first, since its cells are often equal and then need no further test.
    """
    order = [place for _, place in sorted([(axis.rarest, at) for at, axis in enumerate(axes) if at != first])]
    cases = list(map(digits, table.points.transpose(first, *order).ravel().tolist()))
    for place in reversed(order):
        cases = _choose(axes[place].search, cases, axes[place].size)
    return cases


def _choose(search: Search | int, options: list[str], size: int) -> list[str]:
    """One CASE for each run of `size` options."""
    if isinstance(search, int):
        return options[search::size]
    when = f"CASE WHEN {search.test} THEN "
    sides = zip(_choose(search.passed, options, size), _choose(search.failed, options, size), strict=True)
    # A CASE in the ELSE goes on as further WHENs.
    return [a if a == b else f"{when}{a}{b[4:]}" if b[0] == "C" else f"{when}{a} ELSE {b} END" for a, b in sides]
