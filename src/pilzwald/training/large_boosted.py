"""Boosting on a table that does not fit. Each sample serves a batch of trees, and is drawn from the mistakes so far."""

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.growing.boosted import Booster
from pilzwald.growing.ensemble import cutting_bins
from pilzwald.growing.outcome import Grown
from pilzwald.growing.stopping import Judge
from pilzwald.sql.tables import cell_numbers
from pilzwald.threads import Threads
from pilzwald.training.samples import Sampler

FIRST_TREES = 16  # For each class. They show where the mistakes lie, and are quick to score.
STALE = 0.6  # Once the loss has fallen to this share, the mistakes are others than the sample was drawn from.
MOST_SAMPLES = 6
TRIAL_CHANCES = 400_000  # Rows times classes.


def boost_on_samples(sampler: Sampler, validation: TrainingSet | None, threads: Threads) -> Grown:
    task = sampler.task
    booster = Booster(sampler.data, task.settings, threads, task.tell_trees)

    def used_up(judge: Judge) -> bool:
        if n_samples == 1:
            return judge.trees >= FIRST_TREES
        return n_samples < MOST_SAMPLES and judge.loss_left < STALE

    n_samples = 1
    while booster.find_tables(sampler.data, sampler.folds, validation, used_up) or n_samples == 1:
        _draw_mistakes(sampler, booster.set_points(sampler.data))
        n_samples += 1
    grown = booster.set_points(sampler.data)
    if task.settings.max_rules or not grown.trees:  # A teacher's counts are never shown.
        return grown
    numbering = [cell_numbers(target, cutting_bins(cutting)) for target, cutting in booster.tables()]
    return booster.set_points(sampler.data, sampler.count(grown, numbering, threads))


def _draw_mistakes(sampler: Sampler, grown: Grown) -> None:
    """A small balanced sample comes along, since rows that are easy now may be the mistakes of later trees."""
    rates = sampler.balanced(sampler.size / 10)
    appeal = sampler.passes.rows.mistakes(sampler.forest(grown), _density(sampler, grown, rates))
    sampler.redraw(f"drawing a sample from the mistakes of {len(grown.trees):,} trees", rates, appeal)


def _density(sampler: Sampler, grown: Grown, rates: Array) -> float:
    """The factor from a row's mistake to its chance that fills the next sample, as far as this one can tell."""
    step = -(-sampler.data.n_rows // max(5000, TRIAL_CHANCES // sampler.data.n_classes))
    data, stands_for = sampler.data.take(np.arange(0, sampler.data.n_rows, step)), step / sampler.chances[::step]
    wrong = 1 - grown.probabilities(data.codes)[np.arange(data.n_rows), data.labels]
    weights = data.row_weights * sampler.chances[::step]
    low, high = -30.0, 30.0
    for _ in range(24):
        middle = (low + high) / 2
        chances = np.minimum(1, weights * np.maximum(rates[data.labels], np.exp(middle) * wrong))
        low, high = (middle, high) if (chances * stands_for).sum() < sampler.size else (low, middle)
    return float(f"{np.exp(low):.3g}")
