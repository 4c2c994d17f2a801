"""The features as kernels need them."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.model.features import FIRST_CATEGORY, MISSING, Feature


class Layout(NamedTuple):
    """What kernels need to know of the features. Arrays over all codes of all features use `starts`."""

    starts: Array  # [feature + 1]
    categorical: Array  # [feature]
    has_missing: Array  # [feature]
    middle: Array  # [feature] the code of the median row, or of the most average category
    singleton: Array  # [code] whether just one row has it
    directions: Array  # [feature] 1 if the score may only rise with it, -1 if only fall, else 0

    @classmethod
    def of(cls, features: Sequence[Feature], monotone: Mapping[str, int] | None = None) -> Self:
        return cls(
            np.cumsum([0, *(feature.n_codes for feature in features)]),
            np.array([feature.kind.categorical for feature in features], bool),
            np.array([feature.counts[MISSING] > 0 for feature in features], bool),
            np.array([_middle_code(feature.counts) for feature in features]),
            np.array([count == 1 for feature in features for count in feature.counts], bool),
            np.array([(monotone or {}).get(feature.name, 0) for feature in features], np.int64),
        )

    @classmethod
    def of_rows(cls, data: TrainingSet, monotone: Mapping[str, int] | None) -> Self:
        """The most average category is the one whose classes are most like those of all rows."""
        layout, step = cls.of(data.features, monotone), -(-data.n_rows // 10_000)
        weights, is_common = data.row_weights[::step], data.labels[::step] == data.prior.argmax()
        errors = weights * (is_common - np.average(is_common, weights=weights))
        for place in np.flatnonzero(layout.categorical).tolist():
            codes, n_codes = data.codes[place, ::step], data.features[place].n_codes
            masses = np.bincount(codes, weights, n_codes)[FIRST_CATEGORY:] / data.mean_weight + 1e-9
            gaps = np.bincount(codes, errors, n_codes)[FIRST_CATEGORY:] / data.mean_weight / masses
            layout.middle[place] = FIRST_CATEGORY + (gaps**2 + 0.25 / masses).argmin() if len(gaps) else MISSING
        return layout


def _middle_code(counts: Sequence[int]) -> int:
    below = list(accumulate(counts))
    return bisect_left(below, below[-1] / 2)
