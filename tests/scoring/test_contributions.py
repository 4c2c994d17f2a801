"""The kernels against naive twins."""

import numpy as np

from pilzwald.explain.explainer import strongest
from pilzwald.model.contributions import forest_contributions
from pilzwald.scoring.adding import Adder
from tests.engines.forests import random_model


def naive_shares(tree, shares, codes):
    child = 0
    while child >= 0:
        node = tree.nodes[child]
        cell = tuple(bins.of_code[codes[bins.feature]] for bins in node.bins)
        child = node.children[node.branch_of_cell.reshape(node.shape)[cell]]
    if len(tree.nodes) > 1:
        return tree.points[~child], {feature: share[~child] for feature, share in shares.items()}
    return tree.points[~child], {feature: np.broadcast_to(share, node.shape)[cell] for feature, share in shares.items()}


def test_contributions_are_each_trees_shares_and_add_up_to_its_points():
    forest, rng = random_model(0, depths=(1, 1, 4), most_axes=7).forest, np.random.default_rng(0)
    codes = np.array([rng.integers(feature.n_codes, size=5000) for feature in forest.features], np.uint16)
    (score,) = forest_contributions(forest)
    found = Adder.of_contributions(score, range(len(codes))).totals(codes)
    for row in range(0, 5000, 71):
        expected, total = np.zeros(len(codes), int), forest.intercepts[0]
        for tree, shares in score.terms:
            points, own = naive_shares(tree.as_tree(), shares, codes[:, row])
            expected[list(own)] += list(own.values())
            total += points
        assert found[:, row].tolist() == expected.tolist()
        assert score.base + expected.sum() == total


def test_the_strongest_are_those_of_a_stable_sort():
    rng = np.random.default_rng(0)
    contributions, signs = rng.integers(-3, 4, (7, 300), np.int32), rng.choice([-1, 1], 300)
    for pushes, ranked in zip(
        (contributions * signs).T, strongest((contributions * signs).astype(np.int32), 4).T, strict=True
    ):
        order = [feature for feature in np.argsort(-pushes, kind="stable") if pushes[feature] > 0]
        assert ranked.tolist() == [*order, -1, -1, -1, -1][:4]
