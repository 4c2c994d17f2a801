"""The figures equal scikit-learn's, or ones worked out the slow way."""

import json
import re
import warnings

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

import pilzwald
from pilzwald import PilzwaldError, PilzwaldWarning
from tests.tables import mixed_table, train_quickly


@pytest.fixture(scope="module", params=[(2, "boosted"), (2, "classic"), (4, "boosted")], ids=str)
def case(request):
    n_classes, method = request.param
    model = train_quickly(mixed_table(n_classes=n_classes), method=method, n_trees=8)
    return model, mixed_table(500, seed=1, n_classes=n_classes)


@pytest.fixture(scope="module")
def model():
    return pilzwald.train(mixed_table(), "y", n_trees=10)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_figures_equal_scikit_learns(case, weighted):
    model, rows = case
    weights = np.random.default_rng(0).integers(0, 4, len(rows)) if weighted else None
    found = model.evaluate(rows, sample_weight=weights)
    truth, chances, named = np.array(rows["y"]), model.predict_proba(rows), model.predict(rows)
    by = {"sample_weight": weights}
    aucs = [metrics.roc_auc_score(truth == label, chances[:, k], **by) for k, label in enumerate(model.classes)]
    precision, recall, _, support = metrics.precision_recall_fscore_support(truth, named, average=None, **by)
    assert found.log_loss.model == pytest.approx(metrics.log_loss(truth, chances, **by))
    assert found.log_loss.guessing == pytest.approx(np.log(len(model.classes)))  # The classes are equally large.
    assert found.auc.model == pytest.approx(np.mean(aucs))
    assert found.auc_interval[0] < found.auc.model < found.auc_interval[1]
    assert found.accuracy.model == pytest.approx(metrics.accuracy_score(truth, named, **by))
    assert found.confusion == metrics.confusion_matrix(truth, named, **by).tolist()
    each = [(one.auc, one.precision.model, one.recall.model, one.rows) for one in found.classes]
    assert each == pytest.approx(np.c_[aucs, precision, recall, support])


def test_calibration_equals_scikit_learns(case):
    model, rows = case
    rates, predicted = calibration_curve(
        np.array(rows["y"]) == "a", model.predict_proba(rows)[:, 0], n_bins=10, strategy="uniform"
    )
    found = model.evaluate(rows, positive="a").calibration
    assert [(band.rate, band.predicted) for band in found] == pytest.approx(np.c_[rates, predicted])


def test_the_interval_is_about_that_of_a_bootstrap(case):
    model, rows = case
    is_class = np.array(rows["y"])[:, None] == np.array(model.classes)
    chances, draws = model.predict_proba(rows), np.random.default_rng(0).integers(0, len(rows), (300, len(rows)))
    aucs = [metrics.roc_auc_score(is_class[draw], chances[draw]) for draw in draws]
    low, high = model.evaluate(rows).auc_interval
    assert high - low == pytest.approx(2 * 1.96 * np.std(aucs), rel=0.15)


def test_a_whole_weight_counts_as_so_many_rows(model):
    rows = mixed_table(300, seed=1)
    weights = np.random.default_rng(0).integers(0, 4, len(rows))
    weighted = model.evaluate(rows, sample_weight=weights)
    repeated = model.evaluate(rows.take(np.repeat(np.arange(len(rows)), weights)))
    assert weighted.auc_interval == pytest.approx(repeated.auc_interval)
    assert (weighted.reach, weighted.rows_without_weight) == (repeated.reach, (weights == 0).sum())


def test_deciles_share_tied_rows_out_and_guessing_is_worked_by_hand():
    model = pilzwald.train({"x": ["p"] * 250 + ["q"] * 750, "y": [1] * 200 + [0] * 750 + [1] * 50}, "y")
    # The 50 rows of p hold 40 of the 55 with y = 1, and the 150 rows of q the other 15.
    found = model.evaluate({"x": ["p"] * 50 + ["q"] * 150, "y": [1] * 40 + [0] * 145 + [1] * 15})
    assert [decile.hits for decile in found.deciles] == pytest.approx([16, 16, 8 + 1] + [2] * 7)
    assert found.deciles[0].lift == pytest.approx(0.8 / 0.275)
    assert found.headline == "Flag 50 of 200 rows and reach 40 of the 55 with y = 1, against 14 at random."
    assert found.log_loss.guessing == pytest.approx(-0.275 * np.log(0.25) - 0.725 * np.log(0.75))
    assert found.accuracy.guessing == pytest.approx(0.725)
    assert found.guessing_confusion == [[145 * 0.75, 145 * 0.25], [55 * 0.75, 55 * 0.25]]
    assert (found.classes[1].precision.guessing, found.classes[1].recall.guessing) == (0.275, 0.25)


def test_rows_without_a_label_are_left_out_and_counted(model):
    rows = mixed_table(300, seed=1)
    labels = [None] * 20 + rows["y"].to_pylist()[20:]
    found = model.evaluate(rows, labels)
    assert (found.rows, found.rows_without_label) == (280, 20)
    assert found.log_loss == model.evaluate(rows.slice(20)).log_loss
    assert "Left out 20 without a label" in str(found)


def test_a_bare_array_is_judged_by_labels_beside_it():
    x = np.random.default_rng(0).normal(size=(600, 2))
    y = x[:, 0] + x[:, 1] > 0
    model = pilzwald.train(x[:400], y[:400], n_trees=10)
    assert model.evaluate(x[400:], y[400:]).accuracy.model == (model.predict(x[400:]) == y[400:]).mean()


@pytest.mark.parametrize("label", ["a", "b"])
def test_rows_of_one_class_give_no_auc_and_valid_json(model, label):
    with pytest.warns(PilzwaldWarning) as caught:
        found = model.evaluate(mixed_table(50, seed=1), [label] * 50)
    assert json.loads(found.to_json())["auc"] == {"model": None, "guessing": 0.5}
    assert "nan" not in str(found)
    assert any("Too few rows" in str(warning.message) for warning in caught)


def test_only_the_training_rows_are_taken_for_them(model):
    with pytest.warns(PilzwaldWarning, match="look like the training rows"):
        model.evaluate(mixed_table().take(np.arange(600)[::-1]))
    assert model.evaluate(mixed_table(seed=1)).warnings == []  # Equally many rows of each class.


def test_a_renamed_category_is_among_the_warnings(model):
    rows = mixed_table(seed=1).drop_columns("colour").append_column("colour", pa.array(["crimson"] * 600))
    with pytest.warns(PilzwaldWarning) as caught:
        found = model.evaluate(rows)
    assert '"colour" has a new category' in found.warnings[-1]
    assert [str(warning.message) for warning in caught] == found.warnings


def test_swapped_labels_and_a_leak_are_warned_of():
    rows = mixed_table()
    with warnings.catch_warnings(action="ignore"):
        model = pilzwald.train(rows.append_column("survey", rows["y"]), "y", n_trees=5)
        found = model.evaluate(rows.append_column("survey", rows["y"]), np.where(np.array(rows["y"]) == "a", "b", "a"))
    assert "--drop survey" in " ".join(found.warnings)
    assert "worse than guessing" in " ".join(found.warnings)


@pytest.mark.parametrize(
    ("rows", "arguments", "message"),
    [
        (mixed_table(9).drop_columns("y"), {}, 'Column "y" is missing'),
        (mixed_table(9).slice(0, 0), {}, "no rows"),
        (mixed_table(9), {"target": pa.nulls(9)}, "has a label"),
        (mixed_table(9), {"target": ["bb"] * 9}, 'closest name is "b"'),
        (mixed_table(9), {"positive": "z"}, 'no class "z"'),
        (mixed_table(9), {"sample_weight": [-1] * 9}, "a weight of 0 or more"),
    ],
)
def test_rows_that_cannot_be_judged_are_refused(model, rows, arguments, message):
    with pytest.raises(PilzwaldError, match=message):
        model.evaluate(rows, **arguments)


def test_weight_is_named_as_weight(command, tmp_path):
    rows, weights = mixed_table(), np.random.default_rng(0).random(600)
    pilzwald.train(rows, "y", sample_weight=weights, max_rules=3).save(tmp_path / "m.json")
    model = pilzwald.load(tmp_path / "m.json")
    found = model.evaluate(rows, sample_weight=weights, report=tmp_path / "report.html")
    assert "of 600 in weight and reach" in found.headline
    assert "Judged on 600 rows, of weight 600 in all" in str(found)
    assert "of 600 in weight" in str(model.choose_cutoff(rows, share=0.5, sample_weight=weights))
    assert "600 weight" in command("rules", "m.json").out
    page = (tmp_path / "report.html").read_text().partition("<script")[0]
    assert '<th class="n">weight</th>' in page
    assert not re.search(r"\d rows", page.replace("Judged on 600 rows", ""))
    assert "weight" not in str(model.evaluate(rows))
