"""What a learner hands back."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.model.forest import ScoreHistogram
from pilzwald.model.terms import Term
from pilzwald.objectives.metrics import Quality
from pilzwald.scoring.adding import Adder


class Fitted(NamedTuple):
    terms: tuple[Term, ...]
    intercepts: tuple[int, ...]
    scale: float
    quality: Quality | None = None
    histograms: tuple[ScoreHistogram, ...] = ()
    cap: str | None = None  # The limit that ended training, if the holdout did not.

    def points(self, codes: Array) -> Array:
        """[output, row], with the intercepts."""
        adder = Adder.of_points(self.terms, len(self.intercepts), range(len(codes)))
        return adder.totals(codes) + np.array(self.intercepts)[:, None]

    def scores(self, codes: Array) -> Array:
        return self.points(codes) * self.scale

    def with_histograms(self, codes: Array) -> "Fitted":
        return self._replace(histograms=histograms_of(self.points(codes[:, histogram_rows(codes.shape[1])])))


def together(parts: Sequence[TrainingSet]) -> TrainingSet:
    """The targets of parts that share no entity."""
    return reduce(TrainingSet.joined, (replace(part, codes=part.codes[:0]) for part in parts))


def measured(scores: Sequence[Array], parts: Sequence[TrainingSet], training: TrainingSet) -> Quality | None:
    """Of `scores[part][output, row]`."""
    return training.objective.quality(np.hstack(scores), together(parts), training) if parts else None


def histogram_rows(n_rows: int) -> slice:
    """Rows from all over the table, enough to show how points are spread."""
    return slice(None, None, -(-n_rows // 10_000))


def histograms_of(points: Array) -> tuple[ScoreHistogram, ...]:
    """For `points[score, row]`: counts between deciles."""
    histograms = []
    for own in np.sort(points, axis=1):
        edges = np.unique(own[np.arange(1, 10) * len(own) // 10])
        counts = np.diff(own.searchsorted(edges, "right"), prepend=0, append=len(own))
        histograms.append(ScoreHistogram(tuple(edges.tolist()), tuple(counts.tolist())))
    return tuple(histograms)


def whole_intercepts(intercepts: Array, scale: float) -> tuple[int, ...]:
    return tuple(np.round(intercepts / scale).astype(int).tolist())


def constant_model(data: TrainingSet, quality: Quality | None = None) -> Fitted:
    """For a table with nothing to learn from."""
    return Fitted((), whole_intercepts(data.objective.start(data), 1e-6), 1e-6, quality)
