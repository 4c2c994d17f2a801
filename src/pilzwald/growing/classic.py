"""The classic method: independent trees for each class, their mean, and its calibration."""

import itertools

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.growing.binning import Layout
from pilzwald.growing.calibration import calibrate
from pilzwald.growing.classic_tree import Sides, TreeGrower
from pilzwald.growing.outcome import Grown, Progress, whole_intercepts
from pilzwald.growing.sampling import held_share, hold_back
from pilzwald.model.forest import scored_classes
from pilzwald.model.tree import Tree, spore_score
from pilzwald.scoring.metrics import quality
from pilzwald.scoring.routing import find_spores
from pilzwald.scoring.scorer import Adder, probabilities
from pilzwald.settings import Settings
from pilzwald.threads import Threads

POINTS_A_SCORE = 1000
USUAL_SLOPE = 3.0  # Of log-odds over mean scores; it stands where no row could be held back.


def grow_classic(
    data: TrainingSet, validation: TrainingSet | None, settings: Settings, threads: Threads, progress: Progress
) -> Grown:
    share = 0 if validation else held_share(data)
    held = hold_back(data.labels, share, np.random.default_rng(settings.random_state))
    trees = _grow_trees(data, ~held, settings, threads, progress)

    judges = validation or data.take(np.flatnonzero(held))
    adder = Adder(trees, scored_classes(data.n_classes), range(len(data.features)))
    points_a_mean = POINTS_A_SCORE * settings.whole("n_trees")
    means = adder.totals(judges.codes) / points_a_mean
    intercepts, slope = calibrate(means, judges.labels, judges.row_weights, data.prior, USUAL_SLOPE)
    chances = probabilities(intercepts[:, None] + slope * means)
    seen = quality(chances, judges.labels, judges.row_weights, data.prior) if judges.n_rows else None

    if not validation:
        trees = _also_counting(trees, adder, judges)  # They have judged the trees, and may now join the spores.
    scale = float(f"{slope / points_a_mean:.3g}")
    return Grown(tuple(trees), whole_intercepts(intercepts, scale), scale, seen).with_spreads(data.codes)


def _also_counting(trees: list[Tree], adder: Adder, rows: TrainingSet) -> list[Tree]:
    counted, spores, first = [], np.empty(rows.n_rows, np.uint32), 0
    for number, tree in enumerate(trees):
        find_spores(adder.routes, number, rows.codes, 0, spores)
        is_target, own = rows.labels == tree.target, spores.astype(np.intp) - first
        t, u = (np.bincount(own, rows.row_weights * side, len(tree.points)) for side in (is_target, ~is_target))
        counted.append(_with_points(tree, tree.t + t, tree.u + u))
        first += len(tree.points)
    return counted


def _grow_trees(
    data: TrainingSet, usable: Array, settings: Settings, threads: Threads, progress: Progress
) -> list[Tree]:
    layout = Layout.of(data.features)
    jobs = list(itertools.product(scored_classes(data.n_classes), range(settings.whole("n_trees"))))
    done = itertools.count(1)

    def grow(job: tuple[int, int]) -> Tree:
        is_target = data.labels == job[0]
        root = Sides(*(np.flatnonzero(usable & side).astype(np.uint32) for side in (is_target, ~is_target)))
        grower = TreeGrower(data, layout, settings, [settings.random_state, *job])
        tree = grower.grow_tree(job[0], root, threads.stopping)
        progress(next(done), len(jobs))
        return _with_points(tree, tree.t, tree.u)

    return threads.map(grow, jobs)


def _with_points(tree: Tree, t: Array, u: Array) -> Tree:
    all_t, all_u = float(t.sum()), float(u.sum())
    scores = [spore_score(*counts, all_t, all_u) for counts in zip(t.tolist(), u.tolist(), strict=True)]
    return tree._replace(points=np.round(np.array(scores) * POINTS_A_SCORE).astype(np.int32), t=t, u=u)
