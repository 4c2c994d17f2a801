"""The steps of training. They are the same whether the rows are all in memory, or an engine supplies samples."""

import importlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pilzwald.data.leaks import strong_columns
from pilzwald.data.table import Table
from pilzwald.data.training_set import TrainingSet
from pilzwald.errors import PilzwaldError
from pilzwald.holdout.folds import FEWEST_ROWS, make_folds
from pilzwald.holdout.pairs import Space
from pilzwald.holdout.rows import Rows
from pilzwald.holdout.similar import suspect_regions
from pilzwald.holdout.structure import Structure
from pilzwald.holdout.times import read_gap, split_by_time
from pilzwald.learners.fitted import Fitted, constant_model
from pilzwald.learners.rules.learner import DISTILLED_ROWS, fit_rules
from pilzwald.learners.supply import Job, Samples, Supply
from pilzwald.model.forest import Backtest, Forest, Holdout
from pilzwald.objectives import NumberLoss
from pilzwald.settings import LEARNERS, Settings
from pilzwald.threads import Threads
from pilzwald.training.balance import balanced
from pilzwald.training.encoding import encoded
from pilzwald.training.intervals import fewest_rows, widening_for, with_interval
from pilzwald.training.result import Goal, finished
from pilzwald.training.task import TargetSummary, Task, Usable
from pilzwald.training.validation import share_of_known_entities, validation_set, without_shared

MANY_TREES = 120  # For each output.

# A back end encodes the rows, or a first sample of them, for a goal. A supply comes only with samples.
BackEnd = Callable[[Goal, Task], tuple[Structure, Task, Samples | None]]


def fit_in_memory(table: Table, usable: Usable, task: Task) -> Forest:
    def all_rows(goal: Goal, task: Task) -> tuple[Structure, Task, None]:
        data, task = encoded(table, usable._replace(labels=goal.labels(usable.labels)), goal.objective, task)
        return *task.structure(Rows(data, table, usable.rows)), None

    return fit(all_rows, usable.targets, task)


def fit(back_end: BackEnd, targets: TargetSummary, task: Task) -> Forest:
    goal = Goal.of(targets, task)
    found, task, samples = back_end(goal, task)
    task.check(found.rows.data)
    validation, shared = validation_set(task, found)
    found = without_shared(found, shared)
    goal = goal.without_shared(found.rows.data) if len(shared) else goal
    data, latest, seed = found.rows.data, _backtest(found, task), task.settings.random_state
    # Validation rows of known entities would reward learning those by heart, so they must not decide when to stop.
    known = share_of_known_entities(found, validation)
    supply = samples or Supply(data, make_folds(data, seed))
    if validation and not known:
        supply.validate_on(validation.data)
    if isinstance(task.asked.id, tuple) and not (supply.folds or validation) and data.n_rows >= FEWEST_ROWS:
        raise PilzwaldError(f'The id "{" and ".join(task.asked.id)}" leaves no rows to hold back: each class has one.')
    grouping, data, alone = found.grouping, supply.typical_rows(), strong_columns(data)
    unsure = found if not samples and not supply.validation and found.may_hide_entities else None
    del found  # Two samples would not fit.
    fitted = learn(supply, task)
    if unsure and (again := _without_memorising(unsure, fitted, task)):
        unsure, supply, fitted = again
        grouping, latest = unsure.grouping, _backtest(unsure, task)
    if samples and fitted.terms:
        fitted = fitted.with_histograms(data.codes)
    holdout = Holdout(len(supply.folds), *(grouping[:2] if grouping else ("", "")), len(shared), known)
    if validation and known:
        seen = data.objective.quality(fitted.scores(validation.data.codes), validation.data, data)
        holdout = replace(holdout, validation=seen)
    if isinstance(loss := data.objective, NumberLoss):
        loss, mean = balanced(loss, supply, fitted)
        if task.settings.interval:
            loss, fitted = _with_interval(loss, supply, fitted, task, latest.widening if latest else 1.0)
        goal = Goal(loss, loss, goal.targets._replace(mean=mean))
    return finished(task, goal, data, fitted, holdout, latest, samples.n_passes if samples else 0, alone)


def _with_interval(
    loss: NumberLoss, supply: Supply, fitted: Fitted, task: Task, widening: float = 1.0
) -> tuple[NumberLoss, Fitted]:
    def learn_by(rows: Supply, settings: Settings) -> Fitted:
        return learn(rows, replace(task, settings=settings))

    return with_interval(loss, supply, fitted, task.settings, learn_by, widening)


def _without_memorising(found: Structure, fitted: Fitted, task: Task) -> tuple[Structure, Supply, Fitted] | None:
    """Boosting that goes on for long may be learning entities by heart. It is if held-back regions end that early."""
    if task.settings.n_trees or len(fitted.terms) < MANY_TREES * len(fitted.intercepts) or not fitted.quality:
        return None
    rows = found.rows
    if not (regions := suspect_regions(rows, Space.of(rows.data, set(found.may_hide_entities)))):
        return None
    found = found.regrouped(regions)
    supply = Supply(found.rows.data, make_folds(found.rows.data, task.settings.random_state))
    again = learn(supply, task)
    is_early = again.quality and 3 * len(again.terms) < len(fitted.terms)
    return (
        (found, supply, again)
        if is_early and again.quality and fitted.quality.loss < 0.9 * again.quality.loss
        else None
    )


def learn(supply: Supply, task: Task) -> Fitted:
    """By the method that the settings ask for."""
    settings = task.settings
    if not supply.data.features or not supply.data.varies():
        return constant_model(supply.data)
    learner = importlib.import_module(f"pilzwald.learners.{LEARNERS[settings.method][0]}")
    # Each classic tree keeps its own lists of rows.
    for_each_row = task.budget(supply.data.n_classes).threads(settings.n_jobs, supply.data.n_rows)
    with for_each_row if settings.method == "classic" else Threads(settings.n_jobs) as threads:
        job = Job(settings, threads, task.tell_trees)
        if not settings.max_rules:
            return learner.fit(supply, job)
        if isinstance(supply, Samples):  # A plain sample shows the teacher's results as well as all rows do.
            teacher = learner.fit(supply, job)
            supply.redraw_balanced(5 * DISTILLED_ROWS)
            return fit_rules(supply, job, lambda _: teacher)

        def teach(rows: TrainingSet) -> Fitted:  # Only the last teacher is worth folds of its own.
            return learner.fit(Supply(rows, make_folds(rows, settings.random_state, rows is not supply.data)), job)

        return fit_rules(supply, job, teach)


def _backtest(found: Structure, task: Task) -> Backtest | None:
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
    earlier, latest = replace(data, population=None).take(split.earlier), data.take(split.latest)
    supply = Supply(earlier, make_folds(earlier, task.settings.random_state, single=True))
    fitted = learn(supply, task)
    scores = fitted.scores(latest.codes)
    quality = data.objective.quality(scores, latest, earlier)
    result = Backtest(time.name, time.kind, time.why, split.last_earlier, split.first_latest, quality)
    if not isinstance(data.objective, NumberLoss):
        return result
    loss = balanced(data.objective, supply, fitted)[0]
    if not loss.fits_mean:
        is_below = loss.targets(latest)[0] <= loss.expected(scores)[0]
        result = replace(result, below=round(float(np.average(is_below, weights=latest.row_weights)), 4))
    if task.settings.interval and earlier.n_rows >= 2 * fewest_rows(task.settings.interval):
        result = replace(result, widening=widening_for(latest, *_with_interval(loss, supply, fitted, task)))
    return result
