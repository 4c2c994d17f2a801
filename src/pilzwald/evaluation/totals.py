"""Labelled rows, added up. Every figure of an evaluation or a cut-off comes from these sums, wherever the rows are.

Rows of equal points and label are one group. With two classes there are few groups, since points are whole numbers.
With more, nearly each row is its own. Beyond `MOST_POINTS`, the groups are then given up for sums for each class,
in which the probabilities are put in narrow levels. Only the AUC depends on those levels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.evaluation.keys import MEASURES, OTHER, OWN, SIDES, class_keys, squared_weight
from pilzwald.evaluation.ranking import Ranking
from pilzwald.execution.aggregate import WEIGHT, Aggregate, Groups, RowCounts, Scored, ScoredRows, Sums
from pilzwald.model.forest import Forest
from pilzwald.objectives.base import Label
from pilzwald.objectives.log_loss import class_number

MOST_POINTS = 500_000  # Rows times classes.


class KeyedSums(NamedTuple):
    """Rows by a key and a side: of the class, of another, or without a label. Keys rise."""

    keys: Array
    sides: Array
    rows: Array
    weight: Array
    squares: Array  # Of the weights.
    expected: Array  # Weight times the class's probability.
    loss: Array  # Weight times the log loss, for the rows of the class.

    def only(self, *sides: int) -> "KeyedSums":
        chosen = np.isin(self.sides, sides)
        return KeyedSums(*(values[chosen] for values in self))


class ClassSums(NamedTuple):
    by_margin: KeyedSums
    by_probability: KeyedSums  # Of labelled rows. A key is a level of probability times `BANDS`, plus its band.
    by_prediction: KeyedSums  # Of the rows of the class.


@dataclass(frozen=True)
class Totals:
    """Rows of weight 0 are in `counts` alone."""

    forest: Forest
    counts: RowCounts
    raw: dict[
        tuple[int, int], Groups
    ]  # By the class and the place in `ClassSums`, with the weights as they were given.
    groups: Groups | None  # By points and label, if they were few enough to keep.

    @cached_property
    def unit(self) -> float:
        """What makes rows of a weight: fractions are brought to a mean of 1."""
        rows, weight = next(iter(self.raw.values())).sums[:2].sum(axis=1)
        return 1.0 if self.counts.whole_weights else float(rows / weight)

    @cached_property
    def sums(self) -> dict[int, ClassSums]:
        """For the classes that were asked for."""

        def scaled(own: Groups) -> KeyedSums:
            keys, sides = np.divmod(own.keys[0], SIDES)
            return KeyedSums(keys, sides, *own.sums * self.unit ** np.array([[0], [1], [2], [1], [1]]))

        return {k: ClassSums(*(scaled(self.raw[k, key]) for key in range(3))) for k in dict(self.raw.keys())}

    @cached_property
    def counted(self) -> str:
        """What the sums are: "rows" if each weighs 1, and else "weight"."""
        rows, weight = next(iter(self.raw.values())).sums[:2]
        return "rows" if (weight == rows).all() and self.counts.whole_weights else "weight"

    def rows(self, *sides: int) -> int:
        return int(next(iter(self.sums.values())).by_margin.only(*sides).rows.sum())

    def ranking(self, target: int, unlabelled: bool = False) -> Ranking:
        """In the order in which a cut-off for this class flags them."""
        own = self.sums[target].by_margin
        own = own if unlabelled else own.only(OWN, OTHER)
        negated, steps = np.unique(-own.keys, return_inverse=True)
        amounts = own.weight, own.weight * (own.sides == OWN), own.expected
        return Ranking(-negated, *(np.bincount(steps + 1, each).cumsum() for each in amounts))


def add_up(rows: ScoredRows, classes: Sequence[int]) -> Totals:
    """In one pass, which holds no more than the sums."""
    forest, n_rows, n_classes = rows.forest, 0, len(rows.forest.classes)
    most_rows = np.inf if n_classes == 2 else MOST_POINTS / n_classes
    if rows.counts and rows.counts.with_weight > most_rows:
        asked = Aggregate([WEIGHT, squared_weight, *MEASURES], keys=class_keys(n_classes), classes=classes)
        return Totals(forest, rows.counts, rows.aggregate("Scoring", asked).groups, None)
    groups = sums = None
    for part in rows.by_points([WEIGHT, squared_weight]):
        groups, n_rows = part.joined(groups) if groups else part, n_rows + part.sums[0].sum()
        if n_rows > most_rows:
            own = Sums(np.zeros(0), _class_sums(forest, groups, classes, exact=False))
            groups, sums = None, sums.joined(own) if sums else own
    assert rows.counts
    raw = _class_sums(forest, groups, classes, exact=True) if groups else sums.groups if sums else {}
    return Totals(forest, rows.counts, raw, groups)


def _class_sums(forest: Forest, groups: Groups, classes: Sequence[int], exact: bool) -> dict[tuple[int, int], Groups]:
    """A group stands for its rows, as the measures grow with the weight."""
    scored = Scored(forest, groups.keys[:-1], {"target": groups.keys[-1], "weight": groups.sums[1]})
    keys, found = class_keys(len(forest.classes), exact), {}
    for number in classes:
        amounts = np.vstack([groups.sums, *(scored.of(measure, number) for measure in MEASURES)])
        for place, key in enumerate(keys):
            found[number, place] = scored.grouped(key, number, amounts)
    return found


def class_sought(forest: Forest, positive: Label | None) -> int | None:
    """The class that is named, else that of the cut-off, else the model's positive class."""
    if positive is None:
        return forest.cutoff.target if forest.cutoff else forest.classifier.positive
    return class_number(forest.classes, positive)
