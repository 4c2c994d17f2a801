"""Training on a table whose codes fit the budget."""

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.features import encode_features
from pilzwald.data.table import Table
from pilzwald.data.training_set import TrainingSet
from pilzwald.errors import PilzwaldError
from pilzwald.growing.plan import grid_ranges
from pilzwald.holdout.folds import FEWEST_ROWS, make_folds
from pilzwald.holdout.rows import Rows
from pilzwald.model.forest import Forest
from pilzwald.model.schema import Feature
from pilzwald.training.learning import backtest, grow
from pilzwald.training.result import Classes, finished, holdout_of
from pilzwald.training.task import Task, Usable
from pilzwald.training.validation import validation_set, without_shared


def fit_in_memory(table: Table, usable: Usable, task: Task) -> Forest:
    classes = Classes.of(usable.census, task)
    if classes.are_swapped:
        usable = usable._replace(labels=1 - usable.labels)
    data, task = encoded(table, usable, task)
    found, task = task.structure(Rows(data, table, usable.rows))
    task.check(found.rows.data)
    validation, shared = validation_set(task, found, classes.census.classes)
    if len(shared):
        found, census = without_shared(found, shared), classes.census
        labels, weights = found.rows.data.labels, found.rows.data.weights
        totals = () if weights is None else tuple(np.bincount(labels, weights).tolist())
        classes = classes._replace(census=census._replace(rows=tuple(np.bincount(labels).tolist()), weights=totals))
    data, latest = found.rows.data, backtest(found, task)
    folds = [] if validation else make_folds(data, task.settings.random_state)
    if isinstance(task.asked.id, tuple) and not (folds or validation) and data.n_rows >= FEWEST_ROWS:
        raise PilzwaldError(
            f'The id "{" and ".join(task.asked.id)}" leaves no rows to hold back: each class has just one.'
        )
    holdout = holdout_of(found.grouping, len(folds), len(shared))
    return finished(task, classes, data.features, data, grow(data, folds, validation, task), holdout, latest)


def encoded(table: Table, usable: Usable, task: Task) -> tuple[TrainingSet, Task]:
    """One column after another becomes codes. The task then knows which were left out."""
    rows, labels, weights, census = usable
    task.progress("Encoding the columns", 0)
    n_ranges = grid_ranges(len(labels), task.settings)
    with task.budget(len(census.classes)).threads(task.settings.n_jobs, table.n_rows) as threads:
        features, codes, left_out = encode_features(table, task.names, task.kinds, rows, weights, n_ranges, threads)
    features = _in_own_order(features, codes)
    return TrainingSet(features, codes, labels, weights, len(census.classes)), task.without(left_out)


def _in_own_order(features: tuple[Feature, ...], codes: Array) -> tuple[Feature, ...]:
    """Sorts both by their content, `codes` in place. Then neither the columns' order nor their names change a model."""
    order = sorted(range(len(features)), key=lambda place: (codes[place, :256].tobytes(), features[place].counts))
    now_at, holds = list(range(len(order))), list(range(len(order)))
    for place, wanted in enumerate(order):
        if (other := now_at[wanted]) != place:
            codes[[place, other]] = codes[[other, place]]
            holds[other], now_at[holds[place]] = holds[place], other
    return tuple(features[place] for place in order)
