"""The top of one tree, as nested boxes."""

from dataclasses import dataclass, field, replace

import numpy as np

from pilzwald.explain.words import box_words, condition_words, text_words
from pilzwald.model.conditions import Condition, branch_conds
from pilzwald.model.features import MISSING
from pilzwald.model.forest import Forest
from pilzwald.model.terms import Tree

MOST_BRANCHES = 8
MOST_LEVELS = 3
MOST_BOXES = 24  # A further level is drawn only if all of it fits.


@dataclass
class Box:
    """A node or a spore, with the branch that leads to it."""

    alternatives: list[str]
    rows: float
    rate: float | None
    score: float | None = None  # Of a spore.
    columns: list[str] = field(default_factory=list)  # Of a node.
    below: list["Box"] = field(default_factory=list)
    hidden: int = 0  # Branches that are not drawn: empty ones, and those beyond the limits.


def strongest_first(forest: Forest) -> list[Tree]:
    """By how much the points of the training rows differ."""

    def spread(tree: Tree) -> float:
        rows = tree.statistics.weights
        return float(np.abs(tree.points - tree.points @ rows / (rows.sum() or 1)) @ rows)

    return sorted((term.as_tree() for term in forest.explained_terms), key=spread, reverse=True)


def drawn_tree(forest: Forest, tree: Tree) -> Box:
    sums = _sums(tree)

    def box(child: int, alternatives: list[str]) -> tuple[int, Box]:
        weight, total = sums[child]
        made = Box(alternatives, weight, total / weight if weight else None)
        if child < 0:
            made.score = float(forest.objective.effects(tree.points[~child], forest.scale))
        else:
            node = tree.nodes[child]
            made.columns = [text_words(forest.features[bins.feature].name) for bins in node.bins]
            made.hidden = len(node.children)
        return child, made

    level = [box(0, ["All training rows"])]
    root, room = level[0][1], MOST_BOXES
    for _ in range(MOST_LEVELS):
        room -= sum(min(above.hidden, MOST_BRANCHES) for _, above in level)
        if room < 0:
            break
        nodes, level = [(tree.nodes[child], above) for child, above in level if child >= 0], []
        for node, above in nodes:
            children = node.children.tolist()
            rows = [sums[child][0] for child in children]
            largest = sorted(np.flatnonzero(rows).tolist(), key=lambda branch: -rows[branch])[:MOST_BRANCHES]
            conds = branch_conds(forest.features, node)
            for branch in sorted(largest):
                level.append(box(children[branch], _alternatives(conds[branch].alternatives)))
                above.below.append(level[-1][1])
            above.hidden -= len(largest)
    return root


def _alternatives(alternatives: tuple[tuple[Condition, ...], ...]) -> list[str]:
    """Without "or missing" where no training row was, which would double the words."""
    return [box_words([one if one.feature.counts[MISSING] else briefly(one) for one in box]) for box in alternatives]


def briefly(condition: Condition) -> Condition:
    """Without "or missing". "is missing" stays."""
    plain = replace(condition, missing=False)
    return condition if condition_words(plain).endswith(" is not missing") else plain


def _sums(tree: Tree) -> dict[int, tuple[float, float]]:
    """The weight and the sum of the targets of each node and each `~spore`."""
    sums = {~spore: pair for spore, pair in enumerate(zip(*(own.tolist() for own in tree.statistics), strict=True))}
    for number in reversed(range(len(tree.nodes))):
        weights, totals = zip(*(sums[child] for child in tree.nodes[number].children.tolist()), strict=True)
        sums[number] = sum(weights), sum(totals)
    return sums
