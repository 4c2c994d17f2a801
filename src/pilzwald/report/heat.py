"""The correlation table of two columns, as a heat map."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.encoding import Encoder, encode_table
from pilzwald.insight.ranking import ratio
from pilzwald.insight.scored import Scored, class_words
from pilzwald.insight.words import condition_words, text_words
from pilzwald.model.conditions import condition
from pilzwald.model.forest import Forest
from pilzwald.model.schema import MISSING
from pilzwald.model.tree import Bins, Tree
from pilzwald.report.drawing import briefly, strongest_first

MOST_BINS = 6


def heat_map(scored: Scored, names: Sequence[str], sought: int) -> dict[str, Any] | None:
    """With the bins of the strongest node that cuts on both columns. None if no node does."""
    forest = scored.forest
    if not (found := _strongest_node(forest, names)):
        return None
    tree, axes = found
    target = sought if len(forest.classes) == 2 else tree.target
    codes = encode_table([Encoder(forest.features[bins.feature]) for bins in axes], scored.table)[:, scored.rows]
    down, across = axes
    cells = down.array()[codes[0]].astype(np.intp) * across.size + across.array()[codes[1]]
    rows, hits = (
        np.bincount(cells, scored.weights * each, down.size * across.size).reshape(down.size, across.size)
        for each in (1, scored.labels == target)
    )
    # The fullest bins, in their own order.
    shown = [
        sorted(bin_ for bin_ in np.argsort(-sums, kind="stable")[:MOST_BINS] if sums[bin_])
        for sums in (rows.sum(axis=1), rows.sum(axis=0))
    ]
    rates = [[ratio(hits[i, j], rows[i, j]) for j in shown[1]] for i in shown[0]]
    hottest = max(rate or 0 for line in rates for rate in line) or 1
    return {
        "columns": [text_words(forest.features[bins.feature].name) for bins in axes],
        "sought": class_words(forest.target, forest.classes[target]),
        "down": _bin_words(forest, down, shown[0], codes[0]),
        "across": _bin_words(forest, across, shown[1], codes[1]),
        "cells": [
            [{"rows": rows[i, j], "rate": r, "heat": (r or 0) / hottest} for j, r in zip(shown[1], line, strict=True)]
            for i, line in zip(shown[0], rates, strict=True)
        ],
    }


def _bin_words(forest: Forest, bins: Bins, shown: list[int], codes: Array) -> list[str]:
    conditions = [condition(forest.features[bins.feature], bins.array() == bin_) for bin_ in shown]
    return list(map(condition_words, conditions if (codes == MISSING).any() else map(briefly, conditions)))


def _strongest_node(forest: Forest, names: Sequence[str]) -> tuple[Tree, list[Bins]] | None:
    """Its tree, and its bins of the two columns, the finer first since a page has more room downwards."""
    for tree in strongest_first(forest):
        for node in tree.nodes:
            axes = [bins for bins in node.bins if forest.features[bins.feature].name in names]
            if len(axes) == 2:
                return tree, sorted(axes, key=lambda bins: -bins.size)
    return None
