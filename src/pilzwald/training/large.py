"""Training on a table that does not fit: trees grow on samples, and get their scores from all rows."""

from dataclasses import replace

import numpy as np

from pilzwald.data.training_set import TrainingSet
from pilzwald.growing.outcome import Grown, prior_only
from pilzwald.growing.small import LESSON_ROWS, grow_small
from pilzwald.model.forest import Forest
from pilzwald.sql.tables import cell_numbers
from pilzwald.threads import Threads
from pilzwald.training.findings import SAMPLE_ROWS
from pilzwald.training.large_boosted import boost_on_samples
from pilzwald.training.large_classic import grow_on_samples
from pilzwald.training.learning import backtest, threads_for
from pilzwald.training.passes import Passes
from pilzwald.training.result import Classes, finished, holdout_of
from pilzwald.training.samples import Sampler
from pilzwald.training.task import Census, Task
from pilzwald.training.validation import validation_set


def fit_large(passes: Passes, census: Census, task: Task) -> Forest:
    classes = Classes.of(census, task)
    if classes.are_swapped:
        passes.rows = replace(passes.rows, classes=passes.rows.classes[::-1])
    sampler, found = Sampler.start(passes, classes.census, task)
    task = sampler.task
    task.check(sampler.data)
    validation, _ = validation_set(task, found, classes.census.classes)
    latest, holdout = backtest(found, task), holdout_of(found.grouping, int(not validation))
    del found
    typical = sampler.data.take(np.arange(0, sampler.data.n_rows, -(-sampler.data.n_rows // SAMPLE_ROWS)))
    if sampler.features:
        method, codes = (
            grow_on_samples if task.settings.method == "classic" else boost_on_samples,
            sampler.typical_codes(),
        )
        with threads_for(sampler.data, task) as threads:
            grown = method(sampler, validation, threads)
            grown = _few_rules(sampler, validation, grown, threads) if task.settings.max_rules else grown
        grown = grown.with_spreads(codes) if grown.trees else grown
    else:
        grown = prior_only(sampler.data.prior)
    return finished(task, classes, sampler.features, typical, grown, holdout, latest, passes.count)


def _few_rules(sampler: Sampler, validation: TrainingSet | None, teacher: Grown, threads: Threads) -> Grown:
    """Rules are fitted to the larger model's probabilities, which a plain sample shows as well as all rows do."""
    task = sampler.task
    sampler.redraw("drawing a balanced sample", sampler.balanced(min(sampler.size, 5 * LESSON_ROWS)), None)
    grown = grow_small(sampler.data, sampler.folds, validation, task.settings, lambda _: teacher, task.tell_trees)
    numbering = [cell_numbers(tree.target, tree.nodes[0].bins) for tree in grown.trees]
    counted = sampler.count(grown._replace(trees=()), numbering, threads) if numbering else []
    trees = (tree.with_table(np.array([own.t, own.u])) for tree, own in zip(grown.trees, counted, strict=True))
    return grown._replace(trees=tuple(trees))
