"""Classic trees on a table that does not fit.

All trees grow as far as the sample has rows for. One pass then draws afresh for every branch, of any
tree, that has run short. So there is at most one pass for each level of nodes.
"""

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.growing.classic import calibrated, counted_in, tree_growers, with_counts
from pilzwald.growing.classic_tree import Sides, TreeGrower
from pilzwald.growing.outcome import Grown, prior_only
from pilzwald.model.tree import Tree
from pilzwald.scoring.routing import find_spores, lay_out
from pilzwald.sql.passes import Appeal
from pilzwald.sql.points import Sum
from pilzwald.threads import Threads
from pilzwald.training.passes import fair_share
from pilzwald.training.samples import Sampler

FEW_ROWS = 100  # These come along in any case, as the open branches may have no row at all.


def grow_on_samples(sampler: Sampler, validation: TrainingSet | None, threads: Threads) -> Grown:
    settings, prior = sampler.task.settings, sampler.data.prior
    growers = tree_growers(sampler.data, settings)
    held = sampler.data.take(np.flatnonzero(sampler.held))
    own_weights = held.row_weights * sampler.chances[sampler.held]
    while True:
        threads.map(lambda grower: _grow(grower, sampler, threads), [grower for grower in growers if grower.open])
        sampler.task.tell_trees(sum(not grower.open for grower in growers))
        if not (waiting := [grower for grower in growers if grower.open]):
            break
        what = f"drawing for {sum(len(grower.open) for grower in waiting):,} branches"
        sampler.redraw(what, sampler.balanced(FEW_ROWS), _needs(waiting, sampler))

    trees = [grower.tree() for grower in growers]
    sampled = [with_counts(tree, tree.t, tree.u) for tree in trees]
    counted = sampler.count(prior_only(prior), trees, threads)
    trees = [with_counts(tree, own.t, own.u) for tree, own in zip(trees, counted, strict=True)]
    # The rows that judge the trees must not be among those that gave the spores their scores.
    # Nor must other rows of their entities, and only the samples are free of those.
    unseen = counted_in(trees, held, -own_weights) if held.entities is None else sampled
    trials = [(trees, validation)] if validation else [(unseen, held)] * bool(held.n_rows)
    return calibrated(trees, trials, sampler.data, settings)


def _grow(grower: TreeGrower, sampler: Sampler, threads: Threads) -> None:
    data, enough = sampler.data, sampler.task.settings.whole("max_eval_fit")
    tree, spores = grower.tree(), np.empty(data.n_rows, np.uint32)
    find_spores(lay_out([tree], range(len(data.features))), 0, data.codes, 0, spores)
    spores[sampler.held] = len(tree.points)
    is_target = data.labels == grower.target
    starts = [
        Sides(*(np.flatnonzero((spores == spore) & side).astype(np.uint32) for side in (is_target, ~is_target)))
        for spore in range(len(grower.spores), len(tree.points))
    ]

    def runs_short(parent: Array, rows: Array) -> bool:
        if len(rows) > 100 * enough or (sampler.chances[rows if len(rows) else parent] == 1).all():
            return False
        weights = data.row_weights[rows]  # Where they differ, the rows are worth fewer.
        return not len(rows) or bool(weights.sum() ** 2 < enough * (weights**2).sum())

    grower.grow(data, starts, threads.stopping, runs_short)


def _needs(growers: list[TreeGrower], sampler: Sampler) -> Appeal:
    """Both sides of every open branch get equally many rows, or all that they have."""
    data, trees = sampler.data, [grower.tree() for grower in growers]
    # A side may hold a few more rows than the sample shows, even if it shows none.
    unseen = float(data.row_weights.max()) / 2
    masses = [
        np.array([tree.t, tree.u])[:, -len(grower.open) :] + unseen for tree, grower in zip(trees, growers, strict=True)
    ]
    share = fair_share(np.concatenate(masses, axis=None) / data.mean_weight, 0.75 * sampler.size)
    unit = max(2**-24, len(trees) / 2**29) / data.mean_weight

    def rates(tree: Tree, mass: Array) -> Tree:
        points = np.zeros(len(tree.points), np.int32)
        points[-len(mass) :] = np.ceil(np.minimum(1 / data.mean_weight, share / mass) / unit)
        return tree._replace(points=points)

    sums = {}
    for target in dict.fromkeys(tree.target for tree in trees):
        own = [(tree, mass) for tree, mass in zip(trees, masses, strict=True) if tree.target == target]
        t, u = (Sum(0, [rates(tree, mass[side]) for tree, mass in own]) for side in (0, 1))
        sums[target] = t, u
    return sampler.passes.rows.needs(sampler.features, sums, data.n_classes, unit)
