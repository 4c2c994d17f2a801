"""The boosted method, seen from outside."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

import pilzwald
from benchmarks import generated
from pilzwald import PilzwaldError, PilzwaldWarning
from tests.tables import file_bytes, mixed_table, spores_reached


def nodes(model):
    return [term.as_tree().nodes[0] for term in model.forest.terms if term.bins]


def loss(model, X, y):
    return log_loss(y, model.predict_proba(X))


def test_it_is_the_default():
    table = mixed_table()
    assert file_bytes(pilzwald.train(table, "y")) == file_bytes(pilzwald.train(table, "y", method="boosted"))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("columns", "numeric"), [(2, False), (2, True), (3, False)])
def test_it_sees_what_no_single_column_shows(columns, numeric, seed):
    X, y = generated.parity(5000, seed, columns, numeric)
    fresh, labels = generated.parity(2000, seed + 100, columns, numeric)
    assert (pilzwald.train(X, y).predict(fresh) == labels).mean() >= 0.95
    assert (pilzwald.train(X, y, n_dims=1).predict(fresh) == labels).mean() < 0.6


def test_it_finds_a_hidden_pair_beside_plain_effects():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 30))
    y = rng.logistic(size=len(X)) < X[:, :4].sum(axis=1) + 1.5 * np.sign(X[:, 20] * X[:, 27])
    model = pilzwald.train(X[:8000], y[:8000])
    assert loss(model, X[8000:], y[8000:]) < 0.9 * loss(LogisticRegression().fit(X, y), X[8000:], y[8000:])


def test_noise_gets_few_trees_and_no_confidence():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(6000, 20)), rng.random(6000) < 0.3
    model = pilzwald.train(X[:3000], y[:3000])
    assert len(model.trees) < 10
    assert loss(model, X[3000:], y[3000:]) < log_loss(y[3000:], np.full(3000, 0.3)) + 0.005


def test_probabilities_are_calibrated():
    model, (X, y) = pilzwald.train(*generated.mixed(20_000, 0)), generated.mixed(50_000, 1)
    chances = model.predict_proba(X)[:, 1]
    for part in np.array_split(chances.argsort(), 10):
        assert chances[part].mean() == pytest.approx(y[part].mean(), abs=0.035)


def test_more_effort_gives_a_larger_and_better_model():
    train, test = generated.mixed(8000, 0), generated.mixed(30_000, 1)
    quick, thorough = (pilzwald.train(*train, effort=effort) for effort in (1, 5))
    assert len(quick.to_sql("t")) < len(thorough.to_sql("t")) / 3
    assert loss(thorough, *test) < loss(quick, *test)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("n_trees", [1, 7, 60])
def test_n_trees_is_exact_for_each_class(n_classes, n_trees):
    model = pilzwald.train(mixed_table(n_classes=n_classes), "y", n_trees=n_trees)
    scored = model.classes[1:] if n_classes == 2 else model.classes
    assert sorted(tree.target for tree in model.trees) == sorted(scored * n_trees)


@pytest.mark.parametrize(("n_dims", "n_cat"), [(1, 5), (2, 2), (3, 3)])
def test_n_dims_and_n_cat_are_upper_limits(n_dims, n_cat):
    model = pilzwald.train(mixed_table(3000), "y", n_dims=n_dims, n_cat=n_cat, max_depth=1)
    assert max(len(node.bins) for node in nodes(model)) == n_dims
    assert max(len(set(bins.of_code[1:])) for node in nodes(model) for bins in node.bins) == n_cat
    assert {len(spore.cond) for tree in model.trees for spore in tree.spores} == {1}


def test_spore_diff_brings_the_diff_merge():
    table = mixed_table(3000)
    for node in nodes(pilzwald.train(table, "y", spore_diff=1, n_trees=10)):
        assert set(node.branch_names) - {"n"} == {"0", "1"}
    apart, merged = (pilzwald.train(table, "y", spore_diff=own, n_trees=10).trees for own in (0, 1))
    assert min(len(tree.spores) for tree in apart) > 3 >= max(len(tree.spores) for tree in merged)


def test_a_setting_of_the_other_method_is_pointed_out():
    with pytest.warns(PilzwaldWarning, match='neutral_faktor.*method="classic"'):
        pilzwald.train(mixed_table(), "y", neutral_faktor=0.2)


def test_spores_count_every_training_row_that_reaches_them():
    table = mixed_table(400)
    weights = np.arange(400) % 3 + 1
    model = pilzwald.train(table, "y", sample_weight=weights, n_trees=4)
    for tree in model.trees:
        counts = {spore: [0, 0] for spore in tree.spores}
        for row, weight in zip(table.to_pylist(), weights, strict=True):
            (spore,) = spores_reached(tree, row)
            counts[spore][row["y"] != tree.target] += weight
        assert counts == {spore: [spore.t, spore.u] for spore in tree.spores}


def test_weights_move_the_probabilities():
    rng = np.random.default_rng(0)
    x, y = rng.random(8000) < 0.5, rng.random(8000) < 0.5
    model = pilzwald.train({"x": x}, y, sample_weight=np.where(x & y, 3, 1))
    assert model.predict_proba({"x": [False, True]})[:, 1] == pytest.approx([0.5, 0.75], abs=0.04)


def test_a_rare_target_is_ranked_and_keeps_its_rate():
    make, _ = generated.TABLES["rare-0.1%"]
    model, (X, y) = pilzwald.train(*make(400_000, 0)), make(200_000, 1)
    chances = model.predict_proba(X)[:, 1]
    assert roc_auc_score(y, chances) > 0.85
    assert chances.mean() == pytest.approx(y.mean(), rel=0.3)


def test_thousands_of_categories_are_used_only_if_they_tell():
    X, y = generated.many_categories(60_000, 0)
    fresh = generated.many_categories(20_000, 1)
    assert loss(pilzwald.train(X, y), *fresh) < loss(pilzwald.train(X, y, drop="shop"), *fresh) - 0.015
    assert "shop" not in pilzwald.train(*generated.many_categories(60_000, 0, strength=0)).features


def test_the_few_columns_that_tell_are_found_among_thousands():
    model = pilzwald.train(*generated.many_columns(3000, 0, count=2000))
    assert {f"x{number}" for number in range(0, 2000, 200)} <= set(model.features)
    assert len(model.features) < 300


def test_a_first_missing_number_scores_like_the_median():
    x = np.arange(2001.0)
    model = pilzwald.train({"x": x, "z": x % 7}, (x % 1000 < 700) ^ (x % 11 == 0))
    missing, median = model.predict_proba({"x": [np.nan, 1000], "z": [1, 1]})
    assert missing.tolist() == median.tolist()


@pytest.mark.filterwarnings("ignore:Likely leak")
@pytest.mark.parametrize("rows", [2, 3, 7, 20, 45])
def test_a_tiny_table_is_learnt(rows):
    x = np.arange(rows)
    model = pilzwald.train({"x": x}, x >= rows // 2)
    assert model.predict({"x": [0, rows - 1]}).tolist() == [False, True]


@pytest.mark.parametrize("method", ["boosted", "classic"])
def test_validation_rows_judge_the_model_and_are_not_learnt_from(method):
    early, late = mixed_table(1000), mixed_table(300, seed=1)
    model = pilzwald.train(early, "y", validation=late, method=method)
    quality = model.forest.summary.quality
    assert quality.rows == 300
    assert quality.loss == pytest.approx(loss(model, late, late["y"].to_pylist()), abs=2e-3)
    assert {sum(spore.t + spore.u for spore in tree.spores) for tree in model.trees} == {1000}


def test_validation_rows_that_contradict_the_training_rows_stop_the_trees():
    table = mixed_table(1000)
    flipped = np.where(table["y"].to_numpy() == "a", "b", "a")
    assert not pilzwald.train(table, "y", validation=(table.drop(["y"]), flipped)).trees


def test_a_validation_label_that_training_lacks_is_refused():
    table = mixed_table()
    with pytest.raises(PilzwaldError, match='"c" is not a class'):
        pilzwald.train(table, "y", validation=table.set_column(5, "y", pa.array(["c"] * len(table))))


@pytest.mark.parametrize(
    ("make", "rows"), [(generated.mixed, 300_000), (generated.many_classes, 12_000), (generated.many_columns, 500)]
)
def test_threads_do_not_change_the_model(make, rows):
    X, y = make(rows, 0)
    assert len({file_bytes(pilzwald.train(X, y, n_jobs=n_jobs, n_trees=8)) for n_jobs in (1, 2, 3)}) == 1


@pytest.mark.parametrize("method", ["boosted", "classic"])
@pytest.mark.parametrize("unit", [1, 10**6])
def test_counts_of_groups_train_like_the_rows_behind_them(method, unit):
    groups = {"g": ["a", "a", "b", "b"], "y": [0, 1, 0, 1], "n": np.array([900, 100, 100, 900]) * unit}
    model = pilzwald.train(groups, "y", sample_weight="n", method=method)
    assert model.predict_proba({"g": ["a", "b"]})[:, 1] == pytest.approx([0.1, 0.9], abs=0.03)
    assert sum(spore.t for spore in model.trees[0].spores) == pytest.approx(1000 * unit)


def test_whole_weights_that_stress_rows_do_not_flatter_the_model():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 10)), rng.random(2000) < 0.1
    assert pilzwald.train(X, y, sample_weight=np.where(y, 9, 1)).forest.summary.quality.auc < 0.7


@pytest.mark.parametrize("effort", [3, 5])
def test_categories_that_tell_only_in_pairs_are_learnt(effort):
    rng = np.random.default_rng(0)
    a, b = rng.integers(20, size=(2, 30_000))
    truth = rng.uniform(0.05, 0.95, (20, 20))[a, b]
    X, y = np.column_stack([a, b]), rng.random(30_000) < truth
    model = pilzwald.train(X[:20_000], y[:20_000], kinds={"x0": "code", "x1": "code"}, effort=effort)
    assert loss(model, X[20_000:], y[20_000:]) < log_loss(y[20_000:], truth[20_000:]) + 0.025


def test_validation_rows_of_one_class_are_refused():
    table = mixed_table()
    with pytest.raises(PilzwaldError, match="at least two classes"):
        pilzwald.train(table, "y", validation=(table, ["a"] * len(table)))


@pytest.mark.filterwarnings("ignore::pilzwald.PilzwaldWarning")
def test_an_unseen_category_scores_like_the_long_tail():
    shops = np.random.default_rng(0).zipf(1.2, 2000).astype(str)
    for label in (shops == "1", shops != "1"):
        model = pilzwald.train({"shop": shops}, label)
        assert model.predict_proba({"shop": ["new"]})[0, int(label[shops != "1"][0])] > 0.9


def test_a_default_model_of_a_hard_table_fits_into_a_clickhouse_query():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150_000, 30))
    y = rng.logistic(size=len(X)) < sum(X[:, i] * X[:, (7 * i + 1) % 30] + np.sin(3 * X[:, i]) for i in range(30))
    assert 150_000 < len(pilzwald.train(X, y).to_sql("t", "clickhouse")) < 2**18


def test_groups_are_judged_and_watched_as_the_rows_behind_them():
    groups = pa.table({"g": list("aabbcc"), "y": [0, 1] * 3, "n": [2000, 100, 300, 300, 50, 250]})
    rows = groups.take(np.repeat(np.arange(6), groups["n"]))
    model = pilzwald.train(groups, "y", sample_weight="n")
    assert model.drift(rows).calm
    assert "21.7% of the weight" in model.summary()
    assert model.evaluate(rows).log_loss.guessing == pytest.approx(log_loss(rows["y"], np.full(3000, 650 / 3000)))
