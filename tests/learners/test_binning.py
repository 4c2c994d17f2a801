import numpy as np
import pytest

from pilzwald.learners.classic.binning import bin_feature, bin_features, group_neighbours, rising_order
from pilzwald.learners.layout import Layout
from pilzwald.model.features import Feature, Kind


def bins_of(target_codes, other_codes, n_codes, categorical, n_cat):
    codes = np.array([*target_codes, *other_codes], np.uint16)
    rows, of_code = np.arange(len(codes), dtype=np.uint32), np.full(n_codes, 99, np.uint8)
    size = bin_feature(codes, rows[: len(target_codes)], rows[len(target_codes) :], categorical, n_cat, of_code)
    return size, of_code.tolist()


def naive_groups(mass, n_cat):
    """Each bin takes items until it is nearest to an equal share of what is left, and leaves one for each later bin."""
    bins, rest = [], list(mass)
    for number in range(n_cat):
        later, taken = n_cat - number - 1, 1
        share = sum(rest) / (later + 1)
        while taken < len(rest) - later and sum(rest[:taken]) + rest[taken] / 2 <= share:
            taken += 1
        bins += [number] * len(rest[:taken])
        rest = rest[taken:]
    return bins


def test_rising_order_equals_a_stable_argsort():
    rng = np.random.default_rng(0)
    for size in range(40):
        keys = rng.integers(0, 6, size).astype(float)
        assert rising_order(keys).tolist() == np.argsort(keys, kind="stable").tolist()


def test_grouping_equals_its_naive_twin():
    rng = np.random.default_rng(0)
    for _ in range(200):
        mass, n_cat = rng.integers(1, 50, rng.integers(1, 15)).astype(float), int(rng.integers(2, 6))
        assert group_neighbours(mass, n_cat).tolist() == naive_groups(mass, n_cat)


def test_two_bins_meet_at_the_median_and_missing_comes_on_top():
    assert bins_of(range(1, 9), range(1, 9), 9, False, 2) == (3, [2, 0, 0, 0, 0, 1, 1, 1, 1])


def test_both_sides_weigh_the_same_in_the_quantiles():
    # By plain rows the median would lie between codes 3 and 4.
    assert bins_of([7, 8], list(range(1, 7)) * 50, 9, False, 2)[1] == [2, 0, 0, 0, 0, 0, 0, 1, 1]


def test_categories_group_by_target_rate_and_not_by_name():
    _, of_code = bins_of([2, 4] * 9 + [3, 5], [3, 5] * 9 + [2, 4], 6, True, 2)
    assert of_code[2:] == [1, 0, 1, 0]


@pytest.mark.parametrize("categorical", [False, True])
@pytest.mark.parametrize("rare_rows", [0, 1])
@pytest.mark.parametrize("n_cat", [2, 5])
def test_two_values_get_two_bins_however_rare_one_is(categorical, rare_rows, n_cat):
    common, rare = (2, 3) if categorical else (1, 2)
    size, of_code = bins_of([common] * 500, [common] * 500 + [rare] * rare_rows, rare + 1, categorical, n_cat)
    assert size == 3
    assert {of_code[common], of_code[rare]} == {0, 1}


@pytest.mark.parametrize("categorical", [False, True])
def test_bins_cover_every_code_even_those_that_the_sample_lacks(categorical):
    rng = np.random.default_rng(0)
    for _ in range(100):
        n_cat, drawn = int(rng.integers(2, 6)), rng.integers(0, rng.integers(1, 30), (2, 8))
        size, (missing, *present) = bins_of(*drawn, 30, categorical, n_cat)
        assert missing == size - 1 <= n_cat
        assert set(present) == set(range(size - 1))
        assert categorical or present == sorted(present)


def test_bins_come_from_one_half_of_the_sample_and_bitsets_from_the_other():
    rng = np.random.default_rng(0)
    features = [
        Feature("a", Kind.NUMBER, cuts=tuple(range(8)), counts=(1,) * 10),
        Feature("b", Kind.TEXT, categories=tuple("stuvwxyz"), counts=(1,) * 10),
    ]
    codes = rng.integers(0, 10, (2, 500)).astype(np.uint16)
    sides = np.split(rng.permutation(500).astype(np.uint32), [301])
    of_code, bits = bin_features(codes, Layout.of(features), np.arange(2), *sides, 3)
    for feature, own in enumerate(of_code.reshape(2, 10)):
        first_halves = (codes[feature, rows[: len(rows) // 2]] for rows in sides)
        assert own.tolist() == bins_of(*first_halves, 10, feature == 1, 3)[1]
        for side, rows in enumerate(sides):
            counted = own[codes[feature, rows[len(rows) // 2 :]]]
            for bin_ in range(4):
                marks = np.unpackbits(bits[side, :, feature * 4 + bin_].copy().view(np.uint8), bitorder="little")
                assert np.flatnonzero(marks).tolist() == np.flatnonzero(counted == bin_).tolist()
