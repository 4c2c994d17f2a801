"""Labelled rows, added up. Every figure of an evaluation or a cut-off comes from these sums, wherever the rows are.

Rows of equal points and label are one group. With two classes there are few groups, since points are whole numbers.
With more, nearly each row is its own. Beyond `MOST_POINTS`, the groups are then given up for sums for each class,
in which the probabilities are put in narrow levels. Only the AUC depends on those levels.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.labels import NO_LABEL
from pilzwald.evaluation.ranking import Ranking
from pilzwald.model.forest import Forest
from pilzwald.sql.judging import BAND_EDGES, BANDS, LEAST_PROBABILITY, OTHER, OWN, UNLABELLED, levels_per_unit

MOST_POINTS = 500_000  # Rows times classes.


class Groups(NamedTuple):
    points: Array  # [score, group]
    labels: Array  # [group] a class number, or NO_LABEL
    amounts: Array  # [3, group] rows, their weight, and the sum of their squared weights

    def joined(self, *others: "Groups") -> "Groups":
        """With one group for each points and label, in an order that does not depend on that of the rows."""
        points, labels, amounts = (np.concatenate(own, axis=-1) for own in zip(self, *others, strict=True))
        keys, amounts = _added(np.vstack([points, labels]), amounts)
        return Groups(keys[:-1], keys[-1], amounts)


class Sums(NamedTuple):
    """Rows by a key and a side: of the class, of another, or without a label. Keys rise."""

    keys: Array
    sides: Array
    rows: Array
    weight: Array
    squares: Array  # Of the weights.
    expected: Array  # Weight times the class's probability or, by prediction, times its log loss.

    @classmethod
    def of(cls, keys: Array, sides: Array, amounts: Array) -> "Sums":
        both, amounts = _added(np.vstack([keys, sides]).astype(np.int64), amounts)
        return cls(*both, *amounts)

    def joined(self, other: "Sums") -> "Sums":
        keys, sides, *amounts = map(np.concatenate, zip(self, other, strict=True))
        return Sums.of(keys, sides, np.array(amounts))

    def only(self, *sides: int) -> "Sums":
        chosen = np.isin(self.sides, sides)
        return Sums(*(values[chosen] for values in self))


class ClassSums(NamedTuple):
    by_lead: Sums
    by_chance: Sums  # Of labelled rows. A key is a level of probability times `BANDS`, plus its band.
    by_prediction: Sums  # Of the rows of the class.


class RowCensus(NamedTuple):
    origin: str
    rows: int  # With those of weight 0.
    whole_weights: bool  # Then a weight counts as so many rows. Others only matter in proportion.


@dataclass(frozen=True)
class Totals:
    """Rows of weight 0 are in the census alone."""

    forest: Forest
    census: RowCensus
    raw_sums: dict[int, ClassSums]  # For the classes that were asked for, with the weights as they were given.
    groups: Groups | None  # If they were few enough to keep.

    @cached_property
    def unit(self) -> float:
        """What makes rows of a weight: fractions are brought to a mean of 1."""
        everyone = next(iter(self.raw_sums.values())).by_lead
        return 1.0 if self.census.whole_weights else float(everyone.rows.sum() / everyone.weight.sum())

    @cached_property
    def sums(self) -> dict[int, ClassSums]:
        def scaled(own: Sums) -> Sums:
            unit = self.unit
            return own._replace(weight=own.weight * unit, squares=own.squares * unit**2, expected=own.expected * unit)

        return {target: ClassSums(*map(scaled, own)) for target, own in self.raw_sums.items()}

    @cached_property
    def counted(self) -> str:
        """What the sums are: "rows" if each weighs 1, and else "weight"."""
        everyone = next(iter(self.raw_sums.values())).by_lead
        return "rows" if (everyone.weight == everyone.rows).all() and self.census.whole_weights else "weight"

    def rows(self, *sides: int) -> int:
        return int(next(iter(self.raw_sums.values())).by_lead.only(*sides).rows.sum())

    def ranking(self, target: int, unlabelled: bool = False) -> Ranking:
        """In the order in which a cut-off for this class flags them."""
        own = self.sums[target].by_lead
        own = own if unlabelled else own.only(OWN, OTHER)
        negated, steps = np.unique(-own.keys, return_inverse=True)
        amounts = own.weight, own.weight * (own.sides == OWN), own.expected
        return Ranking(-negated, *(np.bincount(steps + 1, each).cumsum() for each in amounts))


def keeps_groups(forest: Forest, rows: int) -> bool:
    """For so many rows of a weight above 0."""
    return len(forest.classes) == 2 or rows * len(forest.classes) <= MOST_POINTS


class Adding:
    """Takes groups a part at a time, and holds no more than their sums."""

    def __init__(self, forest: Forest, targets: Sequence[int]) -> None:
        self._forest, self._targets, self._rows = forest, targets, 0
        self._groups: list[Groups] = []
        self._sums: dict[int, ClassSums] = {}

    def add(self, part: Groups) -> None:
        self._rows += int(part.amounts[0].sum())
        if keeps_groups(self._forest, self._rows):
            self._groups = [part.joined(*self._groups)]
            return
        for groups in (*self._groups, part):
            for target, own in _class_sums(self._forest, groups, self._targets, exact=False).items():
                earlier = self._sums.get(target)
                self._sums[target] = ClassSums(*map(Sums.joined, earlier, own)) if earlier else own
        self._groups = []

    def totals(self, census: RowCensus) -> Totals:
        totals = Totals(self._forest, census, self._sums, None)
        for groups in self._groups:
            totals = replace(totals, raw_sums=_class_sums(self._forest, groups, self._targets), groups=groups)
        return totals


def _class_sums(forest: Forest, groups: Groups, targets: Iterable[int], exact: bool = True) -> dict[int, ClassSums]:
    points, labels, amounts = groups
    chances, named, known = (
        forest.classifier.probabilities(points * forest.scale),
        forest.classifier.best_classes(points),
        labels != NO_LABEL,
    )

    def sums(target: int) -> ClassSums:
        chance, lead, own = chances[:, target], forest.classifier.margins(points, target), labels == target
        sides = np.where(own, OWN, np.where(known, OTHER, UNLABELLED))
        expected = np.vstack([amounts, amounts[1] * chance])
        losses = np.vstack([amounts[:, own], amounts[1, own] * -np.log(np.maximum(chance[own], LEAST_PROBABILITY))])
        if len(points) == 1:
            levels = lead  # Points keep their order where probabilities have been rounded to 1.
        else:
            levels = np.unique(chance, return_inverse=True)[1] if exact else _levels(chance, len(points))
        keys = levels * BANDS + np.searchsorted(BAND_EDGES, chance)
        return ClassSums(
            Sums.of(lead, sides, expected),
            Sums.of(keys[known], sides[known], expected[:, known]),
            Sums.of(named[own], sides[own], losses),
        )

    return {target: sums(target) for target in targets}


def _levels(chances: Array, n_classes: int) -> Array:
    odds = np.maximum(chances, LEAST_PROBABILITY) / np.maximum(1 - chances, LEAST_PROBABILITY)
    return np.floor(np.log(odds) * levels_per_unit(n_classes) + 0.5).astype(np.int64)


def _added(keys: Array, amounts: Array) -> tuple[Array, Array]:
    """The different columns of `keys`, sorted, and for each the sum of its columns of `amounts`."""
    if not keys.shape[1]:
        return keys, amounts
    order = np.lexsort(keys[::-1])
    keys = keys[:, order]
    starts = np.flatnonzero(np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)))
    return keys[:, starts], np.add.reduceat(amounts[:, order], starts, axis=1)
