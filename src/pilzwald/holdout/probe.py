"""The columns of a table on a random sample of its rows, which is enough to tell what repeats."""

import contextlib
import warnings
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.kinds import infer_kind
from pilzwald.data.values import read_ordered
from pilzwald.errors import PilzwaldError, PilzwaldWarning
from pilzwald.holdout import names
from pilzwald.holdout.pairs import MOST_COMPARED, Repeats, find_repeats
from pilzwald.holdout.rows import ALONE, Rows, value_keys
from pilzwald.model.features import FIRST_CATEGORY, Kind

FEWEST_ROWS = 100  # In fewer, nothing can be told from chance.
FEWEST_VALUES = 20


class Probe:
    """`unused` are the columns that were dropped or left out. They may hold anything, and are never refused."""

    def __init__(self, rows: Rows, unused: Collection[str]) -> None:
        self.rows, n_rows = rows, rows.data.n_rows
        # The pairs of one entity grow with the square of the sample.
        size = min(n_rows, max(10_000, int(40 * n_rows**0.5)))
        self.picked = np.random.default_rng(0).choice(n_rows, size, replace=False)
        self._kinds: dict[str, Kind | None] = {name: feature.kind for name, feature in rows.features.items()}
        self._values: dict[str, Array] = {}
        self._repeats: dict[str, Repeats] = {}
        self.unused = sorted(unused, key=lambda name: not (names.is_id(name) or names.is_time(name)))[:MOST_COMPARED]

    @cached_property
    def fine(self) -> list[str]:
        """The features of many values, but no dates. Of very many, those named like an id, and then the finest."""
        features = self.rows.data.features
        many = [feature for feature in features if feature.n_codes > FEWEST_VALUES and not feature.kind.temporal]
        many.sort(key=lambda feature: (not names.is_id(feature.name), -feature.n_codes))
        return [feature.name for feature in many[:MOST_COMPARED]]

    def kind(self, name: str) -> Kind | None:
        if name not in self._kinds:
            self._kinds[name] = None
            with contextlib.suppress(PilzwaldError), warnings.catch_warnings(action="ignore", category=PilzwaldWarning):
                column = self.rows.column(name, self.picked)
                # An engine sends unused columns as text, whatever they hold.
                kind = infer_kind(column._replace(table=replace(column.table, typed=False)))
                if kind and not kind.categorical:
                    self._values[name] = read_ordered(column, kind)
                self._kinds[name] = kind
        return self._kinds[name]

    def values(self, name: str) -> Array:
        """Doubles for the picked rows, with NaN for a missing value. Those of categories have no meaningful order."""
        kind = self.kind(name)
        if name not in self._values:
            self._values[name] = self._read(name, kind) if kind else np.full(len(self.picked), np.nan)
        return self._values[name]

    def repeats(self, name: str) -> Repeats:
        if name not in self._repeats:
            self._repeats[name] = find_repeats(self.values(name), self.picked)
        return self._repeats[name]

    def is_whole(self, name: str) -> bool:
        """Whether it holds categories or whole numbers."""
        kind = self.kind(name)
        return kind is not None and not kind.temporal and not (np.nan_to_num(self.values(name), posinf=0.5) % 1).any()

    def is_once_for_each(self, time: str, name: str) -> bool:
        """Whether rows of one value hardly ever have the same time, though by chance many would."""
        own, times = self.values(name), self.values(time)
        known = (own == own) & (times == times)
        own, times = (np.unique(values[known], return_inverse=True)[1] for values in (own, times))

        def n_pairs(numbers: Array) -> float:
            sizes = np.unique(numbers, return_counts=True)[1].astype(float)
            return float(sizes @ (sizes - 1) / 2)

        by_chance = n_pairs(own) * n_pairs(times) / max(1, len(own) * (len(own) - 1) / 2)
        return by_chance >= 10 and n_pairs(own * len(own) + times) <= by_chance / 10

    def share_equal(self, name: str, first: Array, second: Array) -> float:
        """Of some pairs of picked rows."""
        values = self.values(name)
        one, other = (
            values[self._order[self.picked.searchsorted(rows, sorter=self._order)]] for rows in (first, second)
        )
        return float(np.mean((one == other) | np.isnan(one) | np.isnan(other)))

    @cached_property
    def _order(self) -> Array:
        return self.picked.argsort()

    def _read(self, name: str, kind: Kind) -> Array:
        if not kind.categorical:
            return read_ordered(self.rows.column(name, self.picked), kind)
        if name in self.rows.features:
            codes = self.rows.codes[name][self.picked]
            return np.where(codes < FIRST_CATEGORY, np.nan, codes * 40_503.0 % 65_537)
        keys = value_keys(self.rows.column(name, self.picked))
        return np.where(keys == ALONE, np.nan, keys >> np.uint64(12))
