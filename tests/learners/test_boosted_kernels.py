"""Each kernel of the boosted method against a slow, plain twin."""

import itertools

import numpy as np
import pytest
from sklearn.isotonic import isotonic_regression

from pilzwald.learners.boosting.candidates import make_candidates, read_steps
from pilzwald.learners.boosting.categories import CategorySorter
from pilzwald.learners.boosting.cuts import choose_cuts, cuts_to_bins
from pilzwald.learners.boosting.finder import NO_PROPOSAL, middle_step
from pilzwald.learners.boosting.gradients import Derivatives, draw_sample, route_and_tally
from pilzwald.learners.boosting.leaf_values import take_step
from pilzwald.learners.boosting.monotone import pool_violators
from pilzwald.learners.boosting.plan import Limits, StepRule
from pilzwald.learners.classic.branching import merge_cells
from pilzwald.learners.layout import Layout
from pilzwald.model.features import Feature, Kind
from pilzwald.objectives.odds import fill_derivatives, multiply_odds

LIMITS = Limits(
    n_dims=4,
    n_cat=4,
    cells=24,
    steps=32,
    l2=2.0,
    min_cell_gain=0.2,
    min_cut_gain=0.0,
    min_category_gain=0.4,
)
seeds = pytest.mark.parametrize("seed", range(8))


def scene(seed, rows=9000):
    """Three ordered features, the second with gaps, a categorical one, and a model that is partly wrong."""
    rng = np.random.default_rng(seed)
    codes = np.array([rng.integers(low, high, rows) for low, high in ((1, 12), (0, 9), (1, 200), (2, 8))], np.uint16)
    features = [
        Feature(f"x{i}", kind, **{field: tuple(range(size))}, counts=tuple(np.bincount(column, minlength=size + 2)))
        for i, (column, kind, field, size) in enumerate(
            zip(codes, [Kind.NUMBER] * 3 + [Kind.CODE], ["cuts"] * 3 + ["categories"], (10, 7, 198, 6), strict=True)
        )
    ]
    lean = (codes[0] > 4) * (codes[3] % 2) * 2.0 + (codes[1] == 0) - codes[2] / 150
    odds = np.exp(rng.normal(0, 0.5, rows)).astype(np.float32)
    total = odds + rng.uniform(0.5, 2, rows).astype(np.float32) if seed % 2 else np.empty(0, np.float32)
    labels, weights = (rng.logistic(size=rows) < lean).astype(np.int16), rng.integers(0, 3, rows).astype(np.float32)
    derivatives, p = Derivatives(*np.empty((2, rows), np.float32), weights), odds / (total if len(total) else 1 + odds)
    fill_derivatives(odds, total, labels, 1, weights, derivatives.gradients, derivatives.hessians)
    np.testing.assert_allclose(derivatives[:2], [(labels - p) * weights, p * (1 - p) * weights], rtol=1e-4)
    return codes, Layout.of(features), derivatives


@seeds
def test_a_sample_follows_the_errors_and_stands_for_all_rows(seed):
    _, _, derivatives = scene(seed)
    gradients, hessians = np.array(derivatives[:2], float)
    chances = np.minimum(1, 0.8 * np.abs(gradients))
    sample = draw_sample(derivatives, 0.8, len(gradients), seed)
    assert sample.gradients == pytest.approx(gradients[sample.rows] / chances[sample.rows], rel=1e-4)
    assert sample.hessians == pytest.approx(hessians[sample.rows] / chances[sample.rows], rel=1e-4)
    assert sample.noise == pytest.approx((gradients**2).sum() / hessians.sum(), rel=0.06)
    for part in np.array_split(chances.argsort(), 6):
        assert np.isin(part, sample.rows).mean() == pytest.approx(chances[part].mean(), abs=0.05)
    assert len(draw_sample(derivatives, 0.8, 100, seed).rows) == 100


@seeds
def test_tally_adds_up_each_cell_and_side(seed):
    codes, _, derivatives = scene(seed)
    first, second = (np.arange(12) > 4).astype(np.uint8), (np.arange(8) % 3).astype(np.uint8)
    axes, cells = np.array([[0, 2, 0, 12], [3, 3, 12, 20]], np.int32), np.empty(8500, np.uint16)
    table = route_and_tally(derivatives, codes, axes, np.append(first, second), cells, 500)
    assert cells.tolist() == (first[codes[0]] * 3 + second[codes[3]])[500:].tolist()
    gradients, hessians = np.array(derivatives[:2], float)
    expected = np.zeros((6, 2, 3))
    for row, cell in enumerate(cells, 500):
        expected[cell, int(gradients[row] > 0)] += abs(gradients[row]), hessians[row], derivatives.weights[row]
    assert table == pytest.approx(expected, rel=1e-5)


def test_odds_are_multiplied_and_stay_finite():
    odds = np.array([1, 2, 1e15, 1e-15], np.float32)
    multiply_odds(odds, np.array([0, 1, 0, 1], np.uint16), np.log([4, 0.5]))
    assert odds == pytest.approx([4, 1, 1e15, 1e-15], rel=1e-6, abs=0)


def views_of(seed):
    codes, layout, derivatives = scene(seed)
    sample = draw_sample(derivatives, 0.5, 9000, seed)
    candidates = make_candidates(
        codes, layout, np.arange(4), CategorySorter(codes, layout, None, 32).orders, sample, LIMITS, seed
    )
    return codes, sample, candidates, np.split(candidates.step_of_code, candidates.starts[1:-1])


@seeds
def test_views_keep_the_order_of_values_and_order_categories_by_their_errors(seed):
    codes, sample, candidates, steps = views_of(seed)
    assert candidates.features.tolist() == [0, 1, 2, 3, 1]
    assert steps[1].tolist() == list(range(9))
    assert steps[4].tolist() == [31, *range(8)]
    assert (np.diff(steps[2][1:].astype(int)) >= 0).all()
    assert 28 <= len(set(steps[2])) <= 32
    noise = (sample.gradients**2).sum() / sample.hessians.sum()
    gradients, hessians = (np.bincount(codes[3, sample.rows], sums) for sums in (sample.gradients, sample.hessians))
    leans = gradients / (hessians + 5 * noise)
    leans[hessians == 0] = leans[scene(seed)[1].middle[3]]
    assert steps[3].argsort(kind="stable").tolist() == leans.argsort(kind="stable").tolist()
    expected = [own[codes[feature, sample.rows]] for feature, own in zip(candidates.features, steps, strict=True)]
    assert read_steps(codes, candidates, sample.rows).T.tolist() == np.array(expected).tolist()


@seeds
def test_each_cut_is_the_best_of_all_that_fit(seed):
    codes, sample, candidates, _ = views_of(seed)
    steps = read_steps(codes, candidates, sample.rows)
    noise = float((sample.gradients**2).sum() / sample.hessians.sum())

    def fit(cells):
        gradients, hessians = (np.bincount(cells, sums) for sums in (sample.gradients, sample.hessians))
        return (gradients**2 / (hessians + LIMITS.l2 * noise)).sum()

    cuts, gains, _ = choose_cuts(steps, candidates, sample, LIMITS, NO_PROPOSAL)
    assert len(cuts) >= 3
    cells, n_bins = np.zeros(len(steps), int), np.ones(4, int)
    for (candidate, step), gain in zip(cuts, gains, strict=False):
        options = {}
        for other, at in itertools.product(range(5), range(32)):
            bins = n_bins[candidates.features[other]]
            if bins < LIMITS.n_cat and n_bins.prod() // bins * (bins + 1) <= LIMITS.cells:
                min_gain = candidates.min_gains[other] * (1 if bins == 1 else 0.3)
                options[other, at] = (fit(2 * cells + (steps[:, other] > at)) - fit(cells) - min_gain) / noise
        assert gain == pytest.approx(options[candidate, step], abs=0.01)
        assert gain == pytest.approx(max(options.values()), abs=0.01)
        cells = 2 * cells + (steps[:, candidate] > step)
        n_bins[candidates.features[candidate]] += 1


@seeds
def test_bins_part_just_the_codes_that_the_cuts_part(seed):
    _, _, candidates, steps = views_of(seed)
    cuts = np.array([[3, 2], [4, 5], [1, 2], [3, 4], [2, 9]])
    axes, of_code = cuts_to_bins(cuts, candidates)
    assert axes[:, 0].tolist() == [1, 2, 3]
    for feature, size, start, stop in axes:
        sides = np.array(
            [steps[candidate] > step for candidate, step in cuts if candidates.features[candidate] == feature]
        ).T
        bins = of_code[start:stop]
        assert ((bins[:, None] == bins) == (sides[:, None] == sides).all(axis=2)).all()
        assert set(bins) == set(range(size))
    assert of_code[:9].tolist() == [3, 0, 0, 1, 1, 1, 1, 2, 2]


def test_the_middle_step_parts_the_rows_most_evenly():
    assert middle_step(np.array([[0], [0], [3], [3], [3], [7], [7], [7], [9]], np.uint8)[:, 0]) == 3


def merged_by_penalty(gradients, hessians, penalty):
    groups = [[cell] for cell in np.argsort(gradients / hessians)]

    def fit(group):
        return gradients[group].sum() ** 2 / hessians[group].sum()

    while len(groups) > 2:
        losses = [fit(low) + fit(high) - fit(low + high) for low, high in itertools.pairwise(groups)]
        if min(losses) >= penalty:
            break
        place = np.argmin(losses)
        groups[place : place + 2] = [groups[place] + groups[place + 1]]
    return [next(number for number, group in enumerate(groups) if cell in group) for cell in range(len(gradients))]


@seeds
@pytest.mark.parametrize("penalty", [0.0, 0.5, 5.0, 1e9])
def test_cells_merge_while_that_loses_less_than_the_penalty(seed, penalty):
    rng = np.random.default_rng(seed)
    gradients, hessians = rng.normal(0, 5, 40), rng.uniform(1, 30, 40)
    assert merge_cells(gradients, hessians, penalty, False).tolist() == merged_by_penalty(gradients, hessians, penalty)


def test_a_step_is_the_damped_newton_step_in_whole_points():
    # [cell, others and targets, gradients and hessian and weight]
    table = np.array([[[2, 4, 9], [22, 5, 30]], [[0, 0, 0], [0, 0, 0]], [[30, 10, 50], [10, 9, 20]]], float)
    points, size = take_step(table, 0.5, StepRule(0.25, 0.01, 5.0, 2.0, 0.5, False))
    assert points.tolist() == [50, 0, -25]  # 20 / (9 + 1) and -20 / (19 + 1), a quarter of each.
    assert size == pytest.approx(64)


@seeds
def test_pooling_is_isotonic_regression(seed):
    rng = np.random.default_rng(seed)
    lines, weights = rng.normal(size=(5, 9)), rng.uniform(0.1, 3, (5, 9))
    expected = [isotonic_regression(line, sample_weight=own) for line, own in zip(lines, weights, strict=True)]
    pool_violators(lines, weights)
    assert lines == pytest.approx(np.array(expected))
