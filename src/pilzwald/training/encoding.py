"""The columns of a task as codes."""

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.features import encode_features
from pilzwald.data.table import Table
from pilzwald.data.training_set import TrainingSet
from pilzwald.learners.boosting.plan import grid_ranges
from pilzwald.model.features import Feature
from pilzwald.objectives import NumberLoss, Objective
from pilzwald.objectives.numbers import distances_from_median
from pilzwald.training.task import Task, Usable, warn


def encoded(table: Table, usable: Usable, objective: Objective, task: Task) -> tuple[TrainingSet, Task]:
    """One column after another becomes codes. The task then knows which were left out."""
    rows, labels, weights, _, values, exposures = usable
    if isinstance(objective, NumberLoss) and values is not None:
        objective = objective.centred_on(values, np.ones(len(values)) if weights is None else weights)
        if objective.fits_mean:
            _warn_of_one_row(objective.capped(values), weights, task.target)
    task.progress("Encoding the columns", 0)
    counts = weights if exposures is None else None  # An exposure does not say how often a row came.
    n_ranges = grid_ranges(len(labels), task.settings)
    with task.budget(objective.n_strata).threads(task.settings.n_jobs, table.n_rows) as threads:
        features, codes, left_out = encode_features(table, task.names, task.kinds, rows, counts, n_ranges, threads)
    features = _in_own_order(features, codes)
    return TrainingSet(features, codes, labels, weights, objective, values=values, exposures=exposures), task.without(
        left_out
    )


def _warn_of_one_row(values: Array, weights: Array | None, target: str) -> None:
    amounts = distances_from_median(values) * (1 if weights is None else weights)
    if np.count_nonzero(amounts) >= 100 and 2 * amounts.max() > amounts.sum():
        warn(
            f'One row, whose "{target}" is {values[amounts.argmax()]:,.7g}, outweighs all others and moves every '
            "prediction. Check it, or predict the median with the loss absolute."
        )


def _in_own_order(features: tuple[Feature, ...], codes: Array) -> tuple[Feature, ...]:
    """Sorts both by their content, `codes` in place. Then neither the columns' order nor their names change a model."""
    order = sorted(range(len(features)), key=lambda place: (codes[place, :256].tobytes(), features[place].counts))
    now_at, holds = list(range(len(order))), list(range(len(order)))
    for place, wanted in enumerate(order):
        if (other := now_at[wanted]) != place:
            codes[[place, other]] = codes[[other, place]]
            holds[other], now_at[holds[place]] = holds[place], other
    return tuple(features[place] for place in order)
