"""The model as rules: for each class, a base and the scores of all rules that a row meets add up to its score.

A boosted tree is spelt out as ANDs of conditions. That would explode for a deep classic tree, so
there each spore is one rule, with alternatives in it.
"""

from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pilzwald.errors import PilzwaldError
from pilzwald.insight.words import box_words, path_words, text_words
from pilzwald.model.conditions import Cond, Tile, branch_cond, conditions, tile_box, tiles
from pilzwald.model.forest import Forest, label_text
from pilzwald.model.tree import Bins, Path


class _Rule(NamedTuple):
    tree: int
    points: int
    t: float
    u: float
    path: Path
    tile: Tile | None  # The part of the path's one branch, if it is spelt out.


def count_rules(forest: Forest) -> int:
    return len(_summed_rules(forest))


def rules_table(forest: Forest, most: int | None = None) -> pa.Table:
    """Most important first: by how far a rule moves the training rows apart."""
    totals = [float(tree.t.sum() + tree.u.sum()) or 1.0 for tree in forest.trees]

    def importance(rule: _Rule) -> float:
        share = (rule.t + rule.u) / totals[rule.tree]
        return rule.points**2 * share * (1 - share)

    if most is not None and most < 0:
        raise PilzwaldError(f"Cannot list {most} rules.")
    rules = sorted(_summed_rules(forest), key=importance, reverse=True)[:most]
    known: dict[tuple[int, int], Cond] = {}
    digits = _digits(forest)
    columns = {
        "rule": pa.array([_words(forest, rule, known) for rule in rules], pa.string()),
        "class": pa.array(forest.classes).take(
            pa.array([forest.trees[rule.tree].target for rule in rules], pa.int32())
        ),
        "score": pa.array([round(rule.points * forest.scale, digits) for rule in rules], pa.float64()),
        "points": pa.array([rule.points for rule in rules], pa.int64()),
        "rows": pa.array([rule.t + rule.u for rule in rules], pa.float64()),
        "target_rate": pa.array(
            [rule.t / (rule.t + rule.u) if rule.t + rule.u else None for rule in rules], pa.float64()
        ),
        "tree": pa.array([rule.tree for rule in rules], pa.int64()),
        "depth": pa.array([".".join(node.branch_names[b] for node, b in rule.path) for rule in rules], pa.string()),
    }
    return pa.table(columns)


def bases(forest: Forest) -> list[float]:
    """For each scored class, the score of a row that meets no rule."""
    return [round(intercept * forest.scale, _digits(forest)) for intercept in forest.intercepts]


def rules_text(forest: Forest, most: int | None = None) -> str:
    """The bases and the rules, a line each, with every digit that adding up by hand needs."""
    digits, used = _digits(forest), forest.summary.class_totals
    lines = [
        (base, sum(used), used[target] / sum(used), forest.classes[target], "every row starts here")
        for target, base in zip(forest.scored_classes, bases(forest), strict=True)
    ]
    lines += [
        (r["score"], r["rows"], r["target_rate"], r["class"], r["rule"]) for r in rules_table(forest, most).to_pylist()
    ]
    names = {label: text_words(label_text(label)) for _, _, _, label, _ in lines}
    name_width, rows_width = max(map(len, names.values())), max(len(f"{line[1]:,.0f}") for line in lines)
    return "\n".join(
        f"{score:+.{digits}f}  {rows:>{rows_width},.0f} rows, {rate or 0:>4.0%} {names[label]:<{name_width}}  {words}"
        for score, rows, rate, label, words in lines
    )


def with_bases(forest: Forest, rules: pa.Table) -> pa.Table:
    """For a file, which must be enough to score with: first a row for each base."""
    first = [
        {"rule": "every row starts here", "class": forest.classes[target], "score": base, "points": points}
        for target, base, points in zip(forest.scored_classes, bases(forest), forest.intercepts, strict=True)
    ]
    return pa.concat_tables([pa.Table.from_pylist(first, rules.schema), rules])


def _digits(forest: Forest) -> int:
    return max(0, -int(Decimal(repr(forest.scale)).as_tuple().exponent))


def _summed_rules(forest: Forest) -> list[_Rule]:
    """Rules of several trees that hold for the same rows become one, which names the first of those trees."""

    @cache
    def condition_key(bins: Bins, chosen: int) -> tuple[int, bytes] | None:
        passes = bins.of_code.translate(bytes(chosen >> bin_ & 1 for bin_ in range(bins.size)).ljust(256))
        return None if all(passes) else (bins.feature, passes)

    summed: dict[object, _Rule] = {}
    for rule in _all_rules(forest):
        key: object = len(summed)
        if rule.tile:
            box = frozenset(filter(None, map(condition_key, rule.path[0][0].bins, rule.tile.bins)))
            key = forest.trees[rule.tree].target, box
        earlier = summed.get(key)
        summed[key] = earlier._replace(points=earlier.points + rule.points) if earlier else rule
    return [rule for rule in summed.values() if rule.points]


def _all_rules(forest: Forest) -> Iterator[_Rule]:
    for number, tree in enumerate(forest.trees):
        points = tree.points.tolist()
        if tree.table is None:
            for spore, path in tree.paths():
                if points[spore]:
                    yield _Rule(number, points[spore], float(tree.t[spore]), float(tree.u[spore]), path, None)
            continue
        node, (t, u) = tree.nodes[0], tree.table.tolist()
        spores = (~node.children).tolist()
        for tile in tiles(forest.features, node, np.flatnonzero(tree.points[spores][node.branch_of_cell])):
            counts = sum(t[cell] for cell in tile.cells), sum(u[cell] for cell in tile.cells)
            yield _Rule(number, points[spores[tile.branch]], *counts, ((node, tile.branch),), tile)


def _words(forest: Forest, rule: _Rule, known: dict[tuple[int, int], Cond]) -> str:
    if rule.tile:
        box = tile_box(rule.path[0][0], rule.tile)
        return "never" if box is None else box_words(conditions(forest.features, box))
    for node, branch in rule.path:
        if (id(node), branch) not in known:
            known[id(node), branch] = branch_cond(forest.features, node, branch)
    return path_words([known[id(node), branch] for node, branch in rule.path])
