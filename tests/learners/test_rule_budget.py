"""Budgets of rules, and monotone scores."""

import itertools
import re
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import log_loss

import pilzwald
from benchmarks import generated
from pilzwald import PilzwaldError
from pilzwald.learners.layout import Layout
from pilzwald.learners.rules.boxes import Shaping, best_range, best_set, shape_box
from pilzwald.model.features import Feature, Kind
from tests.tables import file_bytes, mixed_table

quick = settings(max_examples=10, derandomize=True, deadline=None, database=None)


def with_shops(table, seed):
    """Adds forty categories, half of which go with the first class."""
    rng = np.random.default_rng(seed)
    shops = rng.integers(20, size=len(table)) * 2 + ((table["y"].to_numpy() == "a") ^ (rng.random(len(table)) < 0.3))
    return table.append_column("shop", pa.array([f"s{shop}" for shop in shops]))


@quick
@given(st.integers(1, 20), st.integers(2, 4), st.integers(0, 99), st.sampled_from(["boosted", "classic"]))
def test_the_budget_holds(budget, n_classes, seed, method):
    table = with_shops(mixed_table(500, seed, n_classes), seed)
    model = pilzwald.train(table, "y", max_rules=budget, method=method, n_trees=10)
    assert 1 <= len(model.rules()) == len(model.trees) <= budget
    for tree in model.trees:
        (spore,) = (spore for spore in tree.spores if spore.score)
        (conditions,) = spore.cond[0].alternatives
        assert len({condition.feature.name for condition in conditions}) == len(conditions) <= 4
        assert all(len(getattr(condition, "categories", ())) <= 12 for condition in conditions)


def test_the_rules_that_made_the_labels_are_found():
    rng = np.random.default_rng(0)
    age, plan, noise = rng.integers(18, 70, 80_000), rng.choice(list("abcd"), 80_000), rng.normal(size=80_000)
    y = rng.logistic(size=80_000) < -1 + 2 * ((age <= 25) & (plan == "c")) - 1.5 * (age > 60)
    rules = pilzwald.train({"age": age, "plan": plan, "noise": noise}, y, max_rules=2).rules().to_pylist()
    scores = {rule["rule"].replace("age <= 60", "age > 60"): abs(rule["score"]) for rule in rules}
    assert scores == pytest.approx({"age <= 25 and plan is c": 2, "age > 60": 1.5}, abs=0.25)


def test_more_rules_predict_better():
    train, (X, y) = generated.mixed(4000, 0), generated.mixed(20_000, 1)
    losses = [log_loss(y, pilzwald.train(*train, max_rules=budget).predict_proba(X)) for budget in (2, 8, 24)]
    assert losses == sorted(losses, reverse=True)


def test_threads_do_not_change_a_small_model():
    table = mixed_table(2000, n_classes=3)
    assert len({file_bytes(pilzwald.train(table, "y", max_rules=6, n_jobs=n_jobs)) for n_jobs in (1, 3)}) == 1


SWEEPS = {
    "size": [-np.inf, *np.linspace(-3, 3, 150), np.inf],
    "count": list(range(12)),
    "flag": [False, True],
    "day": [date(2024, 12, 1) + timedelta(day) for day in range(0, 470, 3)],
}


@settings(quick, max_examples=25)
@given(
    st.dictionaries(st.sampled_from(sorted(SWEEPS)), st.sampled_from([1, -1]), min_size=1),
    st.sampled_from([{}, {"max_rules": 8}, {"spore_diff": 0.2}]),
    st.sampled_from([0, 0.15]),
    st.integers(0, 99),
)
def test_monotone_holds_whatever_the_other_columns_hold(monotone, options, gaps, seed):
    model = pilzwald.train(mixed_table(800, seed, gaps=gaps), "y", monotone=monotone, **options)
    others = mixed_table(60, seed + 1, gaps=0.25)
    for name, direction in monotone.items():
        rows = others.take(np.repeat(np.arange(60), len(SWEEPS[name]))).drop([name])
        chances = model.predict_proba(rows.append_column(name, pa.array(SWEEPS[name] * 60)))[:, 1]
        assert (np.diff(chances.reshape(60, -1)) * direction >= 0).all()


def test_a_true_monotone_effect_costs_no_accuracy():
    train, (X, y) = generated.mixed(10_000, 0), generated.mixed(30_000, 1)
    free, bound, wrong = (
        log_loss(y, pilzwald.train(*train, monotone=monotone).predict_proba(X))
        for monotone in (None, {"x0": 1, "x3": 1}, {"x0": -1, "x3": -1})
    )
    assert bound < free + 0.004 < wrong - 0.03


@pytest.mark.parametrize(
    ("n_classes", "options", "message"),
    [
        (2, {"monotone": {"colour": 1}}, "categories, which have no order"),
        (2, {"monotone": {"sise": 1}}, 'closest name is "size"'),
        (2, {"monotone": {"size": 2}}, "should be 1 or -1"),
        (3, {"monotone": {"size": 1}}, "needs two classes"),
        (2, {"monotone": {"size": 1}, "method": "classic"}, "cannot be monotone"),
        (2, {"max_rules": 0}, "max_rules is 0"),
    ],
)
def test_what_cannot_be_done_is_refused(n_classes, options, message):
    with pytest.raises(PilzwaldError, match=re.escape(message)):
        pilzwald.train(mixed_table(n_classes=n_classes), "y", **options)


def test_the_command_takes_both_as_flags(command, churn_csv, tmp_path):
    flags = ["--max-rules", "5", "--monotone", "tenure=-1", "--monotone", "Support_Calls=+1"]
    assert "5 rules" in command("train", churn_csv, "-t", "churned", *flags).err
    assert pilzwald.load(tmp_path / "model.json").forest.settings["monotone"] == {"tenure": -1, "support_calls": 1}


@pytest.mark.parametrize(("seed", "direction"), itertools.product(range(10), (-1, 0, 1)))
def test_the_best_range_beats_all_others(seed, direction):
    sums, passes = np.random.default_rng(seed).normal(0.2, 1, 14), np.empty(14, bool)

    def value(low, high):
        return sums[low : high + 1].sum() - 0.3 * ((low > 1) + (high < 13))

    ranges = itertools.combinations_with_replacement(range(1, 14), 2)
    allowed = [(low, high) for low, high in ranges if (direction <= 0 or high == 13) and (direction >= 0 or low == 1)]
    low, high = max(allowed, key=lambda ends: value(*ends))
    best_range(sums, True, 7, direction, Shaping(4, True, 0.3), passes)
    assert passes.tolist() == [sums[0] > 0] + [low <= code <= high and value(low, high) > 0 for code in range(1, 14)]


@pytest.mark.parametrize("seed", range(10))
def test_the_best_set_beats_all_others(seed):
    sums, passes = np.random.default_rng(seed).normal(0, 1, 9), np.empty(9, bool)
    best = max(
        itertools.product([False, True], repeat=8),
        key=lambda own: sums[1:] @ own - 0.3 * sum(one != own[0] for one in own),
    )
    best_set(sums, True, 0, Shaping(4, True, 0.3), passes)
    assert passes.tolist() == [sums[0] > 0, *best]


def test_a_box_closes_in_on_the_rows_that_benefit():
    codes = np.random.default_rng(0).integers(1, 11, (5, 4000)).astype(np.uint16)
    layout = Layout.of([Feature(f"x{i}", Kind.NUMBER, tuple(range(9)), counts=(0, *[1] * 10)) for i in range(5)])
    wanted = (codes[0] > 2) & (codes[0] <= 8) & (codes[3] > 3)
    benefits, everywhere = np.where(wanted, 1.0, -1.0), np.ones(5, bool)
    inside = shape_box(codes, layout, benefits, 1, Shaping(4, True, 0.3), everywhere, np.ones(55, bool))
    assert inside.tolist() == wanted.tolist()
