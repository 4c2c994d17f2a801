import math

import numpy as np
import pytest

from pilzwald.learners.classic.branching import cell_diffs, diff, merged_branches, three_way_branches

CELLS = {"A": (20, 300), "B": (60, 120), "C": (3, 1), "D": (150, 60), "E": (267, 19)}


def table_of(cells):
    return np.array(list(cells), float).T.copy()


def spelt(branches, letters):
    return ["".join(sorted(np.array(list(letters))[branches == number])) for number in range(branches.max() + 1)]


def naive_diff(n, m, all_n, all_m):
    lead = n * all_m - m * all_n
    noise = math.sqrt(n) * all_m + math.sqrt(m) * all_n + n * math.sqrt(all_m) + m * math.sqrt(all_n)
    return np.sign(lead) * max(0, abs(lead) - noise) / (n * all_m + m * all_n)


def naive_merge(table, spore_diff):
    def lean(group):
        return naive_diff(*table[:, group].sum(axis=1), *table.sum(axis=1))

    groups = sorted(([cell] for cell in range(table.shape[1])), key=lean)
    while len(groups) > 2:
        gaps = np.diff([lean(group) for group in groups])
        first = gaps.argmin()
        if spore_diff < 1 and not gaps[first] < spore_diff:
            break
        groups[first : first + 2] = [groups[first] + groups[first + 1]]
        groups.sort(key=lean)
    return [sorted(group) for group in groups]


def test_the_worked_cells_have_the_worked_diffs():
    expected = [-0.762177, -0.184721, 0, 0.288643, 0.750037]
    assert cell_diffs(*table_of(CELLS.values())) == pytest.approx(expected, abs=5e-7)


@pytest.mark.parametrize(("letters", "expected"), [("BC", -0.167576), ("BCD", 0), ("BCDE", 0.314027)])
def test_merged_cells_have_the_worked_diffs(letters, expected):
    n, m = table_of(CELLS[letter] for letter in letters).sum(axis=1)
    assert diff(n, m, 500.0, 500.0) == pytest.approx(expected, abs=5e-7)


def test_diff_balances_unequal_totals():
    assert diff(30.0, 100.0, 50.0, 500.0) == pytest.approx(0.269173, abs=5e-7)


@pytest.mark.parametrize("order", ["ABCDE", "DAECB"])
@pytest.mark.parametrize(
    ("spore_diff", "expected"),
    [(0.0, "A B C D E"), (0.2, "A BC D E"), (0.5, "A BCD E"), (1.0, "A BCDE"), (7.0, "A BCDE")],
)
def test_the_worked_table_merges_into_branches_in_rising_diff(order, spore_diff, expected):
    branches, names = merged_branches(table_of(CELLS[letter] for letter in order), spore_diff)
    assert spelt(branches, order) == expected.split()
    assert names == tuple("01234"[: len(expected.split())])


def test_a_spore_diff_of_zero_keeps_even_equal_cells_apart():
    assert len(merged_branches(table_of([(50, 10), (50, 10), (10, 50), (10, 50)]), 0.0)[1]) == 4


def test_of_equal_gaps_the_first_closes():
    branches, _ = merged_branches(table_of([(10, 90), (50, 50), (90, 10)]), 1.0)
    assert branches.tolist() == [0, 0, 1]


def test_unobserved_cells_form_the_residual_and_never_merge():
    branches, names = merged_branches(table_of([(0, 0), *CELLS.values(), (0, 0)]), 1.0)
    assert [names[branch] for branch in branches] == list("n01111n")


def test_the_worked_table_splits_three_ways_and_unobserved_cells_are_neutral():
    branches, names = three_way_branches(table_of([*CELLS.values(), (0, 0)]), 0.2)
    assert [names[branch] for branch in branches] == list("lnnrrn")


def test_an_empty_way_is_left_out():
    assert three_way_branches(table_of([(10, 90), (90, 10)]), 0.2)[1] == ("l", "r")


@pytest.mark.parametrize("spore_diff", [0.0, 0.05, 0.3, 1.0])
def test_diffs_and_merging_equal_their_naive_twins(spore_diff):
    rng = np.random.default_rng(0)
    for _ in range(40):
        table = rng.integers(1, 200, (2, rng.integers(2, 20))).astype(float)
        assert cell_diffs(*table) == pytest.approx([naive_diff(*cell, *table.sum(axis=1)) for cell in table.T])
        branches, names = merged_branches(table, spore_diff)
        groups = [np.flatnonzero(branches == number).tolist() for number in range(len(names))]
        assert groups == naive_merge(table, spore_diff)
