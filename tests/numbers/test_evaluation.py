"""Evaluation, drift and the commands, for a numeric target."""

import csv
import json
import warnings
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from sklearn import metrics

import pilzwald
from pilzwald import PilzwaldError
from tests.numbers.tables import LOSSES, policies

pytestmark = pytest.mark.filterwarnings("ignore::pilzwald.PilzwaldWarning")

REFERENCES = {
    "squared": metrics.root_mean_squared_error,
    "absolute": metrics.mean_absolute_error,
    "quantile": lambda *rows, **more: metrics.mean_pinball_loss(*rows, alpha=0.9, **more),
    "poisson": metrics.mean_poisson_deviance,
    "gamma": metrics.mean_gamma_deviance,
    "tweedie": lambda *rows, **more: metrics.mean_tweedie_deviance(*rows, power=1.4, **more),
}


@cache
def trained(loss, **more):
    return pilzwald.train(policies(loss, 2000)[0], "y", loss=loss, **LOSSES[loss], **more)


def changed(rows, name, change):
    values = pa.array(change(rows[name].to_numpy().astype(float)), from_pandas=True)
    return rows.set_column(rows.column_names.index(name), name, values)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_figures_are_those_of_scikit_learn(loss):
    model, rows = trained(loss), policies(loss, seed=1)[0]
    weights = np.random.default_rng(0).choice([0, 0.5, 2], len(rows))
    found = model.evaluate(rows, sample_weight=weights)
    years = rows["years"].to_numpy() if found.exposure else 1
    y, rates, sizes = rows["y"].to_numpy() / years, model.predict(rows) / years, weights * years
    for figure, reference in (
        (found.loss, REFERENCES[loss]),
        (found.mean_absolute_error, metrics.mean_absolute_error),
        (found.root_mean_squared_error, metrics.root_mean_squared_error),
    ):
        expected = [reference(y, own, sample_weight=sizes) for own in (rates, np.full(len(y), found.constant))]
        assert [figure.model, figure.guessing] == pytest.approx(expected, rel=1e-9)
    assert [found.actual_total, found.predicted_total.model] == pytest.approx([sizes @ y, sizes @ rates])
    assert found.share_below == pytest.approx(np.average(y < rates, weights=sizes))
    assert (found.rows_without_weight, found.warnings) == ((weights == 0).sum(), [])
    # The Gini is twice the chance that a unit of the total has a higher rate than a unit of exposure, less 1.
    rates = model.predict_table(rows)["rate" if found.exposure else "prediction"].to_numpy()
    auc = metrics.roc_auc_score(np.repeat([1, 0], len(y)), [*rates, *rates], sample_weight=[*sizes * y, *sizes])
    assert found.gini == pytest.approx(2 * auc - 1)
    assert 1 - 2 * np.trapezoid(found.lorenz, dx=0.01) == pytest.approx(found.gini, abs=1e-3)


def test_the_constant_is_that_of_training():
    rows = policies("poisson", 2000)[0]
    mean = rows["y"].to_numpy().sum() / rows["years"].to_numpy().sum()
    assert trained("poisson").evaluate(policies("poisson", seed=1)[0]).constant == pytest.approx(mean)


def test_deciles_and_the_interval_are_those_of_the_sorted_predictions():
    model, rows = trained("squared", interval=0.8), policies(seed=1)[0]
    found, y = model.evaluate(rows), rows["y"].to_numpy()
    predicted, low, high = (column.to_numpy() for column in model.predict_table(rows).columns)
    tenths, within = np.argsort(predicted).reshape(10, -1), (low <= y) & (y <= high)
    assert [own.predicted for own in found.deciles] == pytest.approx(predicted[tenths].mean(axis=1))
    # Rows that tie across an edge are shared out.
    assert [own.actual for own in found.deciles] == pytest.approx(y[tenths].mean(axis=1), abs=0.2)
    assert [own.coverage for own in found.deciles] == pytest.approx(within[tenths].mean(axis=1), abs=0.02)
    assert [found.interval.coverage, found.interval.mean_width] == pytest.approx([within.mean(), (high - low).mean()])


@pytest.mark.parametrize(("factor", "shift"), [(1e-9, 0), (1e9, 0), (0.01, 1e9)])
def test_a_target_of_any_scale_has_the_same_figures(factor, shift):
    first, second = (changed(policies("squared", 2000, own)[0], "y", lambda y: y * factor + shift) for own in (0, 1))
    model = pilzwald.train(first, "y", loss="squared")
    found = model.evaluate(second)
    expected = metrics.root_mean_squared_error(second["y"].to_numpy(), model.predict(second))
    assert found.loss.model == pytest.approx(expected, rel=1e-9, abs=0)
    plain = trained("squared").evaluate(policies("squared", 2000, 1)[0])
    assert found.loss.model / factor == pytest.approx(plain.loss.model, rel=0.02)
    assert len({line.split()[1] for line in str(found).splitlines()[-10:]}) == 10
    assert found.warnings == []


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (lambda y: y[::-1], "worse than a constant's"),
        (lambda y: y + np.resize([-9, 9], len(y)), "much worse than the holdout's"),
        (lambda y: y + np.resize([-9, 9], len(y)), "The interval holds"),
        (lambda y: y + 3, "The predictions add up to"),
        (lambda y: np.where(np.arange(len(y)) < 20, y, np.nan), "Too few rows"),
    ],
)
def test_rows_that_do_not_fit_the_model_draw_a_warning(change, warning):
    with warnings.catch_warnings(record=True, action="always") as caught:
        trained("squared", interval=0.8).evaluate(changed(policies(seed=1)[0], "y", change))
    assert any(warning in str(own.message) for own in caught)


def test_training_rows_and_new_categories_are_named():
    model, rows = trained("poisson"), policies("poisson", 2000)[0]
    assert "the training rows" in model.evaluate(rows).warnings[0]
    assert "region" in model.evaluate(rows.set_column(3, "region", pa.array(["west"] * 2000))).warnings[-1]


def test_negative_targets_have_no_gini_and_missing_ones_are_counted():
    found = trained("squared").evaluate(changed(policies(seed=1)[0], "y", lambda y: [-1, np.nan, np.nan, *y[3:]]))
    assert (found.gini, found.lorenz, found.rows, found.rows_without_label) == (None, None, 3998, 2)
    assert "a target is below 0" in str(found)
    assert "Left out 2 without a target" in str(found)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("y", -1, "a number of 0 or more"),
        ("y", np.inf, "a finite number"),
        ("y", np.nan, "nothing to judge by"),
        ("years", 0, "an exposure above 0"),
        ("years", np.nan, "an exposure above 0"),
    ],
)
def test_bad_targets_and_exposures_are_refused(name, value, message):
    with pytest.raises(PilzwaldError, match=message):
        trained("poisson").evaluate(changed(policies("poisson", 50)[0], name, lambda own: np.full(50, float(value))))


def test_drift_speaks_in_the_units_of_the_target():
    model, rows = trained("squared", interval=0.8), policies(seed=1)[0]
    assert model.drift(rows).calm
    (score,) = model.drift(changed(rows, "size", lambda size: size + 2)).scores
    assert score.label == "y"
    assert 100 < float(score.findings[0].removeprefix("prediction > ").split()[0]) < 160


def test_the_commands_take_a_model_of_a_number(command, tmp_path):
    model, rows = trained("poisson", interval=0.9), policies("poisson", 500, 1)[0]
    model.save(tmp_path / "m.json")
    pyarrow.csv.write_csv(rows, tmp_path / "rows.csv")
    code, out, _ = command("evaluate", "m.json", "rows.csv", "--json")
    assert (code, json.loads(out)["actual_total"]) == (0, pytest.approx(rows["y"].to_numpy().sum()))
    scores = list(csv.DictReader(command("explain", "m.json", "rows.csv", "--top", "1")[1].splitlines()))
    assert list(scores[0]) == ["prediction", "rate", "low", "high", "reason_1", "reason_1_score"]
    assert [float(row["prediction"]) for row in scores] == pytest.approx(model.predict(rows))
    code, out, _ = command("verify", "m.json", "rows.csv", "--reasons", "2")
    assert (code, "Largest relative gap" in out) == (0, True)
    code, _, err = command("cutoff", "m.json", "rows.csv", "--share", "10%")
    assert (code, 'predicts the number "y"' in err) == (2, True)
