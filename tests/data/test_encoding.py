import numpy as np
import pytest

from pilzwald.data.encoding import Encoder, count_codes
from pilzwald.data.grid import make_grid
from pilzwald.model.features import Feature, Kind
from tests.tables import column_of


def encode(feature, values):
    out = np.empty(len(values), np.uint16)
    Encoder(feature).encode(column_of(values), out)
    return out


@pytest.mark.parametrize("n_cuts", [0, 1, 2, 3, 4, 100, 255, 256])
def test_codes_equal_a_naive_count_of_the_cuts_below(n_cuts):
    rng = np.random.default_rng(n_cuts)
    cuts = np.sort(rng.normal(size=n_cuts))
    values = np.concatenate([cuts, np.nextafter(cuts, 9), rng.normal(size=300), [np.nan, np.inf, -np.inf]])
    codes = encode(Feature("x", Kind.NUMBER, cuts=tuple(cuts)), values)
    assert codes.tolist() == [0 if np.isnan(value) else 1 + (cuts < value).sum() for value in values]
    assert count_codes(codes, n_cuts + 2).tolist() == np.bincount(codes, minlength=n_cuts + 2).tolist()


@pytest.mark.parametrize("repeats", [1, 10])
def test_missing_unseen_and_known_categories_have_codes_of_their_own(repeats):
    feature = Feature("x", Kind.TEXT, categories=("", "a"))
    assert encode(feature, [None, "A", "", "a", "a "] * repeats).tolist() == [0, 1, 2, 3, 1] * repeats


@pytest.mark.parametrize("pair", [(0, 1), (1.00000001, 1.00000002), (0.1, np.nextafter(0.1, 1)), (-1e308, 1e308)])
def test_the_grid_parts_any_two_values(pair):
    (cut,) = make_grid(np.array(pair * 5, float), None, 255)
    assert pair[0] <= cut < pair[1]


def test_a_weight_of_two_counts_twice_in_the_grid():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=2000), rng.integers(1, 3, 2000)
    repeated = make_grid(np.repeat(values, weights), None, 16)
    assert make_grid(values, weights.astype(float), 16).tolist() == repeated.tolist()
    assert make_grid(values, None, 16).tolist() != repeated.tolist()
