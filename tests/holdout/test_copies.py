import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import pilzwald
from pilzwald import PilzwaldError
from pilzwald.data.training_set import TrainingSet
from pilzwald.holdout.folds import make_folds
from pilzwald.objectives import LogLoss
from tests.tables import QUICK

pytestmark = pytest.mark.filterwarnings("ignore::pilzwald.PilzwaldWarning")


def answers(n_rows, seed, levels=4, n_columns=6):
    rng = np.random.default_rng(seed)
    columns = {f"q{i}": rng.integers(levels, size=n_rows) for i in range(n_columns)}
    return pa.table(columns | {"y": rng.logistic(size=n_rows) < 1.6 * columns["q0"] / levels - 1})


def excess(model, fresh):
    return model.forest.summary.quality.auc - roc_auc_score(fresh["y"], model.predict_proba(fresh)[:, 1])


@pytest.mark.parametrize("levels", [4, 30], ids=["few values", "many values"])
@pytest.mark.parametrize("which", ["all", "the rare class"])
def test_copies_of_a_row_do_not_flatter_the_model(levels, which):
    rows = answers(4000, 0, levels)
    again = rows if which == "all" else rows.filter(rows["y"])
    model = pilzwald.train(pa.concat_tables([rows, again, again]), "y")
    assert excess(model, answers(20_000, 1, levels)) < 0.04
    assert model.forest.summary.holdout.by


@pytest.mark.parametrize("redundant", [False, True])
def test_rows_that_are_equal_by_chance_are_learnt_from(redundant):
    rng = np.random.default_rng(0)
    a, b, c = rng.integers(6, size=(3, 30_000))
    truth = rng.uniform(0.05, 0.95, (6, 6, 6))[a, b, c]
    X, y = np.column_stack([a, b, c, *[a // 2, 5 - b, c * 10, b % 3] * redundant]), rng.random(30_000) < truth
    model = pilzwald.train(X[:15_000], y[:15_000])
    assert model.forest.summary.holdout.by == ""
    assert log_loss(y[15_000:], model.predict_proba(X[15_000:])) < log_loss(y[15_000:], truth[15_000:]) + 0.025


@pytest.mark.parametrize("summed", [False, True])
def test_survey_weights_are_no_counts(summed):
    rows = answers(5000, 0).append_column("w", [np.random.default_rng(0).integers(500, 5000, 5000)])
    if summed:
        rows = rows.group_by(rows.column_names[:-1], use_threads=False).aggregate([("w", "sum")])
    assert excess(pilzwald.train(rows, "y", sample_weight=rows.column_names[-1]), answers(20_000, 1)) < 0.05


@pytest.mark.parametrize("n_columns", [2, 6])
def test_a_table_of_counts_trains_as_well_as_its_rows(n_columns):
    rows, fresh = answers(20_000, 0, n_columns=n_columns), answers(20_000, 1, n_columns=n_columns)
    counts = rows.group_by(rows.column_names, use_threads=False).aggregate([([], "count_all")])
    plain, grouped = pilzwald.train(rows, "y"), pilzwald.train(counts, "y", sample_weight="count_all")
    assert log_loss(fresh["y"], grouped.predict_proba(fresh)) < 1.005 * log_loss(fresh["y"], plain.predict_proba(fresh))
    assert abs(excess(grouped, fresh)) < 0.03


@pytest.mark.parametrize("levels", [4, 30], ids=["few values", "many values"])
def test_validation_rows_are_taken_out_of_training(levels):
    rows = answers(4000, 0, levels)
    model = pilzwald.train(rows, "y", validation=rows.slice(3000))
    assert model.forest.summary.class_rows == pilzwald.train(rows.slice(0, 3000), "y").forest.summary.class_rows
    assert "Read 4,000 rows" in model.summary()
    assert "Left out     1,000 rows that the validation rows hold too" in model.summary()
    assert excess(model, answers(20_000, 1, levels)) < 0.05
    assert pilzwald.train(rows, "y", validation=answers(1000, 2, levels)).forest.summary.holdout.shared_rows == 0


def test_validation_on_the_training_rows_is_refused():
    with pytest.raises(PilzwaldError, match="4,000 training rows are validation rows too"):
        pilzwald.train(answers(4000, 0, 30), "y", validation=answers(4000, 0, 30))


@pytest.mark.parametrize("settings", [{}, QUICK, {"max_rules": 3}], ids=["boosted", "classic", "rules"])
def test_the_figure_of_a_small_table_comes_from_all_its_rows_in_folds(settings):
    model = pilzwald.train(answers(600, 0, 30), "y", **settings)
    assert "Cross-validation, 5 folds (600 rows): AUC" in model.summary()
    assert abs(excess(model, answers(20_000, 1, 30))) < 0.07


def rows_of(labels, entities=None):
    return TrainingSet(
        (), np.empty((0, len(labels)), np.uint16), labels.astype(np.int16), None, LogLoss((0, 1, 2)), entities=entities
    )


def test_each_class_gives_its_share_of_held_rows_but_a_single_row_stays():
    labels = np.repeat([0, 1, 2], [8000, 800, 1])
    (held,) = make_folds(rows_of(labels), 0)
    assert np.bincount(labels, held).tolist() == [1000, 100, 0]


def test_folds_part_the_entities():
    rng = np.random.default_rng(0)
    entities = rng.integers(300, size=3000).astype(np.int32)
    folds = np.array(make_folds(rows_of(rng.integers(3, size=3000), entities), 0))
    assert (folds.sum(axis=0) == 1).all()
    assert all(not set(entities[held]) & set(entities[~held]) for held in folds)


def test_sums_of_amounts_are_no_counts():
    rng = np.random.default_rng(0)
    groups = np.indices((8, 8, 8, 2)).reshape(4, -1)
    rows = pa.table({**dict(zip("abcy", groups, strict=True)), "revenue": rng.lognormal(8, 1, 1024).round()})
    model = pilzwald.train(rows, "y", sample_weight="revenue")
    assert "by groups" in model.summary()
    assert model.forest.summary.quality.auc < 0.6
