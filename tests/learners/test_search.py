from itertools import combinations

import numpy as np
import pytest

from pilzwald.learners.classic.search import (
    SHORTLIST,
    correlation_table,
    median_winner,
    next_prefix,
    score_shortlist,
    search,
)

WIDTH, N_FEATURES, TOTALS = 3, 7, (150, 97)


@pytest.fixture(params=range(3))
def sides(request):
    """For each side, the bin of [row, feature]."""
    rng = np.random.default_rng(request.param)
    return [rng.integers(0, WIDTH, (rows, N_FEATURES)) for rows in TOTALS]


def bitsets(sides):
    bits = np.zeros((2, 3, N_FEATURES * WIDTH), np.uint64)
    for side, bins in enumerate(sides):
        for (row, feature), bin_ in np.ndenumerate(bins):
            bits[side, row // 64, feature * WIDTH + bin_] |= np.uint64(1 << row % 64)
    return bits


def naive_table(sides, combination):
    table = np.zeros((2, *[WIDTH] * len(combination)), int)
    for side, bins in enumerate(sides):
        for row in bins:
            table[side, *row[list(combination)]] += 1
    return table.reshape(2, -1)


def naive_score(sides, combination):
    shares = [(n / TOTALS[0], m / TOTALS[1]) for n, m in naive_table(sides, combination).T if n + m]
    return sum((a - b) ** 2 / (a + b) for a, b in shares) - (len(shares) - 1) * (1 / TOTALS[0] + 1 / TOTALS[1])


def found_of_size(found, size):
    return {frozenset(row[row >= 0].tolist()) for row in found if (row >= 0).sum() == size}


@pytest.mark.parametrize("combination", [(4,), (5, 0), (1, 6, 3), (0, 2, 4, 6)])
def test_a_table_and_its_score_equal_their_naive_twins(sides, combination):
    table = correlation_table(bitsets(sides), WIDTH, np.array(combination))
    assert table.tolist() == naive_table(sides, combination).tolist()
    scores = score_shortlist(bitsets(sides), WIDTH, np.array([[*combination, -1]]), *TOTALS)
    assert scores == pytest.approx([naive_score(sides, combination)])


def test_the_search_finds_what_trying_all_combinations_finds(sides):
    found = search(bitsets(sides), WIDTH, 3, 5000, *TOTALS)
    for size in (1, 2, 3):
        ranked = sorted(combinations(range(N_FEATURES), size), key=lambda one: -naive_score(sides, one))
        assert found_of_size(found, size) == set(map(frozenset, ranked[:SHORTLIST]))


def test_calcs_per_dim_is_spent_on_the_best_single_columns(sides):
    a, b, c, d, *_ = sorted(range(N_FEATURES), key=lambda feature: -naive_score(sides, [feature]))
    found = search(bitsets(sides), WIDTH, 3, 4, *TOTALS)
    assert found_of_size(found, 2) == set(map(frozenset, [(a, b), (a, c), (b, c), (a, d)]))
    assert found_of_size(found, 3) == set(map(frozenset, combinations((a, b, c, d), 3)))


def test_prefixes_come_once_each_and_the_best_features_first():
    prefix, seen = np.array([3, 2, 1]), [(3, 2, 1)]
    while next_prefix(prefix, 7):
        seen.append(tuple(prefix))
    assert seen == sorted(combinations(range(6, 0, -1), 3))


def test_the_best_median_wins_with_its_median_repetition():
    lucky_once, steady = [9.0, 0.1, 0.2, 0.1, 0.3], [0.7, 0.4, 0.6, 0.5, 0.3]
    assert median_winner(np.array([lucky_once, steady]).T) == (1, 3)


def test_a_tie_goes_to_the_combination_listed_first_which_is_the_smaller(sides):
    assert median_winner(np.array([[0.1, 0.5, 0.5 + 1e-15]])) == (1, 0)
    sizes = [size for size in (search(bitsets(sides), WIDTH, 3, 5000, *TOTALS) >= 0).sum(axis=1) if size]
    assert sizes == sorted(sizes)
