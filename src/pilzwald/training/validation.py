"""Rows that the user gives to evaluate the model on."""

import contextlib
from dataclasses import replace

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.encoding import Encoder, encode_table, with_names
from pilzwald.data.labels import renumber
from pilzwald.data.parsing import settled
from pilzwald.data.training_set import TrainingSet
from pilzwald.data.values import read_ordered
from pilzwald.errors import PilzwaldError
from pilzwald.holdout.copies import shared_rows
from pilzwald.holdout.rows import ALONE, Rows
from pilzwald.holdout.structure import Structure, with_entities
from pilzwald.objectives import LogLoss, NumberLoss
from pilzwald.training.task import Task, usable_rows


def validation_set(task: Task, found: Structure) -> tuple[Rows | None, Array]:
    """In the codes and class numbers of the training rows. Also which of those it holds too."""
    data = found.rows.data
    if task.validation is None:
        return None, np.empty(0, np.intp)
    table = with_names(task.validation.table, task.columns)
    loss = data.objective if isinstance(data.objective, NumberLoss) else None
    numbers, labels, weights, targets, values, exposures = usable_rows(task.validation._replace(table=table), loss)
    if isinstance(data.objective, LogLoss):
        labels = renumber(labels, targets.classes, list(data.objective.classes))
    if len(targets.classes) < 2:
        raise PilzwaldError(f"The validation rows of {table.origin} need labels of at least two classes.")
    codes = encode_table([Encoder(feature) for feature in data.features], table)
    codes = codes if numbers is None else codes.take(numbers, axis=1)
    held = TrainingSet(data.features, codes, labels, weights, data.objective, values=values, exposures=exposures)
    rows, times = Rows(held, table, numbers), None
    with contextlib.suppress(PilzwaldError):  # They need no id and no time, as those are no features.
        rows = with_entities(rows, found.grouping.keys(rows) if found.grouping else None)
    with contextlib.suppress(PilzwaldError):
        if time := found.time:
            own = read_ordered(column := found.rows.column(time.name), time.kind)
            times = own, read_ordered(rows.column(time.name)._replace(learnt=settled(column)), time.kind)
    shared = shared_rows(data, rows.data, times)
    left = np.bincount(data.labels[~shared], minlength=data.n_classes)
    if shared.any() and (data.population or not left.all() or left.sum() < data.n_rows / 10):
        count = f"{'At least ' * bool(data.population)}{shared.sum():,} training rows are validation rows too"
        raise PilzwaldError(f"{count}, which would flatter the model. Take them out of one of the two.")
    return rows, np.flatnonzero(shared)


def share_of_known_entities(found: Structure, validation: Rows | None) -> float:
    """Of the validation rows, those whose entity has training rows too. 0 if they are too few to matter."""
    if not (validation and found.grouping and found.grouping.is_exact) or validation.data.entities is None:
        return 0.0
    keys = found.grouping.keys(validation)
    share = float(np.mean((keys != ALONE) & np.isin(keys, found.grouping.keys(found.rows))))
    return round(share, 4) if share > 0.05 else 0.0


def without_shared(found: Structure, shared: Array) -> Structure:
    if not len(shared):
        return found
    rows = found.rows.take(np.delete(np.arange(found.rows.data.n_rows), shared))
    return found._replace(rows=replace(rows, data=rows.data.recounted()))
