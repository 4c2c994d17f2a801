import numpy as np
import pytest

from pilzwald.scoring.routing import BLOCK, add_axis
from pilzwald.scoring.scorer import Adder, best_classes, probabilities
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
    forest = train_quickly(mixed_table(n_classes=3)).forest
    rng = np.random.default_rng(0)
    codes = np.array([rng.integers(0, feature.n_codes, BLOCK + 5) for feature in forest.features], np.uint16)
    expected = np.zeros((3, BLOCK + 5), int)
    for tree in forest.trees:
        expected[tree.target] += [naive_points(tree, row) for row in codes.T.tolist()]
    assert Adder(forest.trees, range(3), range(len(codes))).totals(codes).tolist() == expected.tolist()


def test_a_table_scored_in_batches_equals_its_rows_scored_alone():
    model, table = train_quickly(mixed_table()), mixed_table(20_000, seed=1)
    together = model.predict_proba(table)
    for row in (0, 4999, 5000, 12_345, 19_999):
        assert model.predict_proba(table.slice(row, 1)).tolist() == [together[row].tolist()]


def test_huge_scores_give_finite_probabilities():
    assert probabilities(np.array([[800.0, -800.0]])) == pytest.approx(np.array([[0, 1], [1, 0]]))
    assert probabilities(np.array([[800.0], [-800.0], [800.0]])) == pytest.approx(np.array([[0.5, 0, 0.5]]))


def test_a_tie_goes_to_the_first_class():
    second, first = (train_quickly(mixed_table(), positive=label).forest for label in "ba")
    assert best_classes(second, np.array([[0, 1, -1]])).tolist() == [0, 1, 0]
    assert best_classes(first, np.array([[0, 1, -1]])).tolist() == [0, 0, 1]
    assert best_classes(train_quickly(mixed_table(n_classes=3)).forest, np.array([[1], [5], [5]])).tolist() == [1]
