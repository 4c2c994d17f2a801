"""The classic method: independent trees for each class, their mean, and its calibration."""

import itertools

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.growing.binning import Layout
from pilzwald.growing.calibration import calibrate
from pilzwald.growing.classic_tree import Sides, TreeGrower
from pilzwald.growing.outcome import Grown, Progress, measured, whole_intercepts
from pilzwald.model.forest import scored_classes
from pilzwald.model.tree import Tree, spore_score
from pilzwald.scoring.routing import find_spores, lay_out
from pilzwald.scoring.scorer import Adder, probabilities
from pilzwald.settings import Settings
from pilzwald.threads import Threads

POINTS_A_SCORE = 1000
USUAL_SLOPE = 3.0  # Of log-odds over mean scores; it stands where no row could be held back.


def grow_classic(
    data: TrainingSet,
    folds: list[Array],
    validation: TrainingSet | None,
    settings: Settings,
    threads: Threads,
    progress: Progress,
) -> Grown:
    done = itertools.count(1)

    def grow(job: tuple[TreeGrower, Array]) -> Tree:
        grower, is_target = job[0], data.labels == job[0].target
        root = Sides(*(np.flatnonzero(~job[1] & side).astype(np.uint32) for side in (is_target, ~is_target)))
        grower.grow(data, [root], threads.stopping)
        progress(next(done))
        tree = grower.tree()
        return with_counts(tree, tree.t, tree.u)

    def trees_without(held: Array) -> list[Tree]:
        return threads.map(grow, [(grower, held) for grower in tree_growers(data, settings)])

    nobody = np.zeros(data.n_rows, bool)
    if validation or not folds:
        trees = trees_without(nobody)
        trials = [(trees, validation)] if validation else []
    else:
        trials = [(trees_without(held), data.take(np.flatnonzero(held))) for held in folds]
        # The rows of a single holdout have judged the trees, and may now join the spores.
        trees = trees_without(nobody) if folds[1:] else counted_in(*trials[0], trials[0][1].row_weights)
    return calibrated(trees, trials, data, settings).with_spreads(data.codes)


def tree_growers(data: TrainingSet, settings: Settings) -> list[TreeGrower]:
    layout = Layout.of(data.features)
    jobs = itertools.product(scored_classes(data.n_classes), range(settings.whole("n_trees")))
    return [TreeGrower(target, layout, settings, [settings.random_state, target, number]) for target, number in jobs]


def calibrated(
    trees: list[Tree], trials: list[tuple[list[Tree], TrainingSet]], data: TrainingSet, settings: Settings
) -> Grown:
    """Each trial has trees like these, and rows that they did not see."""
    scored, points_a_mean = scored_classes(data.n_classes), POINTS_A_SCORE * settings.whole("n_trees")
    parts, features = [rows for _, rows in trials], range(len(data.features))
    totals = [Adder(own, scored, features).totals(rows.codes) for own, rows in trials]
    means = np.hstack([np.empty((len(scored), 0)), *totals]) / points_a_mean
    labels = np.hstack([data.labels[:0], *(rows.labels for rows in parts)])
    weights = np.hstack([[], *(rows.row_weights / rows.mean_weight for rows in parts)])
    intercepts, slope = calibrate(means, labels, weights, data.prior, USUAL_SLOPE)
    seen = measured([probabilities(intercepts[:, None] + slope * means)], parts, data.prior)
    scale = float(f"{slope / points_a_mean:.3g}")
    return Grown(tuple(trees), whole_intercepts(intercepts, scale), scale, seen)


def counted_in(trees: list[Tree], rows: TrainingSet, weights: Array) -> list[Tree]:
    """With these rows added to the spores' counts, or taken from them by negative weights."""
    routes = lay_out(trees, range(len(rows.features)))
    counted, spores, first = [], np.empty(rows.n_rows, np.uint32), 0
    for number, tree in enumerate(trees):
        find_spores(routes, number, rows.codes, 0, spores)
        is_target, own = rows.labels == tree.target, spores.astype(np.intp) - first
        t, u = (np.bincount(own, weights * side, len(tree.points)) for side in (is_target, ~is_target))
        counted.append(with_counts(tree, np.maximum(tree.t + t, 0), np.maximum(tree.u + u, 0)))
        first += len(tree.points)
    return counted


def with_counts(tree: Tree, t: Array, u: Array) -> Tree:
    """And with the points that follow from them."""
    all_t, all_u = float(t.sum()), float(u.sum())
    scores = [spore_score(*counts, all_t, all_u) for counts in zip(t.tolist(), u.tolist(), strict=True)]
    return tree._replace(points=np.round(np.array(scores) * POINTS_A_SCORE).astype(np.int32), t=t, u=u)
