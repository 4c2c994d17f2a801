"""Growing a model on rows that are in memory, by the method that the settings ask for."""

from dataclasses import replace

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.errors import PilzwaldError
from pilzwald.growing.boosted import grow_boosted
from pilzwald.growing.classic import grow_classic
from pilzwald.growing.outcome import Grown, measured, prior_only
from pilzwald.growing.small import grow_small
from pilzwald.holdout.folds import make_folds
from pilzwald.holdout.structure import Structure
from pilzwald.holdout.times import read_gap, split_by_time
from pilzwald.model.forest import Backtest
from pilzwald.threads import Threads
from pilzwald.training.task import Task


def threads_for(data: TrainingSet, task: Task) -> Threads:
    """Each classic tree keeps its own lists of rows."""
    if task.settings.method == "classic":
        return task.budget(data.n_classes).threads(task.settings.n_jobs, data.n_rows)
    return Threads(task.settings.n_jobs)


def grow(data: TrainingSet, folds: list[Array], validation: TrainingSet | None, task: Task) -> Grown:
    if not data.features:
        return prior_only(data.prior)
    settings, progress = task.settings, task.tell_trees
    method = grow_classic if settings.method == "classic" else grow_boosted
    with threads_for(data, task) as threads:
        if not settings.max_rules:
            return method(data, folds, validation, settings, threads, progress)

        def teach(rows: TrainingSet) -> Grown:
            # Only the last teacher is worth folds of its own.
            own = make_folds(rows, settings.random_state, single=rows is not data)
            return method(rows, own, None, settings, threads, progress)

        return grow_small(data, folds, validation, settings, teach, progress)


def backtest(found: Structure, task: Task) -> Backtest | None:
    """A model of the earlier rows alone, measured on the latest. None if a time that was only found allows none."""
    time, data = found.time, found.rows.data
    if time is None:
        if task.asked.gap is not None:
            raise PilzwaldError("A gap lies between dates, so name the column that holds them (--time, time=).")
        return None
    try:
        split = split_by_time(found.rows, time, read_gap(task.asked.gap, time))
    except PilzwaldError:
        if task.asked.time or task.asked.gap is not None:
            raise
        return None
    earlier, latest = replace(data, whole=None).take(split.earlier), data.take(split.latest)
    grown = grow(earlier, make_folds(earlier, task.settings.random_state, single=True), None, task)
    quality = measured([grown.probabilities(latest.codes)], [latest], earlier.prior)
    if quality is None:
        return None
    return Backtest(time.name, time.kind, time.why, split.last_earlier, split.first_latest, quality)
