"""Which columns are learnt from, and how they are found again at prediction."""

import numpy as np
import pyarrow as pa
import pytest

from pilzwald import PilzwaldError, PilzwaldWarning
from tests.tables import mixed_table, train_quickly

TABLE = mixed_table()
IDS = pa.array([f"id{row}" for row in range(600)])


@pytest.fixture(scope="module")
def model():
    return train_quickly(TABLE)


def learnt(model):
    return {feature.name: feature.kind for feature in model.forest.features}


def test_columns_are_matched_by_name_in_any_order_case_and_company(model):
    shuffled = TABLE.select(TABLE.column_names[::-1]).append_column("extra", IDS).append_column("extra", IDS)
    shouted = shuffled.rename_columns([name.upper() for name in shuffled.column_names])
    for table in (shuffled, shouted):
        assert model.predict_proba(table).tolist() == model.predict_proba(TABLE).tolist()


def test_a_missing_column_is_named_with_the_closest_one(model):
    with pytest.raises(PilzwaldError, match=r'Column "size" is missing .* closest name is "size_cm"'):
        model.predict(TABLE.rename_columns({"size": "size_cm"}))


def test_two_columns_of_one_name_are_refused(model):
    for use in (model.predict, train_quickly):
        with pytest.raises(PilzwaldError, match=r'2 columns .* are named "size"'):
            use(TABLE.append_column("size", TABLE["size"]))


def test_a_word_among_numbers_is_refused_with_its_row_in_the_whole_table(model):
    table = mixed_table(20_000).set_column(0, "size", pa.array(["1.5"] * 17_000 + ["big"] * 3000))
    with pytest.raises(PilzwaldError, match=r'Column "size" .* "big" in row 17,001'):
        model.predict(table)


def test_a_table_without_rows_gets_no_scores(model):
    assert model.predict_proba(TABLE.slice(0, 0)).shape == (0, 2)


def test_an_id_is_left_out_with_a_warning_unless_the_user_insists():
    table = TABLE.append_column("id", IDS)
    with pytest.warns(PilzwaldWarning, match='Left out "id" as an id or free text'):
        assert "id" not in learnt(train_quickly(table))
    assert learnt(train_quickly(table, kinds={"id": "text"}))["id"] == "text"


def test_distinct_numbers_and_distinct_text_in_under_100_rows_are_kept():
    assert "paid" in learnt(train_quickly(TABLE.append_column("paid", pa.array(np.arange(600) * 1.5))))
    assert "shop_id" in learnt(train_quickly(TABLE.append_column("shop_id", pa.array([1, 2] * 300))))
    assert "id" in learnt(train_quickly(TABLE.append_column("id", IDS).slice(0, 99)))


@pytest.mark.parametrize("name", ["id", "customer_id", "CustomerID", "Row Number"])
def test_numbers_that_name_the_rows_are_left_out_unless_asked_for(name):
    table = TABLE.append_column(name, pa.array(range(1200, 0, -2)))
    assert "an id" in train_quickly(table).forest.summary.left_out[name]
    assert name in learnt(train_quickly(table, kinds={name: "number"}))


def test_useless_columns_are_left_out_with_their_reasons():
    useless = {"same": [1] * 600, "empty": [None] * 600, "nan": [np.nan] * 600, "lists": [[1]] * 600}
    reasons = train_quickly(TABLE.to_pydict() | useless, drop="day").forest.summary.left_out
    assert "cannot be learnt from" in reasons.pop("lists")
    assert reasons == {
        "day": "dropped on request",
        "same": "the same value in every row",
        "empty": "no values",
        "nan": "no values",
    }


def test_with_no_usable_column_every_row_gets_the_prior():
    with pytest.warns(PilzwaldWarning, match="No column can be learnt from"):
        model = train_quickly({"x": [1] * 100, "y": [0] * 75 + [1] * 25})
    assert model.predict_proba({"x": [1, 2]}) == pytest.approx(np.array([[0.75, 0.25]] * 2), abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": "colur"}, 'closest name is "colour"'),
        ({"drop": "dey"}, 'closest name is "day"'),
        ({"kinds": {"count": "txet"}}, 'closest name is "text"'),
        ({"data": TABLE.slice(0, 0)}, "no rows"),
    ],
)
def test_a_wrong_name_or_an_empty_table_is_refused(arguments, message):
    with pytest.raises(PilzwaldError, match=message):
        train_quickly(**{"data": TABLE} | arguments)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drop": [0]}, 'closest name is "x0"'),
        ({"kinds": ["x0"]}, "should map columns"),
        ({"validation": ([[1, 2]],)}, "as a tuple"),
        ({"validation": [[[1, 2]], [0]]}, "as a tuple"),
        ({"sample_weight": 2}, "one value for each row"),
    ],
)
def test_an_argument_of_the_wrong_shape_gets_a_message(options, message):
    with pytest.raises(PilzwaldError, match=message):
        train_quickly([[1, 2], [3, 4]], [0, 1], **options)
