"""Rows on which SQL is most likely to go wrong: each cut and its neighbours, missing values, unseen categories."""

import math
from collections.abc import Sequence
from typing import Any

from pilzwald.model.features import FLAG_SPELLINGS, Feature, Kind
from pilzwald.model.forest import Forest
from pilzwald.objectives.numbers import MOST_VALUE

MOST_CATEGORIES = 200
SMALLEST = 1e-300  # Stands in for the neighbours of 0, which some engines cannot read as literals.
EXPOSURES = None, math.nan, math.inf, -math.inf, -1.0, 0.0, 1e-9, 0.3, 1.0, 2.0, 365.25, MOST_VALUE, 2 * MOST_VALUE
_DAY = 86_400


def edge_values(forest: Forest) -> list[list[Any]]:
    """For each input. A time is given as seconds since 1970."""
    cuts: dict[int, set[int]] = {number: set() for number in forest.used_features}
    for bins in forest.all_bins:
        if not forest.features[bins.feature].kind.categorical:
            cuts[bins.feature].update(bins.cut_numbers())
    features = [forest.features[number] for number in cuts]
    return [
        [None, *dict.fromkeys(_values(feature, [feature.cuts[cut] for cut in sorted(own)]))]
        for feature, own in zip(features, cuts.values(), strict=True)
    ] + [list(EXPOSURES)] * bool(forest.exposure)


def _values(feature: Feature, cuts: Sequence[float]) -> list[Any]:
    gaps = [spelt for gap in feature.spelling.gaps for spelt in (gap, f" {gap} ", gap.title())]
    if feature.kind is Kind.FLAG:
        return [*(spelling for own in FLAG_SPELLINGS.values() for spelling in own), " Yes ", "FALSE", *gaps, "perhaps"]
    if feature.kind.temporal:
        step = _DAY if feature.kind is Kind.DATE else 1
        offsets = (0, step) if feature.kind is Kind.DATE else (0, 0.75, step)
        return [cut // step * step + offset for cut in cuts or [1e9] for offset in offsets]
    seen: Sequence[Any] = feature.categories[:: len(feature.categories) // MOST_CATEGORIES + 1]
    if feature.kind is Kind.TEXT:
        lookalikes = [other for name in seen[:3] for other in (name.swapcase(), name + " ", " " + name, name + "\t")]
        return [*(name for name in (*seen, *lookalikes) if "\0" not in name), *gaps, "", "never seen in training"]
    near = [near for value in cuts or seen[:3] for near in _neighbours(value)]
    return [math.nan, math.inf, -math.inf, 0.0, *seen, *near]


def _neighbours(value: float) -> list[float]:
    if value == 0:
        return [-SMALLEST, value, SMALLEST]
    return [math.nextafter(value, -math.inf), value, math.nextafter(value, math.inf)]
