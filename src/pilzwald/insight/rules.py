"""The model as a table of rules."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from pilzwald.insight.words import path_words
from pilzwald.model.conditions import Cond, branch_cond
from pilzwald.model.forest import Forest
from pilzwald.model.tree import Tree

COLUMNS = ("rule", "class", "score", "points", "rows", "target_rate", "tree", "depth")


def rules_table(forest: Forest, most: int | None = None) -> pa.Table:
    """Most important first: by the points that a rule gives to all the training rows that it covers."""
    ranked = sorted(
        (-abs(points) * rows, number, spore)
        for number, tree in enumerate(forest.trees)
        for spore, (points, rows) in enumerate(zip(tree.points.tolist(), (tree.t + tree.u).tolist(), strict=True))
        if points
    )[:most]
    place = {(number, spore): place for place, (_, number, spore) in enumerate(ranked)}
    rules = sorted(
        (rule for number in {number for number, _ in place} for rule in _tree_rules(forest, number, place)),
        key=lambda rule: rule[0],
    )
    return pa.table({name: [rule[index] for rule in rules] for index, name in enumerate(COLUMNS, 1)})


def count_rules(forest: Forest) -> int:
    return sum(int(np.count_nonzero(tree.points)) for tree in forest.trees)


def _tree_rules(forest: Forest, number: int, place: dict[tuple[int, int], int]) -> Iterator[tuple[Any, ...]]:
    tree: Tree = forest.trees[number]
    known: dict[tuple[int, int], Cond] = {}
    for spore, path in tree.paths():
        if (number, spore) not in place:
            continue
        for node, branch in path:
            if (id(node), branch) not in known:
                known[id(node), branch] = branch_cond(forest.features, node, branch)
        words = path_words([known[id(node), branch] for node, branch in path])
        points, t, u = int(tree.points[spore]), float(tree.t[spore]), float(tree.u[spore])
        depth = ".".join(node.branch_names[branch] for node, branch in path)
        rate = t / (t + u) if t + u else None
        yield (
            place[number, spore],
            words,
            forest.classes[tree.target],
            points * forest.scale,
            points,
            t + u,
            rate,
            number,
            depth,
        )
