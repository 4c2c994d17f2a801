import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from sklearn import metrics

import pilzwald
from pilzwald import PilzwaldError, PilzwaldWarning
from pilzwald.sql.dialects import DUCKDB
from tests.holdout.tables import snapshots
from tests.numbers.tables import LOSSES, changed, policies

ROWS = policies()[0]
POWERS = {"squared": 0, "poisson": 1, "gamma": 2, "tweedie": 1.4}


def trained(loss, **more):
    return pilzwald.train(policies(loss)[0], "y", loss=loss, **LOSSES[loss] | more)


@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_finds_its_truth_and_opens_again(loss, tmp_path):
    model, (fresh, truth) = trained(loss), policies(loss, seed=1)
    assert metrics.r2_score(truth, model.predict(fresh)) > 0.88
    model.save(tmp_path / "model.json")
    opened = pilzwald.load(tmp_path / "model.json")
    assert (opened.loss, opened.summary()) == (loss, model.summary())
    assert opened.predict_table(fresh) == model.predict_table(fresh)


@pytest.mark.parametrize("loss", ["squared", "poisson", "gamma", "tweedie"])
@pytest.mark.parametrize("more", [{}, {"max_rules": 5}])
def test_predictions_add_up_to_the_training_total(loss, more):
    rows, weights = policies(loss)[0], np.random.default_rng(0).integers(1, 4, 4000)
    model = trained(loss, sample_weight=weights, **more)
    assert model.predict(rows) @ weights == pytest.approx(rows["y"].to_numpy() @ weights, rel=1e-9)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_loss_and_its_gradient_agree_with_scikit_learn_and_with_sql(loss):
    own = trained(loss, n_trees=2).forest.objective
    values, means = np.array([0.5 * (loss == "gamma"), 1, 2.5, 7]), np.array([0.3, 2, 2, 3.0])
    expected = {
        "absolute": metrics.mean_absolute_error,
        "quantile": lambda *pair: metrics.mean_pinball_loss(*pair, alpha=0.9),
    }.get(loss, lambda *pair: metrics.mean_tweedie_deviance(*pair, power=POWERS[loss]))
    assert own.deviances(values, means).mean() == pytest.approx(expected(values, means))

    moved = means * np.exp(1e-7) if own.has_log_link else means + 1e-7
    slopes = (own.deviances(values, means) - own.deviances(values, moved)) / 1e-7 / (2 if own.fits_mean else 1)
    assert own.derivatives(values, means, 1.0)[0] == pytest.approx(slopes, abs=1e-5)
    columns = ", ".join(write("v", "m", DUCKDB) for write in (own.deviance_sql, own.gradient_sql))
    in_sql = duckdb.from_arrow(pa.table({"v": values, "m": means})).select(columns).fetchall()
    assert pytest.approx(np.array([own.deviances(values, means), slopes]), abs=1e-5) == np.array(in_sql).T


def test_fractions_get_squared_and_skewed_ones_a_suggestion():
    assert "--loss" not in (plain := pilzwald.train(ROWS, "y")).summary()
    assert plain.loss == "squared"
    assert "--loss gamma" in pilzwald.train(policies("gamma")[0], "y").summary()
    assert "--loss tweedie" in pilzwald.train(policies("tweedie")[0], "y").summary()
    assert "--loss poisson" in pilzwald.train(policies("poisson")[0], "y", n_trees=1).summary()


def test_the_prediction_is_the_rate_times_the_exposure():
    rows = changed(policies("poisson")[0].slice(0, 4), years=[2.0, 0.0, None, -1.0])
    found = trained("poisson").predict_table(rows).to_pydict()
    assert found["prediction"] == [2 * found["rate"][0], 0, None, None]
    assert min(found["rate"]) > 0


def test_a_quantile_has_its_share_of_new_rows_below_it():
    fresh = policies(n_rows=20_000, seed=1)[0]
    assert np.mean(fresh["y"].to_numpy() <= trained("quantile").predict(fresh)) == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize("loss", ["squared", "absolute", "gamma", "tweedie"])
def test_an_interval_covers_its_share_and_leaves_the_prediction_alone(loss):
    fresh, model = policies(loss, 20_000, seed=1)[0], trained(loss, interval=0.9)
    y, found = fresh["y"].to_numpy(), model.predict_table(fresh)
    low, middle, high = (found[name].to_numpy() for name in ("low", "prediction", "high"))
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.9, abs=0.025)
    assert ((low <= middle) & (middle <= high) & (low >= 0)).all()
    assert (middle == trained(loss).predict(fresh)).all()
    assert model.rules() == trained(loss).rules()
    if loss == "squared":
        risk = fresh["risk"].to_numpy()
        assert (high - low)[risk > 0.8].mean() > 2.5 * (high - low)[risk < 0.2].mean()


@pytest.mark.parametrize("loss", ["squared", "quantile", "gamma"])
@pytest.mark.parametrize(("factor", "shift"), [(1e9, 0), (1e-9, 0), (1, 1e9)])
def test_the_scale_of_the_target_changes_nothing_else(loss, factor, shift):
    rows, shift = policies(loss)[0], shift * (loss != "gamma")
    y = rows["y"].to_numpy().round(2) + 0.01
    plain, moved = (
        pilzwald.train(changed(rows, y=own), "y", loss=loss, **LOSSES[loss]) for own in (y, y * factor + shift)
    )
    assert (moved.predict(rows) - shift) / factor == pytest.approx(plain.predict(rows), abs=1e-5)


@pytest.mark.parametrize("loss", ["squared", "absolute", "gamma"])
def test_one_huge_target_does_not_round_the_rest_away(loss):
    rows, truth = policies(loss)
    with pytest.warns(PilzwaldWarning, match="Capped the target"):
        model = pilzwald.train(changed(rows, y=np.append(1e12, rows["y"].to_numpy()[1:])), "y", loss=loss)
    assert metrics.r2_score(truth, model.predict(rows)) > 0.85


@pytest.mark.parametrize("y", [np.full(4000, 2.5), ROWS["age"].to_numpy() // 40 * 1.5])
@pytest.mark.filterwarnings("ignore:Likely leak")
def test_a_target_without_noise_is_met(y):
    assert pilzwald.train(changed(ROWS, y=y), "y").predict(ROWS) == pytest.approx(y, abs=0.15 * np.ptp(y) + 1e-9)


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_rules_and_reasons_make_up_the_prediction(loss):
    model, rows = trained(loss, max_rules=6, interval=0.8), policies(loss)[0].slice(0, 200)
    found, join = model.explain(rows, top=4).to_pydict(), np.prod if loss == "poisson" else np.sum
    rates = np.array(found["rate" if loss == "poisson" else "prediction"])
    scores = np.array([found[f"reason_{rank}_score"] for rank in range(1, 5)], float)
    rest = rates / np.nanprod(scores, axis=0) if loss == "poisson" else rates - np.nansum(scores, axis=0)
    assert np.ptp(rest) < 1e-9
    assert np.nanmin(scores) < (loss == "poisson") < np.nanmax(scores)

    by_tree = duckdb.from_arrow(rows).select(", ".join(tree.get_sql() for tree in model.trees)).fetchall()
    parts = np.exp(by_tree) if loss == "poisson" else np.array(by_tree)
    assert join([np.full(200, model.bases[0]), *parts.T], axis=0) == pytest.approx(rates)
    assert sorted(model.rules()["score"].to_pylist()) == pytest.approx(
        sorted(own[np.abs(own - (loss == "poisson")).argmax()] for own in parts.T)
    )
    assert model.importance()["name"][0].as_py() in ("size", "age")


def test_monotone_holds_for_a_number():
    model = trained("gamma", monotone={"size": 1})
    rising = changed(ROWS.take([0] * 200), size=np.linspace(-3, 3, 200))
    assert np.diff(model.predict(rising)).min() >= 0 < np.ptp(model.predict(rising))


def test_a_column_that_gives_the_target_away_is_named():
    with pytest.warns(PilzwaldWarning, match='Likely leak: "with_tax" alone gives .* of the order of the values'):
        pilzwald.train(changed(ROWS, with_tax=ROWS["y"].to_numpy() * 1.19), "y", n_trees=5)


@pytest.mark.filterwarnings("ignore::pilzwald.PilzwaldWarning")
@pytest.mark.parametrize("options", [{}, {"drop": ["who", "when"]}, {"id": "who", "time": "when"}])
def test_customers_that_repeat_do_not_flatter_the_figure(options):
    def spending(rows):
        luck = np.random.default_rng(0).normal(size=100_000)[rows["who"].to_numpy()]
        return changed(rows, y=rows["x0"].to_numpy() + luck + 0.3 * rows["x6"].to_numpy())

    model, fresh = pilzwald.train(spending(snapshots()), "y", **options), spending(snapshots(5000, seed=9))
    true = metrics.mean_squared_error(fresh["y"], model.predict(fresh))
    assert model.forest.summary.quality.loss == pytest.approx(true, rel=0.12)


def test_validation_rows_give_the_figure():
    later = policies("poisson", seed=2)[0]
    model = trained("poisson", validation=later)
    years, rates = later["years"].to_numpy(), model.predict_table(later)["rate"]
    expected = metrics.mean_poisson_deviance(later["y"].to_numpy() / years, rates, sample_weight=years)
    assert model.forest.summary.quality.loss == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize(
    ("first", "options", "message"),
    [
        ({"y": -1}, {"loss": "poisson"}, 'holds "-1.0" in row 1, where a number of 0 or more'),
        ({"y": 0}, {"loss": "gamma"}, "a number above 0"),
        ({"y": np.inf}, {}, "a finite number"),
        ({"years": 0}, {"exposure": "years"}, "an exposure above 0"),
        ({"years": np.nan}, {"exposure": "years"}, "an exposure above 0"),
        ({}, {"method": "classic"}, "classic method predicts classes"),
        ({}, {"loss": "poison"}, "poisson"),
        ({}, {"loss": "log_loss"}, "holds fractions"),
        ({}, {"loss": "squared", "quantile": 0.9}, "takes no quantile"),
        ({}, {"loss": "absolute", "exposure": "years"}, "takes no exposure"),
        ({}, {"positive": 1}, "Only classes have a positive one"),
        ({}, {"exposure": "y"}, "is the target"),
    ],
)
def test_what_cannot_work_gets_one_clear_message(first, options, message):
    rows = changed(ROWS, **{name: np.append(value, ROWS[name].to_numpy()[1:]) for name, value in first.items()})
    with pytest.raises(PilzwaldError, match=message):
        pilzwald.train(rows, "y", **options)


@pytest.mark.parametrize("ask", ["predict_proba", "flag", "choose_cutoff"])
def test_a_number_has_no_cutoff(ask):
    with pytest.raises(PilzwaldError, match="no classes, probabilities or cut-off"):
        getattr(trained("squared", n_trees=2), ask)(ROWS)


def test_too_few_rows_for_an_interval_are_refused():
    with pytest.raises(PilzwaldError, match="needs at least 40 rows"):
        pilzwald.train(ROWS.slice(0, 30), "y", interval=0.9)


def test_amounts_as_a_spreadsheet_prints_them(command, tmp_path):
    rows = policies("gamma")[0]
    printed = [f"${value:,.2f}" for value in rows["y"].to_pylist()]
    pyarrow.csv.write_csv(changed(rows, y=["n/a", *printed[1:]]), tmp_path / "claims.csv")
    summary = command("train", tmp_path / "claims.csv", "-t", "y", "--interval", "0.8", "-o", tmp_path / "m.json")
    assert "1 row without a label" in str(summary)
    assert pilzwald.load(tmp_path / "m.json").predict(rows).mean() == pytest.approx(rows["y"].to_numpy().mean(), 0.01)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_file_beyond_the_budget_gives_predictions_and_an_interval(loss, tmp_path):
    (rows, _), (fresh, truth) = policies(loss, 30_000), policies(loss, 10_000, seed=1)
    pyarrow.csv.write_csv(rows, tmp_path / "rows.csv")
    model = pilzwald.train(tmp_path / "rows.csv", "y", loss=loss, memory="2MB", interval=0.8, **LOSSES[loss])
    found, y = model.predict_table(fresh), fresh["y"].to_numpy()
    assert model.forest.summary.passes
    assert metrics.r2_score(truth, found["prediction"]) > 0.95
    assert np.mean((found["low"].to_numpy() <= y) & (y <= found["high"].to_numpy())) == pytest.approx(0.8, abs=0.025)


@pytest.mark.parametrize(("factor", "shift"), [(1e-9, 0), (1, 1e9)])
def test_beyond_the_budget_a_target_of_any_scale_is_found_to_be_a_number(factor, shift):
    rows, truth = policies(n_rows=20_000)
    y = np.append(1e12, rows["y"].to_numpy()[1:]) * factor + shift
    with pytest.warns(PilzwaldWarning, match="Capped"):
        model = pilzwald.train(changed(rows, y=y), "y", memory="1MB")
    assert metrics.r2_score(truth, (model.predict(rows) - shift) / factor) > 0.95


def skewed(n_rows, seed, zeros=0.0):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, n_rows))
    return {"a": a, "b": b, "y": np.exp(0.5 * a + 1.8 * rng.normal(size=n_rows)) * (rng.random(n_rows) >= zeros)}


def coverage(model, rows):
    found = model.predict_table(rows)
    return np.mean((found["low"].to_numpy() <= rows["y"]) & (rows["y"] <= found["high"].to_numpy()))


@pytest.mark.parametrize(("loss", "zeros"), [("squared", 0), ("gamma", 0), ("tweedie", 0.02), ("tweedie", 0.7)])
@pytest.mark.parametrize("seed", range(3))
def test_an_interval_holds_on_skewed_amounts(loss, zeros, seed):
    model = pilzwald.train(skewed(3000, seed, zeros), "y", loss=loss, interval=0.9)
    assert coverage(model, skewed(20_000, 9, zeros)) == pytest.approx(0.9, abs=0.025)


def test_under_a_trend_an_interval_is_widened_and_a_quantile_tells_its_share():
    rng, days = np.random.default_rng(0), np.arange(6000) // 10
    rows = {"day": days, "a": rng.normal(size=6000), "y": days / 100 + rng.normal(size=6000)}
    earlier, later = ({name: own[part] for name, own in rows.items()} for part in (slice(5000), slice(5000, None)))
    model = pilzwald.train(earlier, "y", time="day", interval=0.9)
    assert "times as wide" in model.summary()
    assert coverage(model, later) > 0.85
    assert pilzwald.train(earlier, "y", time="day", quantile=0.9).forest.summary.backtest.below < 0.6


def test_rare_claims_are_not_taken_for_mistakes():
    y = np.zeros(4000)
    y[:12] = [5, *range(3000, 3011)]
    assert pilzwald.train(changed(ROWS, y=y), "y", loss="tweedie").predict(ROWS).sum() == pytest.approx(y.sum())


def test_a_row_that_outweighs_all_others_is_named():
    with pytest.warns(PilzwaldWarning, match="One row, whose .* is 999,999, outweighs"):
        pilzwald.train(changed(ROWS, y=np.append(999_999, ROWS["y"].to_numpy()[1:])), "y", n_trees=2)


@pytest.mark.parametrize("outlier", [9999, 999_999])
def test_the_median_does_not_mind_many_outliers(outlier):
    rows, truth = policies()
    y = np.where(np.arange(4000) % 50, rows["y"].to_numpy(), outlier)
    assert metrics.r2_score(truth, pilzwald.train(changed(rows, y=y), "y", loss="absolute").predict(rows)) > 0.97


def test_rates_as_a_spreadsheet_prints_them_are_numbers(tmp_path):
    printed = [f"{value / 10:.1f}%" for value in ROWS["y"].to_pylist()]
    pyarrow.csv.write_csv(changed(ROWS, y=printed), tmp_path / "rows.csv")
    model = pilzwald.train(tmp_path / "rows.csv", "y")
    assert model.predict(ROWS).mean() == pytest.approx(ROWS["y"].to_numpy().mean() / 1000, rel=1e-3)


def test_an_interval_leaves_reasons_and_importance_alone():
    plain, wide = (trained("squared", max_rules=2, interval=own) for own in (None, 0.9))
    assert plain.explain(ROWS)["reason_1"] == wide.explain(ROWS)["reason_1"]
    assert set(plain.importance()["name"].to_pylist()) == set(wide.importance()["name"].to_pylist())
