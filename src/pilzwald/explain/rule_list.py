"""Finding a forest's rules, as arrays: a model of many classes has hundreds of thousands.

A table is spelt out as ANDs of conditions. That would explode for a deep classic tree, so
there each spore is one rule, with alternatives in it.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from pilzwald.arrays import Array
from pilzwald.model.conditions import passing_codes
from pilzwald.model.forest import Forest
from pilzwald.model.terms import Bins, Node, TableTerm, Tree
from pilzwald.model.tiling import Tiles, tile

ANY = -1  # In place of a condition's number.


class RuleList(NamedTuple):
    """In the order of `Forest.explained_terms`. The arrays have an entry for each rule."""

    terms: Array
    spores: Array
    points: Array
    weights: Array
    sums: Array
    boxes: Array  # [rule, axis] numbers of `conditions`, if the rule's term is a table
    conditions: list[tuple[int, bytes]]  # A feature, and for each of its codes whether it passes.


_known: WeakKeyDictionary[Forest, RuleList] = WeakKeyDictionary()


def rule_list(forest: Forest) -> RuleList:
    if forest not in _known:
        tiled, whole = _tile_rules(forest), _spore_rules(forest)
        padding = np.full((len(whole[0]), tiled.boxes.shape[1]), ANY)
        columns = [np.concatenate(pair) for pair in zip(tiled[:-1], (*whole, padding), strict=True)]
        order = np.flatnonzero(columns[2])
        order = order[columns[0][order].argsort(kind="stable")]
        _known[forest] = RuleList._make([*(column[order] for column in columns), tiled.conditions])
    return _known[forest]


def _spore_rules(forest: Forest) -> tuple[Array, ...]:
    """The first five fields of a `RuleList`, for the trees."""
    rules = [
        (number, spore, tree.points[spore], *(own[spore] for own in tree.statistics))
        for number, tree in enumerate(forest.explained_terms)
        if isinstance(tree, Tree) or not tree.bins
        for spore, _ in tree.as_tree().paths()
    ]
    columns = np.array(rules, float).reshape(-1, 5).T
    return *columns[:3].astype(int), *columns[3:]


def _tile_rules(forest: Forest) -> RuleList:
    """Tiles of several tables that hold the same rows become one rule, which names the first of those tables."""
    tables = {n: term for n, term in enumerate(forest.explained_terms) if isinstance(term, TableTerm) and term.bins}
    if not tables:
        return RuleList._make([*np.empty((5, 0), int), np.empty((0, 0), int), []])
    trees = [table.as_tree() for table in tables.values()]
    nodes = [tree.nodes[0] for tree in trees]
    tiles = tile(forest.features, nodes)
    of_cell = np.hstack([(table.points, *table.statistics) for table in tables.values()])
    points = np.zeros(len(tiles.nodes), int)
    points[tiles.of_cell] = of_cell[0]
    weights, sums = (np.bincount(tiles.of_cell, own) for own in of_cell[1:])
    boxes, conditions = _boxes(nodes, tiles)

    scoring = np.flatnonzero(points)
    alike = np.array([tree.output for tree in trees])[tiles.nodes[scoring]]
    for column in np.sort(boxes[scoring]).T:
        alike = np.unique(alike * (len(conditions) + 1) + column, return_inverse=True)[1]
    firsts = scoring[np.unique(alike, return_index=True)[1]]
    summed = np.zeros(len(points), int)
    summed[firsts] = np.bincount(alike, points[scoring])
    return RuleList(np.array(list(tables))[tiles.nodes], tiles.branches, summed, weights, sums, boxes, conditions)


def _boxes(nodes: list[Node], tiles: Tiles) -> tuple[Array, list[tuple[int, bytes]]]:
    """The last two fields of a `RuleList`. Conditions that pass the same codes get the same number."""
    numbers: dict[Bins, int] = {}
    axes = np.full((len(nodes), tiles.bins.shape[1]), ANY)
    for own, node in zip(axes, nodes, strict=True):
        own[: len(node.bins)] = [numbers.setdefault(bins, len(numbers)) for bins in node.bins]
    all_bins, axes = list(numbers), axes[tiles.nodes]
    masks, mask_numbers = np.unique(tiles.bins[axes != ANY], return_inverse=True)
    pairs, pair_numbers = np.unique(axes[axes != ANY] * len(masks) + mask_numbers, return_inverse=True)
    conditions: dict[tuple[int, bytes], int] = {}
    of_pair = []
    for number, mask in zip((pairs // len(masks)).tolist(), masks[pairs % len(masks)].tolist(), strict=True):
        passes = passing_codes(all_bins[number], mask)
        of_pair.append(
            conditions.setdefault((all_bins[number].feature, passes), len(conditions)) if 0 in passes else ANY
        )
    axes[axes != ANY] = np.array(of_pair)[pair_numbers]
    return axes, list(conditions)
