"""The classic method as a whole, seen through the public model."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import log_loss

from pilzwald.learners.classic.tree import extend_cells, sort_by_branch
from tests.tables import mixed_table, parity_table, spores_reached, train_quickly


def accuracy(model, table):
    return (model.predict(table) == table["y"].to_numpy()).mean()


def depths(model):
    return [spore.depth for tree in model.trees for spore in tree.spores]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_causes", [2, 3])
def test_parity_among_twenty_noise_columns_is_solved_at_the_root(n_causes, seed):
    model = train_quickly(parity_table(n_causes, seed=seed), random_state=seed, max_nodes=None)
    for tree in model.trees:
        assert [spore.depth for spore in tree.spores] == ["0", "1", "n"]
        assert tree.spores[0].feature_names == [f"cause{i}" for i in range(n_causes)]
    assert accuracy(model, parity_table(n_causes, seed=99)) == 1


@pytest.mark.parametrize(("n_causes", "n_dims"), [(2, 1), (3, 1), (3, 2)])
def test_a_root_with_too_few_columns_does_not_solve_parity(n_causes, n_dims):
    model = train_quickly(parity_table(n_causes), n_dims=n_dims, max_depth=1)
    assert accuracy(model, parity_table(n_causes, seed=99)) < 0.55


def test_too_few_calcs_per_dim_do_not_reach_the_hidden_pair():
    model = train_quickly(parity_table(2), calcs_per_dim=1, max_depth=1)
    assert accuracy(model, parity_table(2, seed=99)) < 0.55


def test_one_column_that_says_all_is_not_joined_by_others():
    table = parity_table(1)
    model = train_quickly(table.append_column("copy", table["cause0"]))
    assert {len(spore.feature_names) for tree in model.trees for spore in tree.spores} == {1}


def test_many_categories_of_noise_do_not_beat_a_weak_true_column():
    rng = np.random.default_rng(0)
    weak = rng.random(3000) < 0.5
    table = {"noise": rng.integers(0, 600, 3000).astype(str), "weak": weak, "y": rng.random(3000) < 0.4 + 0.2 * weak}
    assert list(train_quickly(table, n_trees=5, n_dims=1, max_depth=1).features) == ["weak"]


def test_deep_nodes_draw_afresh_from_all_their_rows():
    # Each node halves the non-target rows, so a sample of 200 that was handed down would run dry at the fifth.
    bits = np.random.default_rng(0).random((8, 40_000)) < 0.5
    table = pa.table({f"bit{i}": column for i, column in enumerate(bits)} | {"y": bits.all(axis=0)})
    model = train_quickly(table, max_eval_fit=200, n_dims=1, max_nodes=8)
    assert "1.1.1.1.1.1.1.1" in depths(model)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_t_and_u_count_every_training_row_by_its_weight(n_classes):
    table, weights = mixed_table(400, n_classes=n_classes), np.random.default_rng(0).integers(0, 4, 400)
    model = train_quickly(table, sample_weight=weights, max_eval_fit=100, n_trees=1)
    assert model.features
    for tree in model.trees:
        counts = Counter()
        for row, weight in zip(table.to_pylist(), weights, strict=True):
            counts[spores_reached(tree, row)[0].depth, row["y"] == tree.target] += weight
        assert [(s.t, s.u) for s in tree.spores] == [
            (counts[s.depth, True], counts[s.depth, False]) for s in tree.spores
        ]


def test_a_first_seen_null_does_not_outrank_most_rows_when_the_target_is_rare():
    rng = np.random.default_rng(0)
    x = rng.normal(size=10_000)
    model = train_quickly({"x": x, "y": rng.random(10_000) < np.where(x > 1, 0.1, 0.005)})
    residual = spores_reached(model.trees[0], {"x": None})[0]
    assert (residual.depth, residual.score) == ("n", 0)
    null = model.predict_proba({"x": pa.array([None], pa.float64())})[0, 1]
    # It is "like the average row": near the base rate of 2%, and well below the rows at risk.
    assert 0.005 < null < 0.05
    assert null < np.median(model.predict_proba({"x": x[x > 1]})[:, 1])


def test_depth_is_the_path_of_branch_numbers_and_the_residual_comes_last():
    for tree in train_quickly(mixed_table(2000)).trees:
        paths = [spore.depth for spore in tree.spores]
        assert all(re.fullmatch(r"[01n](\.[01n])*", path) for path in paths)
        assert paths == sorted(set(paths))
        assert [len(spore.cond) for spore in tree.spores] == [len(path.split(".")) for path in paths]
        assert any("." in path for path in paths)


def test_a_lower_spore_diff_gives_more_branches_in_rising_order():
    x = np.random.default_rng(0).integers(0, 3, 6000)
    table = {"x": x, "y": np.random.default_rng(1).random(6000) < np.array([0.5, 0.9, 0.1])[x]}
    apart, merged = (train_quickly(table, spore_diff=gap, max_depth=1, n_trees=1) for gap in (0.1, 1))
    assert [spores_reached(apart.trees[0], {"x": x})[0].depth for x in (2, 0, 1, None)] == ["0", "1", "2", "n"]
    assert depths(merged) == ["0", "1", "n"]


def test_a_three_way_node_splits_its_neutral_branch_again():
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 3, 6000), rng.random(6000) < 0.5
    model = train_quickly({"a": a, "b": b, "y": np.where(a == 1, b, a == 2)}, neutral_faktor=0.2, n_dims=1, n_trees=1)
    assert depths(model) == ["l", "n.l", "n.n", "n.r", "r"]


@pytest.mark.parametrize("settings", [{"neutral_faktor": 1}, {"min_eval_fit": 301}])
def test_a_tree_that_may_not_split_is_one_spore(settings):
    (spore,) = train_quickly(mixed_table(600), **settings).trees[0].spores
    assert (spore.depth, spore.cond, spore.feature_names, spore.score) == ("", [], [], 0)


def test_max_depth_limits_each_path():
    model = train_quickly(mixed_table(3000), max_depth=2, max_nodes=100)
    assert max(len(depth.split(".")) for depth in depths(model)) == 2


@pytest.mark.parametrize("max_nodes", [1, 3, 8])
def test_max_nodes_limits_each_tree(max_nodes):
    model = train_quickly(mixed_table(3000), max_nodes=max_nodes)
    assert [len(tree.nodes) for tree in model.forest.terms] == [max_nodes] * 2


def test_the_last_node_goes_to_the_most_mixed_branch():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 20_000)) < 0.5
    chance = np.where(a, np.where(b, 0.95, 0.55), np.where(b, 0.1, 0.0))
    model = train_quickly({"a": a, "b": b, "y": rng.random(20_000) < chance}, n_dims=1, max_nodes=2, n_trees=1)
    assert depths(model) == ["0", "1.0", "1.1", "1.n", "n"]


@pytest.mark.parametrize(("n_classes", "targets"), [(2, "bb"), (3, "aabbcc")])
def test_each_class_gets_n_trees_and_two_classes_share_theirs(n_classes, targets):
    assert [tree.target for tree in train_quickly(mixed_table(n_classes=n_classes)).trees] == list(targets)


@pytest.mark.parametrize("shares", [[[0.98, 0.02], [0.7, 0.3]], [[0.7, 0.2, 0.1], [0.2, 0.2, 0.6]]])
def test_probabilities_are_calibrated_to_the_true_shares(shares):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, 40_000)
    y = (rng.random(40_000)[:, None] > np.cumsum(shares, axis=1)[x]).sum(axis=1)
    chances = train_quickly({"x": x, "y": y}).predict_proba({"x": [0, 1]})
    assert chances == pytest.approx(np.array(shares), abs=0.03)


def test_the_reported_loss_is_that_of_the_validation_rows():
    later = mixed_table(500, seed=1)
    model = train_quickly(mixed_table(), validation=later)
    expected = log_loss(later["y"].to_pylist(), model.predict_proba(later))
    assert model.forest.summary.quality.loss == pytest.approx(expected, abs=1e-3)
    assert sum(spore.t + spore.u for spore in model.trees[0].spores) == 600


def test_dividing_rows_equals_its_naive_twin():
    rng = np.random.default_rng(0)
    codes, rows = rng.integers(0, 9, (2, 300)).astype(np.uint16), rng.permutation(300)[:200].astype(np.uint32)
    of_code, branch_of_cell = rng.integers(0, 3, (2, 9)).astype(np.uint8), rng.integers(0, 4, 9).astype(np.int32)
    cells = np.zeros(200, np.int32)
    for axis in range(2):
        extend_cells(cells, rows, codes[axis], of_code[axis], 3)
    assert cells.tolist() == [3 * of_code[0, codes[0, row]] + of_code[1, codes[1, row]] for row in rows]
    ordered, bounds = sort_by_branch(rows, cells, branch_of_cell, 4)
    for branch in range(4):
        assert ordered[bounds[branch] : bounds[branch + 1]].tolist() == rows[branch_of_cell[cells] == branch].tolist()
