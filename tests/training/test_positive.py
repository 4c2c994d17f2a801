"""The positive class, and what training says of the model that it made."""

import json

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

import pilzwald
from pilzwald import PilzwaldError, PilzwaldWarning
from pilzwald.model.file import checksum
from tests.tables import QUICK

pytestmark = pytest.mark.filterwarnings("ignore::pilzwald.PilzwaldWarning")


def loans(rare="bad", common="good", n_rows=4000):
    rng = np.random.default_rng(0)
    debt, age = rng.normal(size=(2, n_rows))
    return pa.table({"debt": debt, "age": age, "y": np.where(rng.logistic(size=n_rows) < 2 * debt - 2, rare, common)})


@pytest.mark.parametrize(
    ("rare", "common", "positive"),
    [
        ("bad", "good", "bad"),
        ("repaid", "default", "repaid"),
        ("No", "Yes", "Yes"),
        (0, 1, 1),
        (False, True, True),
        ("nein", "ja", "ja"),
        ("not fraud", "fraud", "fraud"),
        (2, 1, 2),
    ],
)
def test_the_positive_class_is_the_yes_of_a_pair_and_else_the_rarer(rare, common, positive):
    model = pilzwald.train(loans(rare, common), "y", n_trees=2)
    assert (model.positive, model.classes) == (positive, sorted([rare, common]))
    assert f"Predicting y = {positive} (" in model.summary().replace('"', "")


@pytest.mark.parametrize("settings", [{}, QUICK, {"max_rules": 3}, {"memory": "1MB"}], ids=str)
def test_rules_reasons_cutoffs_and_sql_speak_of_a_positive_class_that_comes_first(settings, tmp_path):
    rows = loans(n_rows=30_000 if "memory" in settings else 4000)
    pilzwald.train(rows, "y", **settings).save(tmp_path / "m.json")
    model, is_bad = pilzwald.load(tmp_path / "m.json"), np.array(rows["y"]) == "bad"
    assert set(model.rules()["class"].to_pylist()) == {"bad"} == {tree.target for tree in model.trees}
    assert roc_auc_score(is_bad, model.predict_proba(rows)[:, 0]) > 0.8
    assert np.mean((model.predict(rows) == "bad") == is_bad) > 0.8
    assert model.evaluate(rows).positive == "bad"
    model.choose_cutoff(rows, share=0.15)
    found = model.explain(rows, top=1).to_pandas()
    assert is_bad[found.flagged == 1].mean() > 0.6
    assert (found.reason_1_score[found.flagged == 1] > 0).all()
    assert found.p_bad.to_numpy() == pytest.approx(1 / (1 + np.exp(-found.points * model.forest.scale)))
    with duckdb.connect() as connection:
        connection.from_arrow(rows).create("t")
        assert model.verify(connection, "t", reasons=2)
        assert model.evaluate(connection, table="t").auc.model == pytest.approx(model.evaluate(rows).auc.model)


def test_positive_overrules_and_must_be_a_class():
    assert pilzwald.train(loans(), "y", positive="Good", n_trees=2).positive == "good"
    with pytest.raises(PilzwaldError, match=r'There is no class "baad". The closest name is "bad"'):
        pilzwald.train(loans(), "y", positive="baad")


def test_monotone_needs_positive_where_the_default_would_reverse_it():
    with pytest.raises(PilzwaldError, match=r'positive="bad".*positive="good"'):
        pilzwald.train(loans(), "y", monotone={"debt": -1})
    grid = {"debt": np.linspace(-3, 3, 50), "age": np.zeros(50)}
    for positive, direction in (("bad", 1), ("good", -1)):
        model = pilzwald.train(loans(), "y", monotone={"debt": direction}, positive=positive)
        steps = np.diff(model.predict_proba(grid)[:, 0])
        assert steps.min() >= 0 < steps.max()
        assert not model.forest.summary.contradicted


def test_the_estimator_keeps_the_second_class():
    frame = loans().to_pandas()
    labels = frame.pop("y")
    assert pilzwald.PilzClassifier(monotone={"debt": -1}).fit(frame, labels).model_.positive == "good"


def test_a_direction_that_the_data_contradict_is_named():
    with pytest.warns(PilzwaldWarning, match='y = bad gets more likely as "debt" rises, but monotone'):
        model = pilzwald.train(loans(), "y", monotone={"debt": -1, "age": 1}, positive="bad")
    assert model.forest.summary.contradicted == {"debt": 1}
    assert "Monotone     debt  goes against the data, in which y = bad gets more likely" in model.summary()


def test_a_column_that_outweighs_all_others_is_named_as_a_leak():
    rows = loans(n_rows=8000)
    assert not pilzwald.train(rows.append_column("noise", [np.arange(8000) % 7]), "y").forest.summary.leaks
    rng, y = np.random.default_rng(1), np.array(rows["y"]) == "bad"
    rows = {"weak": rng.normal(0.3 * y), "other": rng.normal(0.2 * y), "future": rng.normal(2.5 * y), "y": y}
    assert list(pilzwald.train(rows, "y").forest.summary.leaks) == ["future"]


def test_a_column_that_gives_away_one_class_or_has_a_new_value_for_each_row_of_one_is_a_leak():
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=2000)
    assert list(pilzwald.train({"closed": y == 2, "x": rng.normal(y)}, y).forest.summary.leaks) == ["closed"]
    claims = [f"claim {i}" if own == 0 else "none yet" for i, own in enumerate(y)]
    assert list(pilzwald.train({"claim": claims, "x": rng.normal(size=2000)}, y == 0).forest.summary.leaks) == ["claim"]


def test_no_figure_outlives_the_points_that_it_describes(tmp_path):
    pilzwald.train(loans(), "y").save(path := tmp_path / "m.json")
    assert "AUC" in pilzwald.load(path).summary()
    document = json.loads(path.read_text())
    document["intercepts"][0] += 100
    path.write_text(json.dumps(document | {"checksum": checksum(document)}))
    for _ in range(2):
        model = pilzwald.load(path)
        assert "AUC" not in model.summary()
        assert "edited after training" in model.summary()
        model.save(path)


def test_training_over_a_model_with_a_cutoff_says_so(command, churn_csv):
    train = "train", churn_csv, "-t", "churned", "--n-trees", 4
    assert "cut-off" not in command(*train).err
    command("cutoff", "model.json", churn_csv, "--share", "10%")
    assert "had a cut-off, chosen for at most 10% of rows" in command(*train).err
