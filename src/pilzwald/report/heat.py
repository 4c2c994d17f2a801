"""The correlation table of two columns, as a heat map."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from pilzwald.arrays import Array
from pilzwald.evaluation.cells import Grid, count_cells
from pilzwald.evaluation.ranking import ratio
from pilzwald.execution.aggregate import ScoredRows
from pilzwald.explain.words import class_words, condition_words, text_words
from pilzwald.model.conditions import condition
from pilzwald.model.forest import Forest
from pilzwald.model.terms import Bins, Tree
from pilzwald.objectives import LogLoss
from pilzwald.report.drawing import briefly, strongest_first

MOST_MAPS = 4
MOST_BINS = 6


def heat_maps(scored: ScoredRows, unit: float, pairs: Iterable[Sequence[str]], sought: int) -> list[dict[str, Any]]:
    """For the first pairs of columns that a node cuts on together, with the bins of the strongest such node."""
    forest, grids = scored.forest, []
    for tree, axes in islice(filter(None, (_strongest_node(forest, names) for names in pairs)), MOST_MAPS):
        # Two more axes tell whether any value is missing.
        missing = [Bins(bins.feature, 2, b"\1".ljust(len(bins.of_code), b"\0")) for bins in axes]
        grids.append(Grid((*axes, *missing), sought if len(forest.subjects) == 1 else tree.output))
    counted = count_cells(scored, grids) if grids else []
    return [_heat_map(forest, grid, sums * unit) for grid, sums in zip(grids, counted, strict=True)]


def _heat_map(forest: Forest, grid: Grid, counted: Array) -> dict[str, Any]:
    down, across = axes = grid.axes[:2]
    counted = counted.reshape(3, down.size, across.size, 2, 2)
    _, rows, hits = counted.sum(axis=(3, 4))
    # The fullest bins, in their own order.
    shown = [
        sorted(bin_ for bin_ in np.argsort(-sums, kind="stable")[:MOST_BINS] if sums[bin_])
        for sums in (rows.sum(axis=1), rows.sum(axis=0))
    ]
    rates = [[ratio(hits[i, j], rows[i, j]) for j in shown[1]] for i in shown[0]]
    known = [rate for line in rates for rate in line if rate is not None]
    coldest = 0 if isinstance(forest.objective, LogLoss) else min(known)
    span = max(known) - coldest or 1
    return {
        "columns": [text_words(forest.features[bins.feature].name) for bins in axes],
        "sought": isinstance(forest.objective, LogLoss) and class_words(forest.target, forest.classes[grid.target]),
        "down": _bin_words(forest, down, shown[0], counted[..., 1, :].any()),
        "across": _bin_words(forest, across, shown[1], counted[..., 1].any()),
        "cells": [
            [
                {"rows": rows[i, j], "rate": r, "heat": 0 if r is None else (r - coldest) / span}
                for j, r in zip(shown[1], line, strict=True)
            ]
            for i, line in zip(shown[0], rates, strict=True)
        ],
    }


def _bin_words(forest: Forest, bins: Bins, shown: list[int], any_missing: np.bool_) -> list[str]:
    conditions = [condition(forest.features[bins.feature], bins.array() == bin_) for bin_ in shown]
    return list(map(condition_words, conditions if any_missing else map(briefly, conditions)))


def _strongest_node(forest: Forest, names: Sequence[str]) -> tuple[Tree, list[Bins]] | None:
    """Its tree, and its bins of the two columns, the finer first since a page has more room downwards."""
    for tree in strongest_first(forest):
        for node in tree.nodes:
            axes = [bins for bins in node.bins if forest.features[bins.feature].name in names]
            if len(axes) == 2:
                return tree, sorted(axes, key=lambda bins: -bins.size)
    return None
