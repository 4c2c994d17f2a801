"""The AUC of each class, and their mean with its interval."""

import math

import numpy as np

from pilzwald.data.labels import NO_LABEL
from pilzwald.evaluation.keys import OWN
from pilzwald.evaluation.totals import Totals
from pilzwald.execution.aggregate import Groups
from pilzwald.objectives.metrics import Area, area, auc_interval, levels_of


def areas(totals: Totals) -> tuple[list[float | None], float | None, tuple[float, float] | None]:
    """None for what the rows cannot give."""
    forest, found, errors = totals.forest, {}, []
    for target in forest.classifier.output_classes:
        sums = totals.sums[target].by_probability
        levels, own = levels_of(sums.keys), sums.sides == OWN
        if one := area(levels, own, sums.weight):
            repeats = sums.weight if totals.counts.whole_weights else sums.squares
            found[target] = one
            errors.append(math.sqrt(repeats @ one.influence[own.astype(np.intp), levels] ** 2))
    each = [found[target].value if target in found else None for target in forest.classifier.output_classes]
    each *= 2 if len(forest.classes) == 2 else 1
    if not found:
        return each, None, None
    # Without the groups, it is not known how the classes' errors go together. Their mean is the most that it can be.
    error = _joint_error(totals, totals.groups, found) if totals.groups and errors[1:] else float(np.mean(errors))
    mean = sum(one.value for one in found.values()) / len(found)
    return each, mean, auc_interval(mean, error)


def _joint_error(totals: Totals, groups: Groups, found: dict[int, Area]) -> float:
    known = groups.keys[-1] != NO_LABEL
    points, labels = groups.keys[:-1, known], groups.keys[-1, known]
    probabilities = totals.forest.classifier.probabilities(points * totals.forest.scale)
    influence = sum(
        one.influence[(labels == target).astype(np.intp), levels_of(probabilities[:, target])]
        for target, one in found.items()
    )
    _, weight, squares = groups.sums[:, known]
    repeats = weight if totals.counts.whole_weights else squares * totals.unit**2
    return math.sqrt(repeats @ influence**2) / len(found)
