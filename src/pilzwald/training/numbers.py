"""The last steps for a numeric target: predictions that add up, and an interval around them."""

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
from pilzwald.objectives.metrics import weighted_quantile
from pilzwald.objectives.numbers import Interval
from pilzwald.objectives.tweedie import Tweedie
from pilzwald.settings import Settings

CALIBRATION_ROWS = 50_000  # More would hardly move an end of the interval.
Learn = Callable[[Supply, Settings], Fitted]


def balanced(loss: NumberLoss, supply: Supply, fitted: Fitted) -> tuple[NumberLoss, float]:
    """With the base at which the training rows' predictions add up to their targets. Also their mean.

    A quantile is drawn towards the rows that it learnt from, so there the held-back rows set the base.
    """
    actual, predicted = supply.averages(fitted)
    if loss.fits_mean:
        base = loss.base * actual / predicted if loss.has_log_link else loss.base + (actual - predicted)
    else:  # On a table that needs samples, there is no such pull to speak of.
        quality = fitted.quality if supply.folds and fitted.terms and not isinstance(supply, Samples) else None
        base = loss.base - (quality.bias if quality and quality.bias else 0)
    return msgspec.structs.replace(loss, base=base), actual


def with_interval(
    loss: NumberLoss, supply: Supply, fitted: Fitted, settings: Settings, learn: Learn
) -> tuple[NumberLoss, Fitted]:
    """A second model learns the size of the errors on held-back rows. The ends are quantiles of error over size."""
    if isinstance(supply, Samples):
        supply.redraw_balanced(10 * CALIBRATION_ROWS)
    data, level = replace(supply.data, population=None), settings.interval or 0
    tail, fewest = (1 - level) / 2, round(4 / (1 - level))
    rows, rates = _held_back_predictions(data, settings, learn)
    if len(rows) < fewest:
        raise PilzwaldError(f"An interval of {level:g} needs at least {fewest:,} rows that can be held back in turn.")
    data = data.take(rows)
    exposures = 1.0 if data.exposures is None else data.exposures
    errors, weights = (loss.targets(data)[0] - rates) * np.sqrt(exposures), data.row_weights / exposures
    values = np.abs(errors) + 1e-9 * loss.unit
    of_sizes = Tweedie(power=1.8).centred_on(values, weights)
    labels = (values > np.median(values)).astype(np.int16)
    sizes = replace(data, objective=of_sizes, labels=labels, values=values, weights=weights, exposures=None)
    quick = replace(settings, effort=1, n_trees=None, max_rules=None, monotone=None)
    rows, likely = _held_back_predictions(sizes, quick, learn)
    tail = max(0.0, tail - (1 - tail) / len(rows))  # A new row is one more among those that are ranked.
    low, high = (weighted_quantile(errors[rows] / likely, weights[rows], own) for own in (tail, 1 - tail))
    second = learn(Supply(sizes, make_folds(sizes, settings.random_state, single=True)), quick)
    ends = min(low, 0) * of_sizes.base, max(high, 0) * of_sizes.base
    interval = Interval(level, second.scale, *ends, bool(loss.targets(supply.data).min() >= 0))
    terms = (*fitted.terms, *(term._replace(output=1) for term in second.terms))
    fitted = fitted._replace(terms=terms, intercepts=fitted.intercepts + second.intercepts)
    return msgspec.structs.replace(loss, interval=interval), fitted


def _held_back_predictions(data: TrainingSet, settings: Settings, learn: Learn) -> tuple[Array, Array]:
    """The numbers of the rows of some folds, and what a model of the other rows predicts for each."""
    rows, predictions = [np.empty(0, np.intp)], [np.empty(0)]
    for held in all_folds(data, settings.random_state):
        if sum(map(len, rows)) < CALIBRATION_ROWS:
            others = data.take(np.flatnonzero(~held))
            model = learn(Supply(others, make_folds(others, settings.random_state, single=True)), settings)
            rows.append(np.flatnonzero(held))
            predictions.append(data.objective.expected(model.scores(data.codes.take(rows[-1], axis=1)))[0])
    return np.concatenate(rows), np.concatenate(predictions)
