"""Calibrating the interval around a number's prediction, on held-back rows."""

import math
from collections.abc import Callable
from dataclasses import replace

import msgspec
import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.errors import PilzwaldError
from pilzwald.holdout.folds import all_folds, make_folds
from pilzwald.learners.fitted import Fitted
from pilzwald.learners.supply import Samples, Supply
from pilzwald.objectives import NumberLoss
from pilzwald.objectives.intervals import Interval
from pilzwald.objectives.metrics import weighted_quantile
from pilzwald.objectives.tweedie import Tweedie
from pilzwald.settings import Settings

CALIBRATION_ROWS = 50_000  # More would hardly move an end of the interval.
DOWN_TO_ZERO = -1e9  # In sizes.
Learn = Callable[[Supply, Settings], Fitted]


def fewest_rows(level: float) -> int:
    return round(4 / (1 - level))


def with_interval(
    loss: NumberLoss, supply: Supply, fitted: Fitted, settings: Settings, learn: Learn, widening: float = 1.0
) -> tuple[NumberLoss, Fitted]:
    """A second model learns the size of the errors on held-back rows. The ends are quantiles of error over size."""
    if isinstance(supply, Samples):
        supply.redraw_balanced(10 * CALIBRATION_ROWS)
    data, level = replace(supply.data, population=None), settings.interval or 0
    rows, rates = _held_back_predictions(data, loss, fitted, settings, learn)
    if len(rows) < (fewest := fewest_rows(level)):
        raise PilzwaldError(f"An interval of {level:g} needs at least {fewest:,} rows that can be held back in turn.")
    data = data.take(rows)
    exposures = np.ones(data.n_rows) if data.exposures is None else data.exposures
    targets, roots, weights = loss.targets(data)[0], np.sqrt(exposures), data.row_weights / exposures

    values = np.abs(targets - rates) * roots + 1e-9 * loss.unit
    of_sizes, labels = Tweedie(power=1.8).centred_on(values, weights), (values > np.median(values)).astype(np.int16)
    errors = replace(data, objective=of_sizes, labels=labels, values=values, weights=weights, exposures=None)
    quick = replace(settings, effort=1, n_trees=None, max_rules=None, monotone=None)
    second = learn(Supply(errors, make_folds(errors, settings.random_state, single=True)), quick)
    rows, sizes = _held_back_predictions(errors, of_sizes, second, quick, learn)
    interval = _calibrated(level, second.scale, targets[rows], rates[rows], sizes / roots[rows], weights[rows])

    terms = (*fitted.terms, *(term._replace(output=1) for term in second.terms))
    fitted = fitted._replace(terms=terms, intercepts=fitted.intercepts + second.intercepts)
    return msgspec.structs.replace(loss, interval=interval.widened(of_sizes.base * widening)), fitted


def widening_for(rows: TrainingSet, loss: NumberLoss, fitted: Fitted) -> float:
    """By how much the interval must grow to hold its share of these rows. 1 if chance explains what it lacks."""
    assert loss.interval
    points, exposures = fitted.points(rows.codes), 1.0 if rows.exposures is None else rows.exposures
    targets, rates, level = loss.targets(rows)[0], loss.predict(points, fitted.scale), loss.interval.level
    sizes = np.exp(points[1] * loss.interval.scale) / np.sqrt(exposures)

    def coverage(factor: float, interval: Interval = loss.interval) -> float:
        low, high = interval.widened(factor).ends(rates, sizes)
        return float(np.average((low <= targets) & (targets <= high), weights=rows.row_weights / exposures))

    if coverage(1) >= level - 2 * math.sqrt(level * (1 - level) * rows.design_effect / rows.n_rows):
        return 1.0
    factors = np.geomspace(1, 100, 150).round(2).tolist()
    return float(next((factor for factor in factors if coverage(factor) >= level), factors[-1]))


def _calibrated(level: float, scale: float, targets: Array, rates: Array, sizes: Array, weights: Array) -> Interval:
    """The lower end of a skewed amount lies where targets are densest. A factor places it far more steadily there."""
    missed = max(0.0, 1 - level - (1 + level) / len(targets))  # A new row is one more among those that are ranked.
    ratios, is_signed = (targets - rates) / sizes, targets.min() < 0
    is_factor, lower = not is_signed and np.average(targets > 0, weights=weights) >= missed, ratios
    if is_factor:
        known = (targets > 0) & (rates > 0)
        lower = np.log(np.where(known, targets, 1) / np.where(known, rates, 1)) * rates / sizes
        lower[(targets == 0) & (rates > 0)] = DOWN_TO_ZERO
    # The prediction lies inside. What that, or ties at 0, spare on one side may be missed on the other.
    low = min(0, weighted_quantile(lower, weights, missed - min(missed / 2, np.average(ratios > 0, weights=weights))))
    high = max(0, weighted_quantile(ratios, weights, 1 - max(0.0, missed - np.average(lower < low, weights=weights))))
    return Interval(level, scale, low, high, "factor" if is_factor else "free" if is_signed else "stops")


def _held_back_predictions(
    data: TrainingSet, loss: NumberLoss, final: Fitted, settings: Settings, learn: Learn
) -> tuple[Array, Array]:
    """The rows of some folds, and what a model of the other rows predicts for each, at the level of the `final` one."""
    rows, predictions = [np.empty(0, np.intp)], [np.empty(0)]
    for held in all_folds(data, settings.random_state):
        if sum(map(len, rows)) < CALIBRATION_ROWS:
            others = data.take(np.flatnonzero(~held))
            model = learn(Supply(others, make_folds(others, settings.random_state, single=True)), settings)
            rows.append(np.flatnonzero(held))
            codes = data.codes.take(rows[-1], axis=1)
            own, wanted = data.objective.expected(model.scores(codes))[0], loss.expected(final.scores(codes))[0]
            predictions.append(own * np.median(wanted / own) if loss.has_log_link else own + np.median(wanted - own))
    return np.concatenate(rows), np.concatenate(predictions)
