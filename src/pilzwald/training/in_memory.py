"""Training on a table whose codes fit the budget."""

from pilzwald.data.features import encode_features
from pilzwald.data.groups import ungrouped
from pilzwald.data.table import Table
from pilzwald.data.training_set import TrainingSet
from pilzwald.growing.boosted import grow_boosted
from pilzwald.growing.classic import grow_classic
from pilzwald.growing.outcome import Grown, prior_only
from pilzwald.growing.plan import grid_ranges
from pilzwald.growing.small import grow_small
from pilzwald.model.forest import Forest
from pilzwald.threads import Threads
from pilzwald.training.task import Task, Usable


def fit_in_memory(table: Table, usable: Usable, task: Task) -> Forest:
    data, task = encoded(table, usable, task)
    data = ungrouped(data)
    leaks = task.check(data)
    held = task.validation_set(data.features, usable.census.classes)
    grown = _grow(data, held, task) if data.features else prior_only(data.prior)
    return task.forest(usable.census, data.features, grown, leaks)


def encoded(table: Table, usable: Usable, task: Task) -> tuple[TrainingSet, Task]:
    """One column after another becomes codes. The task then knows which were left out."""
    rows, labels, weights, census = usable
    task.progress("Encoding the columns", 0)
    n_ranges = grid_ranges(len(labels), task.settings)
    with task.budget(len(census.classes)).threads(task.settings.n_jobs, table.n_rows) as threads:
        features, codes, left_out = encode_features(table, task.names, task.kinds, rows, weights, n_ranges, threads)
    return TrainingSet(features, codes, labels, weights, len(census.classes)), task.without(left_out)


def threads_for(data: TrainingSet, task: Task) -> Threads:
    """Each classic tree keeps its own lists of rows."""
    if task.settings.method == "classic":
        return task.budget(data.n_classes).threads(task.settings.n_jobs, data.n_rows)
    return Threads(task.settings.n_jobs)


def _grow(data: TrainingSet, held: TrainingSet | None, task: Task) -> Grown:
    settings, progress = task.settings, task.tell_trees
    method = grow_classic if settings.method == "classic" else grow_boosted
    with threads_for(data, task) as threads:
        if not settings.max_rules:
            return method(data, held, settings, threads, progress)
        return grow_small(data, held, settings, lambda rows: method(rows, None, settings, threads, progress), progress)
