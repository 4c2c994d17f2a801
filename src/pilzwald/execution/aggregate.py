"""Adding up scored rows: what can be asked, and how NumPy answers for one batch. An engine answers in SQL."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from pilzwald.arrays import Array
from pilzwald.model.forest import Forest
from pilzwald.model.terms import Term
from pilzwald.objectives import NumberLoss
from pilzwald.scoring.adding import LeafCounter


class Formula(NamedTuple):
    """A number for each row, from the values that it `reads`.

    A row brings its `weight` and its `target`. For a `class`, by its number, the model gives the `points` and the
    `mean`, and of more than two classes the `margin` and the `prediction`. A numeric target is one class, of number
    0, whose `mean` is the row's rate. `ScoredRows` then bring an `exposure` too, and their `target` is for one unit of
    it. An interval gives `low` and `high`.
    """

    reads: tuple[str, ...]
    numpy: Callable[..., Array]  # Of those values.
    sql: Callable[..., str]  # Of the dialect, and those values.


def formula(reads: str, numpy: Callable[..., Array], template: str) -> Formula:
    """One whose SQL is the same on every engine."""
    return Formula(tuple(reads.split()), numpy, lambda _, *values: template.format(*values))


WEIGHT = formula("weight", np.asarray, "{0}")
POINTS = formula("points", np.asarray, "{0}")
HITS = formula("weight target class", lambda w, target, k: w * (target == k), "CASE WHEN {1}={2} THEN {0} ELSE 0 END")
EXPECTED = formula("weight mean", np.multiply, "{0}*{1}")


@dataclass(frozen=True)
class Scored:
    """A batch of rows."""

    forest: Forest
    points: Array  # [output, row]
    given: Mapping[str, Array]

    def of(self, formula: Formula, number: int = 0) -> Array:
        """[row], for the class of this number."""
        return formula.numpy(*(self._value(name, number) for name in formula.reads))

    def grouped(self, key: Formula, number: int, amounts: Array) -> "Groups":
        values = self.of(key, number)
        held = np.flatnonzero(~np.isnan(values)) if values.dtype.kind == "f" else slice(None)
        return Groups.of(values[None, held], amounts[:, held])

    def _value(self, name: str, number: int) -> Array | int:
        match name:
            case "class":
                return number
            case "points":
                return self.points[number if len(self.points) > 1 else 0]
            case "mean":
                return self._means[:, number]
            case "margin":
                return self.forest.classifier.margins(self.points, number)
            case "prediction":
                return self._predictions
            case "low" | "high":
                return np.asarray(self._results[self.forest.objective.result_names().index(name)])
        return self.given[name]

    @cached_property
    def _results(self) -> list[Any]:
        return self.forest.objective.results(self.points, self.forest.scale, self.given["exposure"])

    @cached_property
    def _means(self) -> Array:
        if isinstance(own := self.forest.objective, NumberLoss):
            return own.predict(self.points, self.forest.scale)[:, None]
        return self.forest.classifier.probabilities(self.points * self.forest.scale)

    @cached_property
    def _predictions(self) -> Array:
        return self.forest.classifier.best_classes(self.points)


class Groups(NamedTuple):
    """Rows of equal keys. The sums are the number of rows, and then those of each measure."""

    keys: Array  # int64 [key, group], rising
    sums: Array  # [sum, group]

    @classmethod
    def of(cls, keys: Array, amounts: Array) -> "Groups":
        keys = keys.astype(np.int64)
        if not keys.size:
            return cls(keys, amounts)
        low = keys.min(axis=1)
        if np.prod(shape := keys.max(axis=1) - low + 1, dtype=float) <= keys.shape[1]:  # Few enough to need no sort.
            places = np.ravel_multi_index(tuple(keys - low[:, None]), shape)
            sums = np.array([np.bincount(places, own) for own in amounts])
            held = np.flatnonzero(sums[0])
            return cls(np.array(np.unravel_index(held, shape)) + low[:, None], sums[:, held])
        order = np.lexsort(keys[::-1])
        keys = keys[:, order]
        starts = np.flatnonzero(np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)))
        return cls(keys[:, starts], np.add.reduceat(amounts[:, order], starts, axis=1))

    def joined(self, *others: "Groups") -> "Groups":
        return Groups.of(*(np.concatenate(own, axis=1) for own in zip(self, *others, strict=True)))


class Sums(NamedTuple):
    """The answer to an `Aggregate`."""

    leaves: Array  # [leaf of all terms, sum]
    groups: dict[tuple[int, int], Groups]  # By the class, and the place of the key.

    def joined(self, other: "Sums") -> "Sums":
        groups = {name: own.joined(other.groups[name]) for name, own in self.groups.items()}
        return Sums(self.leaves + other.leaves, groups)


@dataclass(frozen=True)
class Aggregate:
    """The number of rows and the sum of each measure: in each leaf of the terms, and by each key for each class.

    A term's `output` is the place of its class among `classes`. A key is a whole number, or none to leave a row out.
    """

    measures: Sequence[Formula] = ()
    terms: Sequence[Term] = ()
    keys: Sequence[Formula] = ()
    classes: Sequence[int] = (0,)

    @property
    def n_leaves(self) -> int:
        return sum(len(term.points) for term in self.terms)

    def by_term(self, leaves: Array) -> list[Array]:
        """For each term, [sum, leaf]."""
        stops = np.cumsum([len(term.points) for term in self.terms], dtype=int)
        return [own.T.copy() for own in np.split(leaves, stops)[:-1]]

    def adding(self, row_of_feature: Sequence[int] | dict[int, int]) -> Callable[[Scored, Array], Sums]:
        """What answers for a batch and its codes."""
        counter = LeafCounter(self.terms, row_of_feature)

        def add(rows: Scored, codes: Array) -> Sums:
            ones, groups = np.ones(codes.shape[1]), {}
            amounts = np.empty((len(self.measures), len(self.classes), len(ones)))
            for place, number in enumerate(self.classes):
                for own, measure in zip(amounts, self.measures, strict=True):
                    own[place] = rows.of(measure, number)
                for at, key in enumerate(self.keys):
                    groups[number, at] = rows.grouped(key, number, np.vstack([ones, amounts[:, place]]))
            return Sums(counter.sums(np.ascontiguousarray(codes), ones, amounts), groups)

        return add

    def answer(self, columns: Sequence[list[Any]]) -> Sums:
        """Of the columns that an engine gave for `aggregate_query`."""
        found = np.array(columns, float)
        found = found[:, ~np.isnan(found[1])]
        (leaf, place), key = np.divmod(found[0].astype(np.intp), len(self.classes)), found[2]
        in_leaf, leaves = leaf < self.n_leaves, np.zeros((self.n_leaves, 1 + len(self.measures)))
        leaves[leaf[in_leaf & (key == 0)]] = found[3:, in_leaf & (key == 0)].T
        names = [(number, key) for number in self.classes for key in range(len(self.keys))]
        parts = (place * len(self.keys) + key)[~in_leaf]
        found = found[:, ~in_leaf][:, np.argsort(parts)]
        split = np.split(found, np.sort(parts).searchsorted(np.arange(1, len(names))), axis=1)
        return Sums(leaves, {name: Groups.of(own[1:2], own[3:]) for name, own in zip(names, split, strict=False)})


class RowCounts(NamedTuple):
    origin: str
    rows: int  # With those of weight 0.
    with_weight: int
    whole_weights: bool


class Example(NamedTuple):
    kept: list[Any]
    number: int | None  # Counted from 0. Rows in a database have none.
    target: float  # Or the number of its class.
    codes: Array  # [used feature]


class ScoredRows(Protocol):
    """Rows with a target and a weight, and a model. Each call is one pass over those whose weight is above 0.

    If a numeric target was named, the rows that lack it are left out too.
    """

    forest: Forest
    counts: RowCounts | None  # An engine knows them from the start, and Python after a pass.

    def by_points(self, measures: Sequence[Formula]) -> Iterator[Groups]:
        """In parts. The keys are each output's points and the target. The measures read only what rows bring."""

    def aggregate(self, doing: str, asked: Aggregate) -> Sums: ...

    def examples(self, number: int, wanted: Sequence[tuple[bool, int]], keep: Sequence[str]) -> list[Example]:
        """A labelled row for each of `wanted`, which says whether it has the class of this number, and its margin.

        For a number, every row has the class, and the margin is its points.
        """
