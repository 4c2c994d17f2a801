"""What the user should be told of a trained model: columns that leak, and directions that the data contradict."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from pilzwald.data.leaks import Alone
from pilzwald.data.training_set import TrainingSet
from pilzwald.learners.fitted import Fitted
from pilzwald.model.contributions import forest_contributions
from pilzwald.model.features import FIRST_CATEGORY
from pilzwald.model.forest import Forest
from pilzwald.scoring.adding import Adder

DOMINANT = 4  # Times the importance of the next column.


class Findings(NamedTuple):
    leaks: dict[str, float]
    contradicted: dict[str, int]


def find(forest: Forest, data: TrainingSet, alone: Mapping[str, Alone]) -> Findings:
    """Of two classes, the positive one is the second in `data`."""
    leaks = {name: own.share for name, own in alone.items() if own.is_leak}
    monotone = forest.settings.get("monotone", {})
    if len(leaks) == len(alone) and not monotone:
        return Findings(leaks, {})
    leaks |= {name: alone[name].share for name in _dominant(forest, data, alone)}
    return Findings(leaks, _contradicted(forest, data, monotone) if monotone else {})


def _dominant(forest: Forest, data: TrainingSet, strong: Collection[str]) -> list[str]:
    """The `strong` columns, if they are few, and one moves the score several times as far as any other column."""
    if len(forest.features) < 2 + len(strong) or not forest.used_features or not 0 < len(strong) <= 3:
        return []
    codes = data.codes[list(forest.used_features), :: -(-data.n_rows // 4096)].copy()
    parts = [
        Adder.of_contributions(score, forest.used_features).totals(codes)
        for score in forest_contributions(forest)[: len(forest.subjects)]
    ]
    sizes = np.sqrt(np.square(parts, dtype=float).mean(axis=(0, 2)))
    is_strong = np.array([forest.features[number].name in strong for number in forest.used_features])
    return list(strong) if sizes[is_strong].max(initial=0) > DOMINANT * sizes[~is_strong].max(initial=0) else []


def _contradicted(forest: Forest, data: TrainingSet, monotone: Mapping[str, int]) -> dict[str, int]:
    """The direction that the data show, where it is clearly not the one asked for."""
    targets, scores = (
        data.objective.targets(data)[0],
        Fitted(forest.terms, forest.intercepts, forest.scale).scores(data.codes),
    )
    residuals = targets - data.objective.expected(scores)[0], targets - np.average(targets, weights=data.row_weights)
    found = {}
    for feature, codes in zip(data.features, data.codes, strict=True):
        known = codes >= (FIRST_CATEGORY if feature.kind.categorical else 1)
        if (direction := monotone.get(feature.name)) and known.any():
            weights = data.row_weights * known
            lever = direction * weights * (codes - np.average(codes, weights=weights))
            # In standard errors: the trend that the model has left unexplained, and that of the column alone.
            left, alone = (
                float((lever * own).sum() / math.sqrt(np.square(lever * own).sum() + 1e-30)) for own in residuals
            )
            if left < -3 or (alone < -3 and left < 0):
                found[feature.name] = -direction
    return found
