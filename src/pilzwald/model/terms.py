"""The terms whose points a model adds up: tables, and classic trees.

A table, like a tree's node, looks at a combination of features. Each feature's codes are grouped into bins, and one
bin from each makes a cell. Cells are numbered like the entries of a C-ordered array, the last feature fastest.
In a tree each cell belongs to a branch, and each branch leads to a later node or to a spore.

A *leaf* is what has points: a table's cell, or a tree's spore.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array

RESIDUAL = "n"


class Bins(NamedTuple):
    """One feature's bins in one node: byte `c` of `of_code` is the bin of code `c`.

    The bins of an ordered feature rise with its values. Its missing code shares one of them or
    has the last bin to itself.
    """

    feature: int
    size: int
    of_code: bytes

    def array(self) -> Array:
        return np.frombuffer(self.of_code, np.uint8)

    def cut_numbers(self) -> list[int]:
        """For an ordered feature, which of its cuts part these bins."""
        return [self.of_code.index(bin_, 1) - 2 for bin_ in range(1, self.of_code[-1] + 1)]


class Node(NamedTuple):
    bins: tuple[Bins, ...]
    branch_of_cell: Array
    children: Array  # For each branch, a node's number, or `~spore`, which is negative.
    branch_names: tuple[str, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(bins.size for bins in self.bins)


Path = tuple[tuple[Node, int], ...]


class Statistics(NamedTuple):
    """Of the training rows in each leaf. They describe the rows, and hold whatever the points are."""

    weights: Array  # [leaf]
    sums: Array  # Of the weighted targets, shaped as the points are. For a class, that is the weight of its rows.


NO_STATISTICS = Statistics(np.empty(0), np.empty(0))  # Of a term that only numbers or looks up.


class Tree(NamedTuple):
    """Node 0 is the root; a tree without nodes is one spore."""

    output: int
    nodes: tuple[Node, ...]
    points: Array  # [spore]
    statistics: Statistics = NO_STATISTICS

    @property
    def combinations(self) -> tuple[tuple[Bins, ...], ...]:
        return tuple(node.bins for node in self.nodes)

    def as_tree(self) -> "Tree":
        return self

    def paths(self) -> Iterator[tuple[int, Path]]:
        """Each spore, from left to right, with the nodes and branches that lead to it."""
        pending: list[tuple[int, Path]] = [(0 if self.nodes else ~0, ())]
        while pending:
            child, path = pending.pop()
            if child < 0:
                yield ~child, path
                continue
            node = self.nodes[child]
            branches = list(enumerate(node.children.tolist()))
            pending += [(below, (*path, (node, branch))) for branch, below in reversed(branches)]


class TableTerm(NamedTuple):
    output: int | None  # None for all.
    bins: tuple[Bins, ...]
    points: Array  # [cell], or for all outputs [output, cell]
    statistics: Statistics = NO_STATISTICS
    has_residual: bool = False  # As a tree, it keeps the cells without rows apart.

    @property
    def combinations(self) -> tuple[tuple[Bins, ...], ...]:
        return (self.bins,) if self.bins else ()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(bins.size for bins in self.bins)

    def as_tree(self) -> Tree:
        """For one output: one node, whose spores are the cells of equal points."""
        output, (weights, sums) = self.output or 0, self.statistics
        if not self.bins:
            return Tree(output, (), self.points, self.statistics)
        empty = (weights == 0) & (self.points == 0) if self.has_residual else np.zeros(len(self.points), bool)
        points = np.unique(self.points[~empty])
        branches = np.where(empty, len(points), points.searchsorted(self.points)).astype(np.int32)
        names = numbered(len(points)) + (RESIDUAL,) * bool(empty.any())
        node = Node(self.bins, branches, ~np.arange(len(names), dtype=np.int32), names)
        statistics = (
            Statistics(*(np.bincount(branches, own) for own in (weights, sums))) if len(sums) else NO_STATISTICS
        )
        return Tree(output, (node,), np.append(points, 0)[: len(names)], statistics)


Term = TableTerm | Tree


def split_by_output(term: Term) -> list[Term]:
    """A table for all outputs, as one for each."""
    if isinstance(term, Tree) or term.output is not None:
        return [term]
    weights, sums = term.statistics
    return [
        term._replace(output=output, points=points, statistics=Statistics(weights, sums[output]))
        for output, points in enumerate(term.points)
    ]


def leaf_numbers(term: Term) -> Term:
    """With each leaf's number in place of its points."""
    return term._replace(output=term.output or 0, points=np.arange(term.points.shape[-1], dtype=np.int32))


def lookup_table(axes: tuple[Bins, ...], values: Array) -> TableTerm:
    """A table that gives these values, on just the axes along which they vary."""
    varying = [axis for axis in range(values.ndim) if np.ptp(values, axis=axis).any()] or [0]
    kept = values[tuple(slice(None) if axis in varying else 0 for axis in range(values.ndim))]
    bins = tuple(axes[axis] for axis in varying)
    return TableTerm(0, bins, np.broadcast_to(kept, [own.size for own in bins]).ravel())


@cache
def numbered(count: int) -> tuple[str, ...]:
    """The names of so many merged branches."""
    return tuple(map(str, range(count)))


def spore_score(t: float, u: float, all_t: float, all_u: float) -> float:
    """The classic score: how far a spore leans, as if both sides were equally large, weakened if it is small."""
    size = t + u
    mass = t * all_u + u * all_t
    if mass == 0:
        return 0.0
    factor = 1 - math.log(size) / size if size >= 2 else 0.5
    return factor * (t * all_u - u * all_t) / mass
