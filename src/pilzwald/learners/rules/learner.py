"""The best model within a budget of rules.

An ordinary model is trained first. Its probabilities are less noisy than the labels, so the rules
are fitted to those. Each rule becomes a table in which one cell has points.
"""

from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.learners.fitted import Fitted, constant_model, measured, whole_intercepts
from pilzwald.learners.layout import Layout
from pilzwald.learners.rules.boxes import MOST_CONDITIONS, Shaping
from pilzwald.learners.rules.rule_set import DistillationSet, Rule, RuleSet
from pilzwald.learners.supply import Job, Supply
from pilzwald.model.features import MISSING
from pilzwald.model.terms import Bins, TableTerm

SCALE = 0.01
DISTILLED_ROWS = 20_000
FILLED_ROWS = 12_000  # A smaller table is filled up with augmented copies.
MOST_COPIES = 7
TRIES, FEW_TRIES = 16, 3  # Rounds of the search that may bring no new rule.


def fit_rules(supply: Supply, job: Job, teach: Callable[[TrainingSet], Fitted]) -> Fitted:
    (settings, threads, progress), data, folds = job, supply.data, supply.folds
    rng, layout = np.random.default_rng(settings.random_state), Layout.of(data.features, settings.monotone)
    budget, start = settings.integer("max_rules"), data.objective.start(data)
    # The fewer the rules, the more each is read, so the more a condition must earn.
    shaping = Shaping(
        min(MOST_CONDITIONS, settings.integer("n_dims")), settings.integer("n_cat") > 2, 2 / min(budget, 64)
    )

    def search(rows: TrainingSet, tries: int = TRIES, filled_rows: int = FILLED_ROWS) -> RuleSet:
        distilled = _distillation_set(rows, teach(rows), rng, filled_rows)
        return _search(RuleSet(distilled, layout, shaping, [], start), budget, rng, progress, tries)

    with threadpool_limits(1, "blas"):  # Its sums depend on its threads.
        effort = (FEW_TRIES, FILLED_ROWS // 3) if folds[1:] else ()  # Folds only measure, and must be quick.
        splits = ((data.take(np.flatnonzero(~held)), data.take(np.flatnonzero(held))) for held in folds)
        trials = [(search(learnt, *effort), held) for learnt, held in splits]
        if len(folds) == 1:  # The held-back rows may now help to shape the rules.
            distilled = _distillation_set(data, teach(data), rng, FILLED_ROWS)
            rules = _search(trials[0][0].moved_to(distilled), budget, rng, progress, FEW_TRIES)
        else:
            rules = search(data)
    trials = [(rules, supply.validation)] if supply.validation else trials
    quality = measured([_as_terms(own).scores(held.codes) for own, held in trials], [held for _, held in trials], data)
    fitted = _as_terms(rules)
    if not fitted.terms:
        return constant_model(data, quality)
    counted = zip(fitted.terms, supply.statistics(fitted.terms, threads), strict=True)
    terms = tuple(term._replace(statistics=own) for term, own in counted)
    return fitted._replace(terms=terms, quality=quality).with_histograms(data.codes)


def _search(
    best: RuleSet, budget: int, rng: np.random.Generator, progress: Callable[[int], None], tries: int
) -> RuleSet:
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


def _distillation_set(
    data: TrainingSet, teacher: Fitted, rng: np.random.Generator, filled_rows: int
) -> DistillationSet:
    """A large table is sampled, with more of its rare classes, and weights that undo that."""
    each_class = np.minimum(
        1, DISTILLED_ROWS / data.n_classes / np.bincount(data.labels, minlength=data.n_classes).clip(1)
    )
    drawn = np.maximum(each_class, min(1, DISTILLED_ROWS / data.n_rows))[data.labels]
    rows = np.flatnonzero(rng.random(data.n_rows) < drawn)
    weights = data.row_weights
    codes, weights = data.codes.take(rows, axis=1), weights[rows] / data.mean_weight / drawn[rows]
    copies = min(MOST_COPIES, filled_rows // len(rows) - 1)
    if copies > 0:
        codes = np.hstack([codes, *(_augmented(codes, data, rng) for _ in range(copies))])
        weights = np.tile(weights / (copies + 1), copies + 1)
    means = np.ascontiguousarray(data.objective.means(teacher.scores(codes)))
    return DistillationSet(data.objective, codes, means, weights)


def _augmented(codes: Array, data: TrainingSet, rng: np.random.Generator) -> Array:
    """Made-up rows near the given ones. They show the larger model's shape where few real rows lie."""
    augmented = codes.copy()
    for feature, own, real in zip(data.features, augmented, codes, strict=True):
        rows = np.flatnonzero(real != MISSING)
        if feature.kind.categorical:
            rows = rows[rng.random(len(rows)) < 0.1]
            own[rows] = rng.choice(real, len(rows))
        else:
            rows = rows[np.argsort(real[rows] + rng.random(len(rows)))]
            neighbours = np.arange(len(rows)) + rng.normal(0, 0.07 * len(rows), len(rows))
            own[rows] = real[rows[neighbours.clip(0, len(rows) - 1).astype(int)]]
    return augmented


def _as_terms(rules: RuleSet) -> Fitted:
    points = np.rint(rules.values[rules.n_outputs :] / SCALE).astype(int).tolist()
    terms = (_as_table(rule, own, rules.layout) for rule, own in zip(rules.rules, points, strict=True) if own)
    return Fitted(tuple(terms), whole_intercepts(rules.values[: rules.n_outputs], SCALE), SCALE)


def _as_table(rule: Rule, points: int, layout: Layout) -> TableTerm:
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
    of_cell = np.zeros([bins.size for bins in all_bins], np.int32)
    of_cell[tuple(inside)] = points
    return TableTerm(rule.output, tuple(all_bins), of_cell.ravel())
