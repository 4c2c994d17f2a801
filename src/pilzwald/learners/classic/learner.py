"""The classic method: independent trees for each class, their mean, and its calibration.

On a table that does not fit, all trees grow as far as the sample has rows for. One pass then draws afresh for every
branch, of any tree, that has run short. So there is at most one pass for each level of nodes.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.learners.classic.calibration import calibrate
from pilzwald.learners.classic.tree import Sides, TreeGrower
from pilzwald.learners.fitted import Fitted, measured, together, whole_intercepts
from pilzwald.learners.layout import Layout
from pilzwald.learners.supply import Job, Samples, Supply, leaf_statistics
from pilzwald.model.terms import Statistics, Tree, spore_score
from pilzwald.scoring.routing import find_leaves, lay_out

POINTS_A_SCORE = 1000
USUAL_SLOPE = 3.0  # Of log-odds over mean scores; it stands where no row could be held back.

Trial = tuple[list[Tree], TrainingSet]  # Trees, and rows that they did not see.


def fit(supply: Supply, job: Job) -> Fitted:
    folds, done = range(len(supply.folds)), itertools.count(1)
    held = [supply.data.take(np.flatnonzero(own)) for own in supply.folds]
    own_weights = (
        [held[0].row_weights * supply.probabilities[supply.folds[0]]] if held and isinstance(supply, Samples) else []
    )
    trials = [(_grow_trees(supply, fold, job, done), held[fold]) for fold in folds]
    # The rows of a single holdout only join the spores.
    trees = trials[0][0] if len(folds) == 1 else _grow_trees(supply, None, job, done)
    if len(folds) == 1 or isinstance(supply, Samples):
        trees = list(map(_scored, trees, supply.statistics(trees, job.threads)))
    if own_weights and held[0].entities is None:  # All other rows tell more than the samples do.
        pairs = zip(trees, leaf_statistics(trees, held[0], own_weights[0]), strict=True)
        trials = [
            (
                [_scored(tree, Statistics(*np.maximum(np.subtract(tree.statistics, own), 0))) for tree, own in pairs],
                held[0],
            )
        ]
    trials = [(trees, supply.validation)] if supply.validation else trials
    return _calibrated(trees, trials, supply.data, job.settings.integer("n_trees")).with_histograms(supply.data.codes)


def _grow_trees(supply: Supply, fold: int | None, job: Job, done: Iterator[int]) -> list[Tree]:
    layout, settings, (first, *_) = Layout.of(supply.data.features), job.settings, _classes(supply.data)
    growers = [
        TreeGrower(target - first, target, layout, settings, [settings.random_state, target, number])
        for target, number in itertools.product(_classes(supply.data), range(settings.integer("n_trees")))
    ]

    def grow(grower: TreeGrower) -> None:
        _grow(grower, supply, fold, job)
        if not grower.open:
            job.progress(next(done))

    job.threads.map(grow, growers)
    while isinstance(supply, Samples) and (waiting := [grower for grower in growers if grower.open]):
        supply.redraw_for_branches([grower.tree() for grower in waiting], [len(grower.open) for grower in waiting])
        job.threads.map(grow, waiting)
    return [_scored(tree, tree.statistics) for tree in (grower.tree() for grower in growers)]


def _classes(data: TrainingSet) -> range:
    """Those with an output. Of two, the positive one is the second while trees grow."""
    return range(data.n_classes - data.objective.n_outputs, data.n_classes)


def _grow(grower: TreeGrower, supply: Supply, fold: int | None, job: Job) -> None:
    data, enough = supply.data, job.settings.integer("max_eval_fit")
    tree, spores = grower.tree(), np.empty(data.n_rows, np.uint32)
    find_leaves(lay_out([tree], range(len(data.features))), 0, data.codes, 0, spores)
    if fold is not None and supply.folds:
        spores[supply.folds[fold]] = len(tree.points)
    is_target = data.labels == grower.target
    starts = [
        Sides(*(np.flatnonzero((spores == spore) & side).astype(np.uint32) for side in (is_target, ~is_target)))
        for spore in range(len(grower.spores), len(tree.points))
    ]
    del spores

    def runs_short(parent: Array, rows: Array) -> bool:
        if not isinstance(supply, Samples) or len(rows) > 100 * enough:
            return False
        if (supply.probabilities[rows if len(rows) else parent] == 1).all():
            return False
        weights = data.row_weights[rows]  # Where they differ, the rows are worth fewer.
        return not len(rows) or bool(weights.sum() ** 2 < enough * (weights**2).sum())

    grower.grow(data, starts, job.threads.stopping, runs_short)


def _scored(tree: Tree, statistics: Statistics) -> Tree:
    """With these statistics, and the points that follow from them."""
    t, u = statistics.sums, np.maximum(statistics.weights - statistics.sums, 0)
    all_t, all_u = float(t.sum()), float(u.sum())
    scores = [spore_score(*counts, all_t, all_u) for counts in zip(t.tolist(), u.tolist(), strict=True)]
    return tree._replace(points=np.round(np.array(scores) * POINTS_A_SCORE).astype(np.int32), statistics=statistics)


def _calibrated(trees: list[Tree], trials: list[Trial], data: TrainingSet, n_trees: int) -> Fitted:
    start, unit = data.objective.start(data), 1 / (POINTS_A_SCORE * n_trees)
    means = [Fitted(tuple(own), (0,) * len(start), unit).scores(rows.codes) for own, rows in trials]
    parts = [rows for _, rows in trials]
    intercepts, slope = (
        calibrate(np.hstack(means), together(parts), start, USUAL_SLOPE) if trials else (start, USUAL_SLOPE)
    )
    quality, scale = (
        measured([intercepts[:, None] + slope * own for own in means], parts, data),
        float(f"{slope * unit:.3g}"),
    )
    return Fitted(tuple(trees), whole_intercepts(intercepts, scale), scale, quality)
