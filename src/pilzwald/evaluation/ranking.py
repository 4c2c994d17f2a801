"""Rows from the surest of one class to the least sure.

Rows of equal margin tie: a cut-off takes all of them or none. Step `i` takes the `i` highest margins.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array


@dataclass(frozen=True)
class Reach:
    """What flagging the surest rows achieves. Rows are counted by weight."""

    rows: float
    targets: float  # Rows of the class.
    flagged: float
    hits: float  # Flagged rows of the class.
    hits_at_random: float
    precision: float | None
    recall: float | None

    def sentence(self, sought: str, unit: str = "rows") -> str:
        return (
            f"Flag {self.flagged:,.0f} of {amount_words(self.rows, unit)} and reach {self.hits:,.0f} of the "
            f"{self.targets:,.0f} with {sought}, against {self.hits_at_random:,.0f} at random."
        )


class Ranking(NamedTuple):
    """The sums have an entry for each step, and start with 0."""

    margins: Array  # Falling.
    flagged: Array
    hits: Array
    expected: Array  # The hits that the model's probabilities promise.

    def step_within(self, share: float) -> int:
        """The last step that flags at most this share of the rows."""
        budget = share * self.flagged[-1] * (1 + 1e-12)  # 0.29 * 100 is a little under 29.
        return int(self.flagged.searchsorted(budget, "right")) - 1

    def step_of(self, margin: int) -> int:
        return int(np.count_nonzero(self.margins >= margin))

    def tied(self, step: int) -> float:
        """The rows that this step adds."""
        return float(self.flagged[step] - self.flagged[step - 1]) if 0 < step < len(self.flagged) else 0.0

    def reach(self, step: int) -> Reach:
        rows, targets, flagged, hits = (float(sums[at]) for at in (-1, step) for sums in (self.flagged, self.hits))
        return Reach(rows, targets, flagged, hits, flagged * targets / rows, ratio(hits, flagged), ratio(hits, targets))


def amount_words(amount: float, unit: str) -> str:
    return f"{amount:,.0f} rows" if unit == "rows" else f"{amount:,.0f} in weight"


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
