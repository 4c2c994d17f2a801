"""Why each row got its score."""

from typing import Any

import numpy as np
import pyarrow as pa

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.explain.reasons import reasons_of
from pilzwald.model.contributions import Phrases, forest_contributions
from pilzwald.model.forest import Forest
from pilzwald.objectives import LogLoss
from pilzwald.scoring.adding import Adder

_ONE = np.int32(1)


class Explainer:
    def __init__(self, forest: Forest, top: int) -> None:
        reasons, scores = reasons_of(forest, top), forest_contributions(forest)[: len(forest.subjects)]
        self._forest, self._top = forest, top
        self._contributors = [Adder.of_contributions(score, forest.used_features) for score in scores]
        self._bases = np.array([score.base for score in scores], np.int32)
        self._wording = _Wording(reasons.phrases if reasons else [])

    def columns(self, codes: Array, points: Array) -> list[Any]:
        """The words and the score of each reason, then the points, the base, and each used feature's part."""
        forest, own = self._forest, np.zeros(points.shape[1], np.intp)
        if len(forest.subjects) == 1:
            pushes = parts = self._contributors[0].totals(codes)
        else:
            own, pushes = explained_classes(forest, points), (parts := np.empty(codes.shape, np.int32))
            for score in np.unique(own):
                parts[:, own == score] = self._contributors[score].totals(codes[:, own == score])
        if not isinstance(forest.objective, LogLoss):  # What lowers a number is as much a reason as what raises it.
            pushes = np.abs(parts)
        elif len(forest.subjects) == 1:
            pushes = parts * np.where(explained_classes(forest, points) == forest.objective.positive, _ONE, -_ONE)
        columns = []
        for features in strongest(pushes, self._top):
            columns += self._wording.reason(features, codes, parts, forest)
        return [*columns, points[own, np.arange(len(own))], self._bases[own], *parts]


def explained_classes(forest: Forest, points: Array) -> Array:
    """The class that a row is flagged for, or else the predicted one."""
    best = forest.classifier.best_classes(points)
    return np.where(forest.flags(points), forest.cutoff.target, best) if forest.cutoff else best


class _Wording:
    """The words of all used features in one list."""

    def __init__(self, phrases: list[Phrases]) -> None:
        self._words = pa.array([words for own in phrases for words in own.words], pa.string())
        firsts = np.cumsum([0, *(len(own.words) for own in phrases)])
        self._starts = np.cumsum([0, *(len(own.bins.of_code) for own in phrases)])
        self._of_code = np.concatenate(
            [np.empty(0, int), *(own.bins.array() + first for own, first in zip(phrases, firsts, strict=False))]
        )

    def reason(self, features: Array, codes: Array, parts: Array, forest: Forest) -> list[pa.Array]:
        """The words and the score of each row's reason, which is about one of the features, or -1 for none."""
        if not len(codes):
            return [pa.nulls(len(features), pa.string()), pa.nulls(len(features), pa.float64())]
        none, chosen = features < 0, np.maximum(features, 0).astype(np.intp)
        places = chosen * len(features) + np.arange(len(features))
        words = self._of_code[self._starts[chosen] + codes.take(places)]
        scores = forest.objective.effects(parts.take(places), forest.scale)
        return [self._words.take(pa.array(words, mask=none)), pa.array(scores, mask=none)]


@kernel
def strongest(contributions: Array, top: int) -> Array:
    """[rank, row]: the features with the largest `contributions[feature, row]` above 0, and then -1.

    Of equal ones, the first feature comes first.
    """
    ranked = np.full((top, contributions.shape[1]), -1, np.int32)
    pushes = np.empty(top, np.int32)
    for row in range(contributions.shape[1] if top else 0):
        pushes[:] = 0
        for feature in range(len(contributions)):
            push, rank = contributions[feature, row], top - 1
            if push <= pushes[rank]:
                continue
            while rank and push > pushes[rank - 1]:
                pushes[rank], ranked[rank, row] = pushes[rank - 1], ranked[rank - 1, row]
                rank -= 1
            pushes[rank], ranked[rank, row] = push, feature
    return ranked
