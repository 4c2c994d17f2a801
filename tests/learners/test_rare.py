"""Columns of many categories, rare extreme values, and tiny tables."""

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import pilzwald
from pilzwald.learners.boosting import plan

pytestmark = pytest.mark.filterwarnings("ignore::pilzwald.PilzwaldWarning")


def numbers(rng, n_rows):
    return {f"x{i}": rng.normal(size=n_rows) for i in range(4)}


@pytest.mark.parametrize("seed", range(6))
def test_a_column_of_many_categories_that_tells_nothing_costs_nothing(seed):
    def table(rng, n_rows):
        rows = numbers(rng, n_rows) | {"k": rng.integers(1200, size=n_rows).astype(str)}
        return rows | {"y": rng.logistic(size=n_rows) < 0.5 * rows["x0"] - 1}

    rng = np.random.default_rng(seed)
    rows, fresh = table(rng, 8000), table(rng, 10_000)
    with_it, without = (
        log_loss(fresh["y"], pilzwald.train(rows, "y", drop=own).predict_proba(fresh)) for own in ([], "k")
    )
    assert with_it < 1.01 * without


def test_categories_that_each_hold_a_few_customers_are_not_learnt_by_heart():
    rng = np.random.default_rng(0)
    who, x, place = np.arange(1500).repeat(10), rng.normal(size=15_000), rng.integers(500, size=1500).astype(str)
    y = rng.logistic(size=1500)[who] < 0.5 * x
    assert list(pilzwald.train({"who": who, "x": x, "place": place[who]}, y, id="who").features) == ["x"]


@pytest.mark.parametrize("seed", range(3))
def test_a_few_bad_ones_among_a_thousand_categories_are_found(seed):
    rng = np.random.default_rng(seed)
    k = rng.integers(1000, size=30_000)
    rows = numbers(rng, 30_000) | {"k": k.astype(str)}
    chances = pilzwald.train(rows, rng.random(30_000) < np.where(k < 3, 0.8, 0.03)).predict_proba(rows)[:, 1]
    assert chances[k < 3].mean() > 0.5
    assert np.quantile(chances[k >= 3], 0.99) < 0.1


@pytest.mark.parametrize("sign", [1, -1])
def test_the_most_extreme_thousandth_of_a_number_can_be_cut_off(sign):
    rng = np.random.default_rng(0)
    rows = numbers(rng, 100_000)
    far = sign * rows["x1"] > 3.09
    chances = pilzwald.train(rows, rng.random(100_000) < np.where(far, 0.9, 0.005)).predict_proba(rows)[:, 1]
    assert chances[far].mean() > 0.65


def test_the_length_of_category_names_does_not_change_the_model():
    rng = np.random.default_rng(0)
    k, rows = rng.integers(3000, size=40_000), numbers(rng, 40_000)
    y = rng.logistic(size=40_000) < rng.normal(size=3000)[k] + np.sin(2 * rows["x0"])
    short, long = (
        rows | {"k": [f"{start}{i:04}x" for i in k]} for start in ("", "a merchant with a very long name " * 3)
    )
    assert np.array_equal(pilzwald.train(short, y).predict_proba(short), pilzwald.train(long, y).predict_proba(long))


def test_the_summary_tells_of_a_cap_that_ends_training(monkeypatch):
    rng = np.random.default_rng(0)
    rows = numbers(rng, 20_000)
    y = rng.logistic(size=20_000) < 3 * np.sin(3 * rows["x0"]) * rows["x1"]
    assert "still improving" not in pilzwald.train(rows, y).summary()
    monkeypatch.setattr(plan, "DEFAULT_BYTES", 5000)
    assert "still improving when it reached the size of SQL" in pilzwald.train(rows, y).summary()


@pytest.mark.parametrize("n_rows", [25, 60, 150])
def test_a_tiny_table_gets_a_model(n_rows):
    def table(seed, n_rows):
        rng = np.random.default_rng(seed)
        rows = numbers(rng, n_rows)
        return rows, rng.logistic(size=n_rows) < 2.5 * rows["x0"]

    fresh, y = table(99, 2000)
    assert (
        min(roc_auc_score(y, pilzwald.train(*table(seed, n_rows)).predict_proba(fresh)[:, 1]) for seed in range(10))
        > 0.6
    )


def test_under_a_budget_of_rules_a_first_missing_value_scores_like_the_median():
    rng = np.random.default_rng(0)
    rows = numbers(rng, 8000)
    model = pilzwald.train(rows, rng.logistic(size=8000) < rows["x0"] - 2 * (rows["x1"] > -1), max_rules=8)
    for name in model.features:
        missing, median = (rows | {name: np.full(8000, value)} for value in (np.nan, np.median(rows[name])))
        assert np.array_equal(model.predict_proba(missing), model.predict_proba(median))


def test_an_unseen_category_scores_like_the_most_average_one_and_not_like_a_missing_one():
    rng = np.random.default_rng(0)
    names = rng.choice(np.array([None, "low", "usual"]), 3000)
    y = rng.random(3000) < np.select([names == "low", names == "usual"], [0.1, 0.45], 0.85)
    new, usual = pilzwald.train({"c": names.tolist()}, y).predict_proba({"c": ["new", "usual"]})[:, 1]
    assert new == usual
