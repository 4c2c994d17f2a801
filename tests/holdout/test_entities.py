import re
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import pilzwald
from pilzwald import PilzwaldError
from tests.holdout.tables import on_fresh_customers, snapshots
from tests.tables import QUICK, mixed_table

pytestmark = pytest.mark.filterwarnings("ignore::pilzwald.PilzwaldWarning")
ROWS = snapshots()


def learnt(model):
    return [feature.name for feature in model.forest.features]


def test_random_rows_flatter_the_model_which_is_what_the_other_tests_guard_against():
    model = pilzwald.train(ROWS, "y", id=False, time=False, drop=["who", "when"])
    assert on_fresh_customers(model)[1] > 0.15
    assert "Held back    random rows" in model.summary()


@pytest.mark.parametrize("settings", [{}, QUICK, {"max_rules": 4}], ids=["boosted", "classic", "rules"])
def test_a_named_id_and_time_are_no_features_and_give_an_honest_figure(settings):
    model = pilzwald.train(ROWS, "y", id="who", time="when", **settings)
    assert not {"who", "when"} & set(learnt(model))
    assert abs(on_fresh_customers(model)[1]) < 0.04
    assert sum(spore.t + spore.u for spore in model.trees[0].spores) == len(ROWS)
    assert re.search(
        r"by who\): AUC 0\.\d+ \(95% interval .*\nLatest dates \(3,000 rows from 2025-09-01", model.summary()
    )


@pytest.mark.parametrize("options", [{}, {"drop": "who,when"}], ids=["kept", "dropped"])
@pytest.mark.parametrize("as_text", [False, True])
def test_an_id_and_a_time_are_found_and_give_the_model_of_named_ones(options, as_text):
    rows = ROWS.set_column(0, "who", ROWS["who"].cast(pa.string())) if as_text else ROWS
    found, named = pilzwald.train(rows, "y", **options), pilzwald.train(ROWS, "y", id="who", time="when")
    assert found.forest.fingerprint == named.forest.fingerprint
    assert found.forest.summary.backtest.quality == named.forest.summary.backtest.quality
    assert "by who: its values repeat, once for each when (--id or --no-id" in found.summary()


def test_an_id_is_found_without_a_time():
    assert pilzwald.train(ROWS.drop_columns("when"), "y").forest.summary.holdout.by == "who"


@pytest.mark.parametrize("traits", ["fine", "coarse", "noise", "totals"])
def test_entities_are_found_without_any_id(traits):
    rows = snapshots(traits=traits)
    loss, excess = on_fresh_customers(pilzwald.train(rows.drop_columns(["who", "when"]), "y"), traits)
    assert loss < 1.02 * on_fresh_customers(pilzwald.train(rows, "y", id="who", time="when"), traits)[0]
    assert excess < 0.04


@pytest.mark.parametrize(("name", "n_shops", "with_size"), [("k", 40, True), ("k", 600, False), ("shop", 600, True)])
def test_a_category_that_merely_repeats_stays_a_feature(name, n_shops, with_size):
    rng = np.random.default_rng(0)
    shops, effects, x = rng.integers(n_shops, size=20_000), rng.normal(0, 1.2, n_shops), rng.normal(size=20_000)
    days = [date(2025, 1, 1) + timedelta(int(day)) for day in rng.integers(30, size=20_000)]
    rows = {name: [f"s{shop}" for shop in shops], "x": x, "sold": days}
    rows |= {"size": rng.normal(size=n_shops)[shops]} if with_size else {}
    model = pilzwald.train(rows, rng.logistic(size=20_000) < effects[shops] + x)
    assert name in model.features
    assert model.forest.summary.holdout.by == ""
    assert model.forest.summary.quality.auc > 0.77


def test_a_kind_keeps_a_column_that_would_be_the_id():
    assert "who" in learnt(pilzwald.train(ROWS, "y", kinds={"who": "code"}, n_trees=2))


@pytest.mark.parametrize("step", [1, 3])
def test_a_number_that_only_counts_the_rows_is_left_out(step):
    rows = mixed_table(2000).append_column("n", pa.array(np.random.default_rng(0).permutation(2000) * step + 500))
    assert pilzwald.train(rows, "y").forest.summary.left_out == {"n": "it only counts the rows"}
    assert "n" in learnt(pilzwald.train(rows, "y", kinds={"n": "number"}))
    assert "n" in learnt(pilzwald.train(rows.select(["n", "y"]), "y"))


def test_the_estimator_takes_groups_and_scores_bare_arrays():
    X, y = ROWS.drop_columns(["who", "when", "y"]).to_pandas().to_numpy(), ROWS["y"].to_numpy()
    fitted = pilzwald.PilzClassifier().fit(X, y, groups=ROWS["who"].to_pylist())
    assert np.array_equal(fitted.predict_proba(X), pilzwald.train(ROWS, "y", id="who").predict_proba(ROWS))


def test_an_id_may_have_several_columns_and_gaps():
    who = ROWS["who"].to_numpy()
    rows = (
        ROWS.drop_columns("who")
        .append_column("a", [who // 100])
        .append_column("b", pa.array(who % 100, mask=who < 300))
    )
    model = pilzwald.train(rows, "y", id=["a", "b"])
    assert model.forest.summary.holdout.by == "a and b"
    assert on_fresh_customers(model)[1] < 0.04


def test_the_latest_dates_are_judged_by_a_model_that_saw_none_of_them():
    rng = np.random.default_rng(0)
    month, x = rng.integers(1, 11, 10_000), rng.normal(size=10_000)
    rows = {"m": month, "x": x, "y": rng.logistic(size=10_000) < np.where(month > 8, -3, 1) * x}
    latest = pilzwald.train(rows, "y", time="m", gap=3).forest.summary.backtest
    assert (latest.last_earlier, latest.first_latest, latest.quality.rows) == (6, 9, (month > 8).sum())
    assert latest.quality.auc == pytest.approx(roc_auc_score(rows["y"][month > 8], x[month > 8]), abs=0.03)


@pytest.mark.parametrize("gap", ["90 days", 90, "3 months", timedelta(weeks=13)])
def test_the_gap_is_a_length_of_time(gap):
    assert "learnt from those up to 2025-06-01" in pilzwald.train(ROWS, "y", time="when", gap=gap, n_trees=2).summary()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"id": "whom"}, 'Cannot find the id. Column "whom" is missing.*closest name is "who"'),
        ({"time": "then"}, "Cannot find the time"),
        ({"id": "empty"}, 'The id "empty" is missing in every row'),
        ({"time": "empty"}, 'The time "empty" is missing in every row'),
        ({"id": "same"}, "same in every row, so no rows can be held back"),
        ({"time": "same"}, "same in every row, so no later rows"),
        ({"id": "label"}, "leaves no rows to hold back"),
        ({"time": "word"}, "should hold dates, times or numbers"),
        ({"time": "when", "gap": "2 years"}, "The gap leaves no rows"),
        ({"time": "when", "gap": "soon"}, "should be a length of time"),
        ({"time": False, "gap": 3}, "name the column"),
        ({"id": "y"}, "is the target"),
        ({"id": "who", "time": "who"}, "cannot be both"),
    ],
)
def test_an_id_or_a_time_that_cannot_serve_gets_one_clear_message(options, message):
    rows = ROWS.slice(0, 500).to_pydict() | {"empty": [None] * 500, "same": [1] * 500, "word": list("ab") * 250}
    with pytest.raises(PilzwaldError, match=message):
        pilzwald.train(rows | {"label": rows["y"]}, "y", **options)


def test_the_flags_of_the_command(command, tmp_path):
    pyarrow.csv.write_csv(ROWS.slice(0, 6000), tmp_path / "rows.csv")
    named = command("train", "rows.csv", "-t", "y", "--id", "who", "--time", "when", "--gap", "60 days").err
    assert "by who: it was named as the id\n" in named
    assert "learnt from those up to 2025-07-01" in named
    off = command("train", "rows.csv", "-t", "y", "--no-id", "--no-time", "--drop", "x5,x6").err
    assert ("random rows" in off, "Latest dates" in off, off.count("dropped on request")) == (True, False, 2)


def test_the_order_and_the_names_of_the_columns_do_not_change_the_scores():
    rows = mixed_table(3000)
    other = rows.select(rows.column_names[::-1]).rename_columns({"size": "a", "count": "z"})
    assert log_loss(rows["y"], pilzwald.train(rows, "y").predict_proba(rows)) == log_loss(
        rows["y"], pilzwald.train(other, "y").predict_proba(other)
    )


def test_validation_rows_of_known_customers_do_not_decide_when_to_stop():
    is_late = np.array([day.month > 8 for day in ROWS["when"].to_pylist()])
    model = pilzwald.train(ROWS.filter(~is_late), "y", id="who", validation=ROWS.filter(is_late))
    assert on_fresh_customers(model)[1] < 0.04
    assert "100% of them of entities that it learnt from" in model.summary()


def test_rows_that_are_close_in_time_and_share_their_label_stay_together():
    rng, n_days = np.random.default_rng(0), 400
    weather = np.repeat(rng.normal(size=(4, n_days)), 24, axis=1) + rng.normal(0, 0.3, (4, 24 * n_days))
    hours = np.datetime64("2025-01-01T00:00:00") + np.arange(24 * n_days) * 3600
    label = np.repeat(rng.random(n_days) < 0.4, 24)
    model = pilzwald.train(
        pa.table({"at": hours, **dict(zip("abcd", weather, strict=True)), "y": label}), "y", time="at"
    )
    assert "by stretches of at" in model.summary()
    assert model.forest.summary.quality.auc < 0.62


def test_a_few_patients_are_held_back_whole():
    rng, who = np.random.default_rng(0), np.repeat(np.arange(15), 200)
    rows = {"patient_id": who, "pulse": rng.normal(who * 7 % 15, 0.3), "y": (who % 2 == 0) ^ (rng.random(3000) < 0.05)}
    assert "by patient_id" in pilzwald.train(rows, "y").summary()
