import warnings

import numpy as np
import pytest

import pilzwald
from pilzwald import PilzwaldWarning


def rows_of(n_rows, seed):
    rng = np.random.default_rng(seed)
    price, plan, shop = rng.lognormal(4, 0.3, n_rows), rng.choice(["a", "b"], n_rows), rng.zipf(1.3, n_rows)
    lean = (price > 55) * 1.0 + (plan == "a") + (shop == 1) + rng.normal(0, 0.3, n_rows)
    return {"price": price, "plan": plan, "shop": shop.astype(str), "y": lean > 1.2}


@pytest.fixture(scope="module")
def model():
    return pilzwald.train(rows_of(2000, 0), "y")


def said(model, rows):
    with warnings.catch_warnings(record=True, action="always", category=PilzwaldWarning) as caught:
        model.predict_proba(rows)
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("plan", "c", '"plan" has a new category in 30% of rows'),
        ("price", np.nan, '"price" is missing, as it never was in training, in 30% of rows'),
        ("price", 5500, '"price" is far outside the training range in 30% of rows'),
    ],
)
def test_one_warning_for_all_batches_names_the_column(model, name, value, words):
    rows = rows_of(20_000, 1)
    rows[name][:6000] = value
    (message,) = said(model, rows)
    assert words in message


def test_fresh_rows_pass_in_silence_though_a_long_tail_of_categories_brings_new_ones(model):
    assert "shop" in model.features
    assert not any(said(model, rows_of(n_rows, n_rows)) for n_rows in (10, 50, 200, 5000))


def test_a_few_rows_or_values_just_beyond_the_range_pass_in_silence(model):
    assert not said(model, {"price": [1e9], "plan": ["c"], "shop": [None]})
    assert not said(model, rows_of(500, 1) | {"price": np.full(500, 160.0)})
