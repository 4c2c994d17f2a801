"""Each column's contribution to a row's points, and the strongest of them."""

from collections.abc import Sequence

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.model.shares import ScoreShares
from pilzwald.model.tree import Tree
from pilzwald.scoring.routing import BLOCK, Routes, find_spores, lay_out


class Contributor:
    """Adds up the shares of one score for encoded rows. A place is a cell or a spore, as the shares have it."""

    def __init__(self, score: ScoreShares, used_features: Sequence[int]) -> None:
        row_of_feature = {feature: row for row, feature in enumerate(used_features)}
        trees = [_with_places_as_spores(tree) for tree, _ in score.trees]
        self._routes = lay_out(trees, row_of_feature)
        terms, flat = [], [np.empty(0, np.int32)]
        first_place = start = 0
        for number, (tree, (_, shares)) in enumerate(zip(trees, score.trees, strict=True)):
            shape = tree.nodes[0].shape if len(tree.nodes) == 1 else tree.points.shape
            for feature, share in shares.items():
                terms.append((number, row_of_feature[feature], start - first_place))
                flat.append(np.broadcast_to(share, shape).ravel())
                start += len(tree.points)
            first_place += len(tree.points)
        self._terms, self._shares = np.array(terms, np.int64).reshape(-1, 3), np.concatenate(flat)

    def contributions(self, codes: Array) -> Array:
        """int32 [used feature, row]"""
        totals = np.zeros(codes.shape, np.int32)
        add_shares(self._routes, self._terms, self._shares, np.ascontiguousarray(codes), totals)
        return totals


def _with_places_as_spores(tree: Tree) -> Tree:
    if len(tree.nodes) > 1:
        return tree
    cells = np.arange(len(tree.nodes[0].branch_of_cell), dtype=np.int32)
    return tree._replace(nodes=(tree.nodes[0]._replace(branch_of_cell=cells, children=~cells),), points=cells)


@kernel
def add_shares(routes: Routes, terms: Array, shares: Array, codes: Array, totals: Array) -> None:
    """`terms[term]` is a tree, a row of `totals`, and where `shares` would hold spore 0. Terms are sorted by tree."""
    for start in range(0, totals.shape[1], BLOCK):
        spores = np.empty(min(BLOCK, totals.shape[1] - start), np.uint32)
        for term in range(len(terms)):
            if term == 0 or terms[term, 0] != terms[term - 1, 0]:
                find_spores(routes, terms[term, 0], codes, start, spores)
            own, table = totals[terms[term, 1], start : start + BLOCK], shares[terms[term, 2] :]
            for i in range(len(spores)):
                own[i] += table[spores[i]]


@kernel
def strongest(contributions: Array, signs: Array, top: int) -> Array:
    """[rank, row]: the features with the largest `contributions[feature, row] * signs[row]` above 0, and then -1.

    Of equal ones, the first feature comes first.
    """
    ranked = np.full((top, len(signs)), -1, np.int32)
    pushes = np.empty(top, np.int32)
    for row in range(len(signs) if top else 0):
        pushes[:] = 0
        for feature in range(len(contributions)):
            push, rank = contributions[feature, row] * signs[row], top - 1
            if push <= pushes[rank]:
                continue
            while rank and push > pushes[rank - 1]:
                pushes[rank], ranked[rank, row] = pushes[rank - 1], ranked[rank - 1, row]
                rank -= 1
            pushes[rank], ranked[rank, row] = push, feature
    return ranked
