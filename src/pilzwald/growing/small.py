"""The best model within a budget of rules.

An ordinary model is trained first. Its probabilities are less noisy than the labels, so the rules
are fitted to those. Each rule becomes a tree of one node and two spores.
"""

from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.growing.binning import Layout
from pilzwald.growing.boxes import MOST_CONDITIONS, Shaping
from pilzwald.growing.calibration import prior_intercepts
from pilzwald.growing.outcome import Grown, Progress, measured, prior_only, whole_intercepts
from pilzwald.growing.rule_set import Lesson, Rule, RuleSet
from pilzwald.model.forest import scored_classes
from pilzwald.model.schema import MISSING
from pilzwald.model.tree import Bins, Node, Tree, numbered
from pilzwald.scoring.routing import find_cells, lay_out
from pilzwald.settings import Settings

SCALE = 0.01
LESSON_ROWS = 20_000
FILLED_ROWS = 12_000  # A smaller table is filled up with shaken copies.
MOST_COPIES = 7
TRIES, FEW_TRIES = 16, 3  # Rounds of the search that may bring no new rule.


def grow_small(
    data: TrainingSet,
    folds: list[Array],
    validation: TrainingSet | None,
    settings: Settings,
    teach: Callable[[TrainingSet], Grown],
    progress: Progress,
) -> Grown:
    rng = np.random.default_rng(settings.random_state)
    layout = Layout.of(data.features, settings.monotone)
    budget = settings.whole("max_rules")
    # The fewer the rules, the more each is read, so the more a condition must earn.
    shaping = Shaping(min(MOST_CONDITIONS, settings.whole("n_dims")), settings.whole("n_cat") > 2, 2 / min(budget, 64))

    def search(rows: TrainingSet, tries: int = TRIES, filled_rows: int = FILLED_ROWS) -> RuleSet:
        lesson = _lesson(rows, teach(rows), rng, filled_rows)
        return _search(RuleSet(lesson, layout, shaping, [], prior_intercepts(data.prior)), budget, rng, progress, tries)

    with threadpool_limits(1, "blas"):  # Its sums depend on its threads.
        if validation or not folds:
            rules = search(data)
            trials = [(rules, validation)] if validation else []
        else:
            effort = (FEW_TRIES, FILLED_ROWS // 3) if folds[1:] else ()  # Folds only measure, and must be quick.
            splits = ((data.take(np.flatnonzero(~held)), data.take(np.flatnonzero(held))) for held in folds)
            trials = [(search(learnt, *effort), held) for learnt, held in splits]
            if folds[1:]:
                rules = search(data)
            else:  # The held-back rows have judged the rules, and may now help to shape them.
                lesson = _lesson(data, teach(data), rng, FILLED_ROWS)
                rules = _search(trials[0][0].moved_to(lesson), budget, rng, progress, FEW_TRIES)
        chances = [_as_trees(own, held).probabilities(held.codes) for own, held in trials]
        grown, seen = _as_trees(rules, data), measured(chances, [held for _, held in trials], data.prior)
    if not grown.trees:
        return prior_only(data.prior, seen)
    return grown._replace(quality=seen).with_spreads(data.codes)


def _search(best: RuleSet, budget: int, rng: np.random.Generator, progress: Progress, tries: int) -> RuleSet:
    """Add many candidates, prune to a size that grows towards the budget, and keep the result if it is better."""
    best.fit()
    size, least = len(best.rules), best.loss()
    while tries:
        size = min(budget, len(best.rules) + max(3, size // 3))
        trial = best.copy()
        trial.add_candidates(40 + size // 2, rng)
        trial.fit(2)
        trial.prune(size)
        trial.fit()
        for _ in range(2):
            trial.polish()
            trial.fit()
        loss = trial.loss()
        tries -= loss >= least or len(trial.rules) <= len(best.rules)
        if loss < least:
            best, least = trial, loss
        progress(len(best.rules))
    return best


def _lesson(data: TrainingSet, teacher: Grown, rng: np.random.Generator, filled_rows: int) -> Lesson:
    """A large table is sampled, with more of its rare classes, and weights that undo that."""
    each_class = np.minimum(
        1, LESSON_ROWS / data.n_classes / np.bincount(data.labels, minlength=data.n_classes).clip(1)
    )
    chance = np.maximum(each_class, min(1, LESSON_ROWS / data.n_rows))[data.labels]
    rows = np.flatnonzero(rng.random(data.n_rows) < chance)
    weights = data.row_weights
    codes, weights = data.codes.take(rows, axis=1), weights[rows] / data.mean_weight / chance[rows]
    copies = min(MOST_COPIES, filled_rows // len(rows) - 1)
    if copies > 0:
        codes = np.hstack([codes, *(_shaken(codes, data, rng) for _ in range(copies))])
        weights = np.tile(weights / (copies + 1), copies + 1)
    chances = teacher.probabilities(codes).T[-len(teacher.intercepts) :]
    return Lesson(codes, np.ascontiguousarray(chances), weights)


def _shaken(codes: Array, data: TrainingSet, rng: np.random.Generator) -> Array:
    """Made-up rows near the given ones. They show the larger model's shape where few real rows lie."""
    shaken = codes.copy()
    for feature, own, real in zip(data.features, shaken, codes, strict=True):
        rows = np.flatnonzero(real != MISSING)
        if feature.kind.categorical:
            rows = rows[rng.random(len(rows)) < 0.1]
            own[rows] = rng.choice(real, len(rows))
        else:
            rows = rows[np.argsort(real[rows] + rng.random(len(rows)))]
            neighbours = np.arange(len(rows)) + rng.normal(0, 0.07 * len(rows), len(rows))
            own[rows] = real[rows[neighbours.clip(0, len(rows) - 1).astype(int)]]
    return shaken


def _as_trees(rules: RuleSet, data: TrainingSet) -> Grown:
    points = np.rint(rules.values[rules.n_scores :] / SCALE).astype(int).tolist()
    trees = (_as_tree(rule, own, rules.layout, data) for rule, own in zip(rules.rules, points, strict=True) if own)
    return Grown(tuple(trees), whole_intercepts(rules.values[: rules.n_scores], SCALE), SCALE, None)


def _as_tree(rule: Rule, points: int, layout: Layout, data: TrainingSet) -> Tree:
    all_bins, inside = [], []
    for feature, passes in enumerate(np.split(rule.passes, layout.starts[1:-1])):
        if passes.all():
            continue
        if layout.categorical[feature]:
            of_code = passes.astype(np.uint8)
        else:
            of_code = np.append(0, np.append(0, np.cumsum(passes[2:] != passes[1:-1]))).astype(np.uint8)
            alike = of_code[1:][passes[1:] == passes[MISSING]]
            of_code[MISSING] = alike[0] if len(alike) else 1
        all_bins.append(Bins(feature, int(of_code.max()) + 1, of_code.tobytes()))
        inside.append(of_code[passes][0])
    branches = np.full([bins.size for bins in all_bins], int(points < 0), np.int32)
    branches[tuple(inside)] = int(points > 0)
    node = Node(tuple(all_bins), branches.ravel(), np.array([~0, ~1], np.int32), numbered(2))

    target = scored_classes(data.n_classes)[rule.score]
    tree = Tree(target, (node,), np.array(sorted([0, points]), np.int32), np.empty(0), np.empty(0))
    routes, cells = lay_out([tree], range(len(data.features))), np.empty(data.n_rows, np.uint16)
    find_cells(routes.axes, routes.of_code, data.codes, 0, cells)
    table = np.bincount(2 * cells + (data.labels != target), data.weights, 2 * branches.size).reshape(-1, 2).T
    return tree.with_table(table.astype(float))
