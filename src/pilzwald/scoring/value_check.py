"""Whether a table holds the values of training, or a load or a change has turned them into others.

Python and the SQL agree on such rows, so comparing the two cannot show it. Rows that have only drifted must pass.
"""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.encoding import Encoder
from pilzwald.data.table import Column
from pilzwald.data.values import read_ordered
from pilzwald.model.features import FIRST_CATEGORY, GAP_WORDS, MISSING, OTHER, Category, Feature, Kind
from pilzwald.scoring.unseen import expected_new_share, usual_new_share

# Shares of the rows, beyond what training lets one expect.
MANY = 0.2  # New categories, or missing values.
SOME = 0.1  # Missing values where training had none.
FEW = 0.02  # Where there is a sign of the cause too.
LEAST_EXPECTED = 10  # Rows with a value, for its absence to count.
YEAR = 366 * 86_400
MOST_FOLLOWED = 20_000  # New categories.


class ValueCheck:
    """Of one feature."""

    def __init__(self, feature: Feature) -> None:
        self._feature, self._encoder = feature, Encoder(feature)
        self._counts = np.zeros(feature.n_codes, np.int64)
        self._before = np.array(feature.counts) / max(1, sum(feature.counts))
        self._zeros = np.zeros(feature.n_codes, np.int64)  # Rows that hold 0 or false, by their code.
        self._whole, self._largest = 0, 0.0
        self._new = Counter[Category]()
        self._swapped = np.zeros(feature.n_codes, np.int64)  # The codes if the day and the month changed places.
        self._far = np.zeros(3, np.int64)  # Dates that are a year before those of training, after them, and to come.

    def add(self, column: Column) -> None:
        kind, codes = self._feature.kind, np.empty(len(column.values), np.uint16)
        self._encoder.encode(column, codes)
        self._counts += np.bincount(codes, minlength=len(self._counts))
        if kind is not Kind.TEXT:
            values = codes - FIRST_CATEGORY if kind is Kind.FLAG else read_ordered(column, kind)
            self._zeros += np.bincount(codes[values == 0], minlength=len(self._zeros))
            self._whole += int((values == np.floor(values)).sum())
            self._largest = np.fmax.reduce(np.abs(values), initial=self._largest)
            if self._feature.spelling.date_order and self._feature.cuts:
                self._add_dates(values[np.isfinite(values)])
        if kind.categorical and len(self._new) < MOST_FOLLOWED:
            places, listed = self._encoder.categories(column)
            self._new.update(listed[place] for place in places[codes == OTHER].tolist())

    def faults(self) -> Iterator[str]:
        yield from self._found(self._new_categories) if self._feature.kind.categorical else self.misreadings()
        yield from self._found(self._missing, self._filled_gaps)

    def misreadings(self) -> Iterator[str]:
        """The faults that leave each value plausible, so that only many rows together show them."""
        return self._found(self._cut_amounts, self._misread_dates)

    def _found(self, *checks: Callable[[], str | None]) -> Iterator[str]:
        return (f'"{self._feature.name}" {fault}' for check in checks if self._counts.any() and (fault := check()))

    def _add_dates(self, seconds: Array) -> None:
        first, last = self._feature.cuts[0] - YEAR, self._feature.cuts[-1] + YEAR
        self._far += [(seconds < first).sum(), (seconds > last).sum(), (seconds > max(last, time.time() + YEAR)).sum()]
        moments = seconds.astype("M8[s]")
        years, months = moments.astype("M8[Y]").astype("M8[M]"), moments.astype("M8[M]")
        day, month = (moments.astype("M8[D]") - months).astype(int), (months - years).astype(int)
        swapped = ((years + day).astype("M8[D]") + month).astype("M8[s]").astype(float)
        codes = 1 + np.searchsorted(self._feature.cuts, swapped)
        self._swapped += np.bincount(np.where(day < 12, codes, MISSING), minlength=len(self._swapped))

    def _misread_dates(self) -> str | None:
        """Loaders guess at 01/02/23 in their own ways."""
        if not self._swapped.any():
            return None
        (early, late, to_come), usual = self._far.tolist(), FEW + self._before[-1]
        is_scattered = self._above(early, FEW + self._before[1]) and self._above(late, usual)
        lost = self._lost(self._counts)
        is_swapped = not self._swapped[MISSING] and self._lost(self._swapped) < lost / 3
        if is_scattered or self._above(to_come, usual):
            fault = f"is years after the dates of training in {self._share(late)}"
        elif is_swapped and self._above(lost * self._counts.sum(), MANY):
            fault = "has the dates of training only if its days and months change places"
        else:
            return None
        return f"{fault}. They were written as text such as 01/02/23, which a loader may have misread."

    def _lost(self, counts: Array) -> float:
        """The share of the training rows whose ranges are empty now, beyond what chance leaves out."""
        before = self._before[1:]
        return float(before[counts[1:] == 0].sum() - before @ (1 - before) ** self._counts.sum())

    def _new_categories(self) -> str | None:
        feature, expected = self._feature, expected_new_share(self._feature)
        usual, new = usual_new_share(feature), self._counts[OTHER]
        known = {_bare(name): name for name in feature.categories} | dict.fromkeys(GAP_WORDS, "a missing value")
        alike = Counter({name: rows for name, rows in self._new.items() if _bare(name) in known})
        if alike and self._above(alike.total(), FEW + expected):
            ((name, _),) = alike.most_common(1)
            learnt = known[_bare(name)] if _bare(name) in GAP_WORDS else repr(known[_bare(name)])
            return f"is spelt otherwise than in training in {self._share(alike.total())}: {name!r} for {learnt}."
        # As many new rows as a common category has lost are that category under another name.
        gone = (self._counts == 0) & (self._before * self._counts.sum() >= LEAST_EXPECTED)
        gone[:FIRST_CATEGORY] = False
        renamed = 0.5 < self._before[gone].sum() * self._counts.sum() / max(1, new) < 2
        if not self._above(new, usual + (FEW if renamed else MANY)):
            return None
        names = ", ".join(repr(name) for name, _ in self._new.most_common(3))
        fault = f"has categories that training never saw in {self._share(new)}, such as {names}."
        if renamed:
            fault += f" No row has {feature.categories[(self._before * gone).argmax() - FIRST_CATEGORY]!r} any more."
        return fault

    def _cut_amounts(self) -> str | None:
        """Some loaders store 1 for 1,234.56 and 0 for $5, or take 1.234 for a fraction."""
        feature, n_rows = self._feature, self._counts.sum()
        if not (feature.spelling.decimal or feature.spelling.unit) or not feature.cuts:
            return None
        lost = self._lost(self._counts)
        is_cut = self._whole >= lost * n_rows / 2 or 100 * self._largest < feature.cuts[-1]
        if not (is_cut and self._above(lost * n_rows, MANY)):
            return None
        return (
            f"lacks the amounts that {lost:.0%} of the training rows had. "
            "They were written with marks, as in $1,234.56, which a loader may have misread."
        )

    def _missing(self) -> str | None:
        before, missing = self._before[MISSING], self._counts[MISSING]
        if self._above(missing, min(before + MANY, (1 + before) / 2) if before else SOME):
            return f"is missing in {self._share(missing)}, against {before:.0%} in training."
        return None

    def _filled_gaps(self) -> str | None:
        """Some loaders store 0 for an empty field."""
        gaps, code, n_rows = self._before[MISSING], self._zeros.argmax(), self._counts.sum()
        if self._counts[MISSING] or gaps * n_rows < LEAST_EXPECTED or self._zeros[code] < gaps * n_rows / 2:
            return None
        if not self._above(self._counts[code], self._before[code] / (1 - gaps)):
            return None
        return (
            f"is never missing, against {gaps:.0%} in training, and is 0 in {self._share(self._zeros[code])}. "
            "Load empty fields as NULL."
        )

    def _above(self, rows: float, share: float) -> bool:
        """By more than three standard errors."""
        n_rows = self._counts.sum()
        return bool(share < 1 and rows / n_rows > share + 3 * math.sqrt(share * (1 - share) / n_rows))

    def _share(self, rows: int) -> str:
        return f"{rows / self._counts.sum():.0%} of rows"


def _bare(name: Category) -> str:
    return str(name).strip().strip("\"'").casefold()
