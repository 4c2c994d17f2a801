"""The boosted method: each tree is one table, grown on a sample of what the earlier ones got wrong.

First the tables are found, and their number is judged on held-back rows. Then those tables get
their points again from all rows.
"""

import itertools
import math

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.growing.binning import Layout
from pilzwald.growing.calibration import prior_intercepts
from pilzwald.growing.ensemble import Ensemble
from pilzwald.growing.finding import Cutting, Finder
from pilzwald.growing.outcome import Grown, Progress, prior_only, spread_rows, spreads_of, whole_intercepts
from pilzwald.growing.plan import Plan, make_plan
from pilzwald.growing.sampling import held_share, hold_back
from pilzwald.growing.stopping import Judge, SizeMeter
from pilzwald.model.forest import scored_classes
from pilzwald.model.tree import Tree
from pilzwald.settings import Settings
from pilzwald.threads import Threads

Round = list[list[Cutting]]  # [score][turn]


def grow_boosted(
    data: TrainingSet, validation: TrainingSet | None, settings: Settings, threads: Threads, progress: Progress
) -> Grown:
    plan = make_plan(data, settings)
    rng = np.random.default_rng(settings.random_state)
    scale = plan.stepping.scale
    intercepts = whole_intercepts(prior_intercepts(data.prior), scale)
    weights = np.ones(data.n_rows, np.float32) if data.weights is None else data.weights.astype(np.float32)

    layout = Layout.of(data.features, settings.monotone)

    def ensemble_of(rows: TrainingSet, own_weights: Array) -> Ensemble:
        return Ensemble(rows, layout, own_weights, np.array(intercepts) * scale, plan.stepping, threads)

    if validation:
        both, held = data.joined(validation), np.arange(data.n_rows + validation.n_rows) >= data.n_rows
        ensemble = ensemble_of(both, np.append(weights, np.zeros(validation.n_rows, np.float32)))
    else:
        both, held = data, hold_back(data.labels, held_share(data), rng)
        ensemble = ensemble_of(data, weights * ~held)
    judge = Judge(both, np.flatnonzero(held), ensemble.odds, plan, settings.n_trees)
    rounds = _find_tables(data, ensemble, judge, plan, rng, progress)
    del ensemble, both

    ensemble = ensemble_of(data, weights)
    trees = _set_points(rounds, ensemble, scored_classes(data.n_classes))
    points = np.rint(np.log(ensemble.odds[:, spread_rows(data.n_rows)]) / scale).astype(np.int32)
    if settings.n_trees is None:
        trees = [tree for tree in trees if tree.points.any()]
    quality = judge.quality(data.prior)
    return (
        Grown(tuple(trees), intercepts, scale, quality, spreads_of(points))
        if trees
        else prior_only(data.prior, quality)
    )


def _find_tables(
    data: TrainingSet, ensemble: Ensemble, judge: Judge, plan: Plan, rng: np.random.Generator, progress: Progress
) -> list[Round]:
    layout, threads = ensemble.layout, ensemble.threads
    weight = ensemble.mean_weight * data.n_rows
    finders = [
        Finder(ensemble.codes, layout, plan, mistakes, 2 * share * (1 - share) * weight, ensemble.mean_weight)
        for mistakes, share in zip(ensemble.mistakes, data.prior[-len(ensemble.mistakes) :], strict=True)
    ]
    worth_threads = plan.sample_rows * len(data.features) > 30_000

    def grow_class(job: tuple[int, list[int]]) -> list[Cutting]:
        score, seeds = job
        finder = finders[score]
        finder.prepare(len(rounds), judge.stalled, seeds[0])
        found = threads.map(lambda turn: finder.find(turn, seeds[turn]), range(len(seeds)), worth_threads)
        for cutting in found:
            finder.wrong = ensemble.add(score, cutting).wrong
        finder.learn(found)
        return found

    rounds: list[Round] = []
    size = SizeMeter(data.features)
    while size.bytes < plan.most_bytes and (turns := min(plan.trees_a_round, judge.trees_left)):
        seeds = rng.integers(2**32, size=(len(finders), turns)).tolist()
        rounds.append(threads.map(grow_class, list(enumerate(seeds))))
        ensemble.end_round()
        judge.watch(turns)
        for cutting in rounds[-1][0]:
            size.add(cutting.axes.tolist())
        progress(judge.trees * len(finders), judge.exact and judge.exact * len(finders))
    return rounds[: math.ceil(judge.best_trees / plan.trees_a_round)]


def _set_points(rounds: list[Round], ensemble: Ensemble, scored: range) -> list[Tree]:
    def add(job: tuple[int, list[Cutting]]) -> list[Tree]:
        return [ensemble.add(job[0], cutting).tree(scored[job[0]]) for cutting in job[1]]

    trees: list[Tree] = []
    for found in rounds:
        worth_threads = ensemble.odds.shape[1] > 10_000
        trees += itertools.chain(*ensemble.threads.map(add, list(enumerate(found)), worth_threads))
        ensemble.end_round()
    return trees
