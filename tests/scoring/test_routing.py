import numpy as np
import pytest

from pilzwald.objectives import LogLoss
from pilzwald.scoring.adding import Adder, LeafCounter
from pilzwald.scoring.routing import BLOCK, add_axis
from tests.engines.forests import random_model
from tests.tables import mixed_table, train_quickly


def naive_points(tree, codes):
    child = 0 if tree.nodes else ~0
    while child >= 0:
        node, cell = tree.nodes[child], 0
        for bins in node.bins:
            cell = cell * bins.size + bins.of_code[codes[bins.feature]]
        child = node.children[node.branch_of_cell[cell]]
    return tree.points[~child]


@pytest.mark.parametrize("n_rows", [3, 500])
@pytest.mark.parametrize("n_codes", [2, 8, 100])
@pytest.mark.parametrize("rising", [False, True])
def test_adding_an_axis_equals_a_look_up(n_rows, n_codes, rising):
    rng = np.random.default_rng(0)
    of_code, codes = rng.integers(0, 4, n_codes).astype(np.uint8), rng.integers(0, n_codes, n_rows).astype(np.uint16)
    if rising:
        of_code[1:].sort()
    cells = rng.integers(0, 1000, n_rows).astype(np.uint16)
    expected = cells * 4 + of_code[codes]
    add_axis(cells, codes, of_code, 4)
    assert cells.tolist() == expected.tolist()


def test_adding_points_equals_walking_each_tree_row_by_row():
    forest = random_model(0, n_classes=3, depths=(0, 1, 4)).forest
    rng = np.random.default_rng(0)
    codes = np.array([rng.integers(0, feature.n_codes, BLOCK + 5) for feature in forest.features], np.uint16)
    expected = np.zeros((3, BLOCK + 5), int)
    for term in forest.single_terms:
        tree = term.as_tree()
        expected[tree.output] += [naive_points(tree, row) for row in codes.T.tolist()]
    adder = Adder.of_points(forest.terms, 3, range(len(codes)))
    assert adder.totals(codes).tolist() == expected.tolist()
    assert adder.totals(codes[:, :5]).tolist() == expected[:, :5].tolist()


def test_sums_by_leaf_equal_those_of_walking_each_tree():
    forest, rng = random_model(1, n_classes=3, n_trees=6, depths=(3,)).forest, np.random.default_rng(0)
    codes = np.array([rng.integers(0, feature.n_codes, BLOCK + 5) for feature in forest.features], np.uint16)
    weights, amounts, counter = (
        rng.random(BLOCK + 5),
        rng.random((3, BLOCK + 5)),
        LeafCounter(forest.terms, range(len(codes))),
    )
    for tree, found in zip(forest.terms, counter.by_term(counter.sums(codes, weights, [amounts])), strict=True):
        leaves = [naive_points(tree._replace(points=range(len(tree.points))), row) for row in codes.T.tolist()]
        expected = [np.bincount(leaves, own, len(tree.points)) for own in (weights, weights * amounts[tree.output])]
        assert found == pytest.approx(np.array(expected))


def test_a_table_scored_in_batches_equals_its_rows_scored_alone():
    model, table = train_quickly(mixed_table()), mixed_table(20_000, seed=1)
    together = model.predict_proba(table)
    for row in (0, 4999, 5000, 12_345, 19_999):
        assert model.predict_proba(table.slice(row, 1)).tolist() == [together[row].tolist()]


TWO, THREE = LogLoss(("a", "b"), 1), LogLoss(("a", "b", "c"))


def test_huge_scores_give_finite_probabilities():
    assert TWO.probabilities(np.array([[800.0, -800.0]])) == pytest.approx(np.array([[0, 1], [1, 0]]))
    assert THREE.probabilities(np.array([[800.0], [-800.0], [800.0]])) == pytest.approx(np.array([[0.5, 0, 0.5]]))


def test_a_tie_goes_to_the_first_class():
    assert TWO.best_classes(np.array([[0, 1, -1]])).tolist() == [0, 1, 0]
    assert LogLoss(("a", "b"), 0).best_classes(np.array([[0, 1, -1]])).tolist() == [0, 0, 1]
    assert THREE.best_classes(np.array([[1], [5], [5]])).tolist() == [1]
