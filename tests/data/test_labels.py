import numpy as np
import pytest

from pilzwald import PilzwaldError
from tests.tables import file_bytes, mixed_table, train_quickly

X = np.arange(200)


@pytest.mark.parametrize(("low", "high"), [("yes", "no"), (7, 2), (True, False), (10, 9), (1.0, 0.0)])
def test_classes_are_sorted_in_their_own_type_and_each_has_its_probability(low, high):
    model = train_quickly({"x": X, "y": [low] * 100 + [high] * 100})
    assert [(type(label), label) for label in model.classes] == [(type(high), high), (type(low), low)]
    assert model.predict({"x": [0, 199]}).tolist() == [low, high]
    assert model.predict_proba({"x": [0, 199]}).argmax(axis=1).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("fields", "classes"),
    [
        (["10", "9", "NA"], [9, 10]),
        (["TRUE", "false", ""], [False, True]),
        (["01", "02", "?"], ["01", "02"]),
        (["yes", "no", "NA"], ["no", "yes"]),
        (["1234567890123456781", "1234567890123456782", ""], ["1234567890123456781", "1234567890123456782"]),
        (["None", " Some ", "NULL"], ["None", "Some"]),
    ],
)
def test_labels_in_a_file_are_what_they_spell_and_rows_without_one_are_counted(tmp_path, fields, classes):
    path = tmp_path / "a.csv"
    path.write_text("x,y\n" + "".join(f"{row},{fields[row % 3]}\n" for row in range(90)))
    model = train_quickly(path)
    assert [(type(label), label) for label in model.classes] == [(type(label), label) for label in classes]
    assert "30 rows without a label" in model.summary()


@pytest.mark.parametrize(("gap", "classes"), [("", ["APAC", "EU", "NA"]), ("NA", ["APAC", "EU"])])
def test_na_is_a_class_unless_the_file_uses_it_for_gaps(tmp_path, gap, classes):
    path = tmp_path / "a.csv"
    path.write_text("x,y\n" + "".join(f"{row % 10 or gap},{['EU', 'NA', 'APAC'][row % 3]}\n" for row in range(90)))
    assert list(train_quickly(path).classes) == classes


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a"] * 200, 'one class only, "a"'),
        ([None] * 200, "no labels"),
        (X / 7, "holds fractions"),
        ([f"a{x}" for x in X], "200 different values in 200 rows"),
        (X.astype("M8[D]"), "It must be text"),
        ([0, 1], "has 2 values, but the table has 200 rows"),
    ],
)
def test_labels_that_are_no_classes_are_refused(labels, message):
    with pytest.raises(PilzwaldError, match=message):
        train_quickly({"x": X}, labels, loss="log_loss")


def test_a_validation_label_that_training_lacks_is_refused():
    with pytest.raises(PilzwaldError, match='The label "c" is not a class'):
        train_quickly(mixed_table(), validation=mixed_table(n_classes=3))


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf, None])
def test_a_weight_that_is_negative_or_no_number_is_refused_with_its_row(bad):
    with pytest.raises(PilzwaldError, match=r'"w" .* in row 3, where a weight of 0 or more'):
        train_quickly({"x": X, "y": X % 2, "w": [1.0, 1.0, bad] + [1.0] * 197}, sample_weight="w")


def test_weights_that_are_all_zero_are_refused():
    with pytest.raises(PilzwaldError, match="All weights are zero"):
        train_quickly({"x": X, "y": X % 2}, sample_weight=X * 0)


def test_a_row_of_weight_zero_is_no_row():
    table, kept = mixed_table(), np.arange(600) % 3 > 0
    weighted, filtered = train_quickly(table, sample_weight=kept * 1), train_quickly(table.filter(kept))
    assert weighted.forest.features == filtered.forest.features
    assert weighted.predict_proba(table).tolist() == filtered.predict_proba(table).tolist()
    assert "200 rows of weight 0" in weighted.summary()


def test_a_weight_of_two_counts_twice_in_the_probabilities():
    y = np.arange(2000) % 2
    model = train_quickly({"x": np.arange(2000) // 2 % 2, "y": y}, sample_weight=1 + y)
    assert model.predict_proba({"x": [0, 1]})[:, 1] == pytest.approx(2 / 3, abs=0.02)


def test_fractional_weights_matter_only_in_proportion():
    weights = np.random.default_rng(0).random(600)
    small, large = (train_quickly(mixed_table(), sample_weight=weights * factor) for factor in (2**-20, 8))
    assert file_bytes(small) == file_bytes(large)
