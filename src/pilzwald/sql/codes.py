"""The lowest layers: each column read once, and the bins that nodes share."""

from collections import Counter

import numpy as np

from pilzwald.model.forest import Forest
from pilzwald.model.schema import FIRST_CATEGORY, MISSING, OTHER
from pilzwald.model.tree import Bins
from pilzwald.sql.conditions import category_sql, value_sql
from pilzwald.sql.dialects import Dialect
from pilzwald.sql.layers import Layer

MOST_SHARED = 800


class Codes:
    """Aliases: `x` a column's value, `c` the number of its category, `b` its bin in several nodes."""

    def __init__(self, forest: Forest, dialect: Dialect) -> None:
        self.forest, self.dialect = forest, dialect
        self.values = Layer("pilz_values", "each column, read once")
        self.shared = Layer("pilz_bins", "bins that several nodes share")
        self._codes: dict[int, list[int]] = {}  # For a categorical feature, one code of each `c`, counted from 1.
        own: dict[int, list[Bins]] = {feature: [] for feature in forest.used_features}
        for bins in forest.all_bins:
            own[bins.feature].append(bins)
        for feature, all_bins in own.items():
            self._read(feature, all_bins)
        uses = Counter(bins for tree in forest.trees for node in tree.nodes for bins in node.bins)
        often = sorted(bins for bins, count in uses.most_common(MOST_SHARED) if count > 1)
        self._aliases = {bins: f"b{number}" for number, bins in enumerate(often)}
        self.shared.columns = {alias: self._bin_sql(bins) for bins, alias in self._aliases.items()}

    def bin_of(self, bins: Bins) -> str:
        return self._aliases.get(bins) or self._bin_sql(bins)

    def _read(self, number: int, all_bins: list[Bins]) -> None:
        feature = self.forest.features[number]
        value = value_sql(feature, self.dialect)
        if not feature.kind.categorical:
            self.values.columns[f"x{number}"] = value
            return
        # Categories that no node tells apart get one number.
        alike: dict[bytes, list[int]] = {}
        for code, bins in enumerate(np.stack([bins.array() for bins in all_bins], axis=1)):
            alike.setdefault(bins.tobytes(), []).append(code)
        self._codes[number] = [codes[0] for codes in alike.values()]
        arms, other = [f"WHEN {value} IS NULL THEN 1"], 0
        for place, codes in enumerate(alike.values(), 1):
            named = [category_sql(feature.categories[c - FIRST_CATEGORY], self.dialect) for c in codes if c > OTHER]
            if OTHER in codes:
                other = place
            elif named:
                arms.append(f"WHEN {value} IN ({','.join(named)}) THEN {place}")
        self.values.columns[f"c{number}"] = f"CASE {' '.join(arms)} ELSE {other} END"

    def _bin_sql(self, bins: Bins) -> str:
        feature = self.forest.features[bins.feature]
        if feature.kind.categorical:
            return lookup([bins.of_code[code] for code in self._codes[bins.feature]], f"c{bins.feature}", self.dialect)
        value, missing = f"x{bins.feature}", bins.of_code[MISSING]
        cuts = [self.dialect.double(feature.cuts[number]) for number in bins.cut_numbers()]
        if not cuts:
            return f"CASE WHEN {value} IS NULL THEN {missing} ELSE 0 END"
        # NULL passes no test and falls to ELSE, so the missing value's own range needs none.
        arms = [f"WHEN {value}<={cut} THEN {bin_}" for bin_, cut in enumerate(cuts[:missing])]
        arms += [f"WHEN {value}>{cuts[bin_ - 1]} THEN {bin_}" for bin_ in range(len(cuts), 0, -1) if bin_ > missing]
        if missing > len(cuts):
            arms.append(f"WHEN {value}>{cuts[-1]} THEN {len(cuts)}")
        return f"CASE {' '.join(arms)} ELSE {missing} END"


def lookup(values: list[int], index: str, dialect: Dialect) -> str:
    """`values[index - 1]`"""
    if dialect.lookup:
        return dialect.lookup.format(values=",".join(map(str, values)), index=index)
    usual = Counter(values).most_common(1)[0][0]
    arms = [f"WHEN {place} THEN {value}" for place, value in enumerate(values, 1) if value != usual]
    return f"CASE {index} {' '.join(arms)} ELSE {usual} END" if arms else str(usual)
