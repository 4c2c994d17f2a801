"""Each term's points, shared out among its columns.

A column's contribution is what knowing its value adds to the points that the tree gives the average training
row. The first few columns of a table, which the search found first, get their Shapley values, so that
an interaction is split evenly. Each later column gets what it adds to those before it: that depends on
no column after it, which keeps the SQL short. Contributions are whole points, and with the tree's base they add
up to its points, so Python and SQL only look up and add.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import combinations
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from pilzwald.arrays import Array
from pilzwald.model.features import Feature
from pilzwald.model.forest import Forest
from pilzwald.model.terms import Bins, Node, TableTerm, Term, Tree

MOST_LEADING, MOST_LEADING_CELLS = 4, 36
_NEXT_TO_NONE = 1e-9  # Rows, so that an empty cell or spore still has a mean.


class TermContributions(NamedTuple):
    """For each feature, its contribution in each leaf. A table's have its axes, of length 1 where they do not vary."""

    term: Term
    parts: dict[int, Array]


class OutputContributions(NamedTuple):
    base: int  # The points of the average training row, rounded.
    terms: list[TermContributions]


class Phrases(NamedTuple):
    """What a reason says about one feature: `words[b]` is true of every value in bin `b`."""

    bins: Bins
    words: tuple[str, ...]


class Reasons(NamedTuple):
    """All that it takes to give each row its `top` strongest reasons."""

    top: int
    outputs: list[OutputContributions]
    phrases: list[Phrases]  # One for each used feature.


class _Exact(NamedTuple):
    """One tree's contributions before rounding."""

    points: Array
    mean: float
    parts: dict[int, Array]


_known: WeakKeyDictionary[Forest, list[OutputContributions]] = WeakKeyDictionary()


def forest_contributions(forest: Forest) -> list[OutputContributions]:
    """One for each output."""
    if forest not in _known:
        _known[forest] = [
            _output_parts(forest.features, intercept, forest.terms_of(output))
            for output, intercept in enumerate(forest.intercepts)
        ]
    return _known[forest]


def _output_parts(features: Sequence[Feature], intercept: int, terms: list[Term]) -> OutputContributions:
    known, of_shape = {}, defaultdict[tuple[int, ...], dict[int, TableTerm]](dict)
    for number, term in enumerate(terms):
        if isinstance(term, TableTerm) and term.bins:
            of_shape[term.shape][number] = term
        elif isinstance(term, Tree) and term.nodes:
            known[number] = _by_spore(features, term)
    for tables in of_shape.values():  # Tables of one shape are worked on together, for speed.
        known.update(zip(tables, _by_cell(list(tables.values())), strict=True))
    base, exact, found = intercept, float(intercept), []
    for number, term in enumerate(terms):
        own = known.get(number)
        # The running sum is rounded, not each term's mean, so that the errors do not pile up.
        exact += own.mean if own else int(term.points[0])
        own_base = round(exact) - base
        base += own_base
        found += [TermContributions(term, _whole(own.parts, own.mean, own_base, own.points))] if own else []
    return OutputContributions(base, found)


def _whole(parts: dict[int, Array], mean: float, base: int, points: Array) -> dict[int, Array]:
    """Round the running sum from the mean to the points, and take its steps."""
    exact, before, whole = np.array(mean), np.array(base), {}
    for place, (feature, part) in enumerate(parts.items(), 1):
        exact = exact + part
        # The offset keeps exact halves, which are common, from falling either way by the last bit of a sum.
        after = points if place == len(parts) else np.floor(exact + 0.500001).astype(np.int32)
        whole[feature], before = np.asarray(after - before, np.int32), after
    return whole


def _by_cell(tables: list[TableTerm]) -> Iterator[_Exact]:
    """For tables of one shape."""
    points = np.array([table.points for table in tables])
    rows = np.array([table.statistics.weights for table in tables]) + _NEXT_TO_NONE
    means = np.average(points, axis=1, weights=rows).tolist()
    points = points.reshape(-1, *tables[0].shape)
    parts = list(table_contributions(points, rows.reshape(points.shape)))
    for place, table in enumerate(tables):
        yield _Exact(points[place], means[place], _named(table.bins, parts, place))


def _by_spore(features: Sequence[Feature], tree: Tree) -> _Exact:
    """Each node on a spore's path contributions out the step from its own mean points to its branch's."""
    # Nodes come first and spores count from the end, so that a child's number is its index.
    rows = np.concatenate([np.zeros(len(tree.nodes)), tree.statistics.weights[::-1] + _NEXT_TO_NONE])
    means = np.concatenate([np.zeros(len(tree.nodes)), tree.points[::-1]])
    for number, node in reversed(list(enumerate(tree.nodes))):
        rows[number] = rows[node.children].sum()
        means[number] = rows[node.children] @ means[node.children] / rows[number]
    used = sorted({bins.feature for node in tree.nodes for bins in node.bins})
    sums = np.zeros((len(rows), len(used)))
    for number, node in enumerate(tree.nodes):
        cells, n_branches = _cell_rows(features, node, rows[node.children]), len(node.children)
        parts = table_contributions(means[node.children][node.branch_of_cell].reshape(1, *node.shape), cells[None])
        sums[node.children] = sums[number]
        for feature, part in _named(node.bins, parts, 0).items():
            in_branches = np.bincount(node.branch_of_cell, (part * cells).ravel(), n_branches)
            sums[node.children, used.index(feature)] += in_branches / (rows[node.children] + _NEXT_TO_NONE)
    return _Exact(tree.points, float(means[0]), dict(zip(used, sums[: len(tree.nodes) - 1 : -1].T, strict=True)))


def _named(axes: tuple[Bins, ...], parts: Iterable[Array], table: int) -> dict[int, Array]:
    return {bins.feature: part[table] for bins, part in zip(axes, parts, strict=True)}


def _cell_rows(features: Sequence[Feature], node: Node, branch_rows: Array) -> Array:
    """Where only branches were counted: spread each one's rows over its cells as if the columns were independent."""
    margins = [np.bincount(bins.array(), features[bins.feature].counts, bins.size) + 1e-6 for bins in node.bins]
    cells = reduce(np.multiply.outer, [margin / margin.sum() for margin in margins]).ravel()
    within = cells / np.bincount(node.branch_of_cell, cells)[node.branch_of_cell]
    return (within * (branch_rows[node.branch_of_cell] + _NEXT_TO_NONE)).reshape(node.shape)


def table_contributions(points: Array, rows: Array) -> Iterator[Array]:
    """Each axis's exact contribution in tables with so many training `rows` in their cells. Axis 0 counts tables."""
    axes = tuple(range(1, points.ndim))
    weights = rows / rows.sum(axes, keepdims=True)

    def expected(known: tuple[int, ...]) -> Array:
        """The mean points of the training rows, had they all a given row's bins on the known axes."""
        others = tuple(axis for axis in axes if axis not in known)
        return (points * weights.sum(known, keepdims=True)).sum(others, keepdims=True)

    n = max(1, sum(math.prod(points.shape[1 : axis + 1]) <= MOST_LEADING_CELLS for axis in axes[:MOST_LEADING]))
    values = {known: expected(known) for size in range(n + 1) for known in combinations(axes[:n], size)}
    for axis in axes[:n]:
        yield sum(  # type: ignore[misc]
            (value - values[tuple(other for other in known if other != axis)]) / (n * math.comb(n - 1, len(known) - 1))
            for known, value in values.items()
            if axis in known
        )
    before = values[axes[:n]]
    for axis in axes[n:]:
        after = expected(axes[:axis])
        yield after - before
        before = after
