"""The parts of an evaluation. Rows are counted by weight, and a figure that the rows cannot give is None.

Guessing knows only each class's share of the training rows. For log loss and calibration it gives
those shares to every row, and for accuracy it names the commonest class. For precision, recall, lift
and the confusion matrix it names each class as often as the model does, but for rows picked at random.
"""

from dataclasses import dataclass

import numpy as np

from pilzwald.arrays import Array
from pilzwald.evaluation.keys import BANDS, OWN
from pilzwald.evaluation.ranking import Ranking, ratio
from pilzwald.evaluation.totals import KeyedSums
from pilzwald.objectives.base import Label


@dataclass(frozen=True)
class Figure:
    model: float | None
    guessing: float | None


@dataclass(frozen=True)
class ClassFigures:
    """Precision and recall are those of `prediction`, not of a cut-off."""

    label: Label
    rows: float
    auc: float | None
    precision: Figure
    recall: Figure


@dataclass(frozen=True)
class Decile:
    """A tenth of the rows. Guessing has a lift of 1, and reaches a tenth more with each."""

    rows: float
    hits: float
    rate: float
    predicted: float
    lift: float | None
    reached: float | None  # The share of the class in this decile and those before it.


@dataclass(frozen=True)
class Band:
    """The rows with `low < probability <= high`."""

    low: float
    high: float
    rows: float
    predicted: float
    rate: float


def class_figures(label: Label, number: int, auc: float | None, confusion: Array) -> ClassFigures:
    right, own, named = confusion[number, number], confusion[number].sum(), confusion[:, number].sum()
    rows = confusion.sum()
    precision, recall = Figure(ratio(right, named), ratio(own, rows)), Figure(ratio(right, own), ratio(named, rows))
    return ClassFigures(label, float(own), auc, precision, recall)


def deciles(ranking: Ranking) -> list[Decile]:
    """Rows that tie across an edge are shared out evenly, so that the order of the table does not matter."""
    size, targets = float(ranking.flagged[-1]) / 10, float(ranking.hits[-1])
    hits, expected = (np.interp(np.arange(11) * size, ranking.flagged, s) for s in (ranking.hits, ranking.expected))
    return [
        Decile(size, own, own / size, promised / size, ratio(10 * own, targets), ratio(so_far, targets))
        for own, promised, so_far in zip(np.diff(hits).tolist(), np.diff(expected).tolist(), hits[1:], strict=True)
    ]


def bands(by_probability: KeyedSums) -> list[Band]:
    """Ten bands of equal width, without the empty ones."""
    amounts = by_probability.weight, by_probability.expected, by_probability.weight * (by_probability.sides == OWN)
    rows, expected, hits = (np.bincount(by_probability.keys % BANDS, each).tolist() for each in amounts)
    return [Band(i / BANDS, (i + 1) / BANDS, n, expected[i] / n, hits[i] / n) for i, n in enumerate(rows) if n]
