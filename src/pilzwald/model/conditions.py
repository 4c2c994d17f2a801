"""Branches spelt out as conditions on values: data that SQL and plain words are both made from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pilzwald.arrays import Array
from pilzwald.model.schema import FIRST_CATEGORY, MISSING, OTHER, Category, Feature
from pilzwald.model.tree import Node

# An AND of conditions: for each feature that it restricts, which codes pass.
Box = dict[int, Array]


@dataclass(frozen=True)
class Range:
    """`low < value <= high`, where None is no bound. With `present` false, only missing values pass."""

    feature: Feature
    low: float | None
    high: float | None
    missing: bool
    present: bool = True

    def __repr__(self) -> str:
        values = f"low={self.low}, high={self.high}" if self.present else "present=False"
        return f"Range({self.feature.name!r}, {values}, missing={self.missing})"


@dataclass(frozen=True)
class Among:
    """The value is one of `categories` or, if `negated`, any other value."""

    feature: Feature
    categories: tuple[Category, ...]
    negated: bool
    missing: bool

    def __repr__(self) -> str:
        return f"Among({self.feature.name!r}, {self.categories}, negated={self.negated}, missing={self.missing})"


Condition = Range | Among


@dataclass(frozen=True)
class Cond:
    """What sends a row down one branch: all conditions hold in one of the alternatives, which never overlap."""

    feature_names: tuple[str, ...]
    alternatives: tuple[tuple[Condition, ...], ...]


def branch_cond(features: Sequence[Feature], node: Node, branch: int) -> Cond:
    return Cond(
        tuple(features[bins.feature].name for bins in node.bins),
        tuple(conditions(features, box) for box in branch_boxes(features, node, branch)),
    )


def conditions(features: Sequence[Feature], box: Box) -> tuple[Condition, ...]:
    return tuple(condition(features[feature], passes) for feature, passes in box.items())


def condition(feature: Feature, passes: Array) -> Condition:
    """The condition that lets just these codes pass. An ordered feature's codes must be neighbours."""
    missing = bool(passes[MISSING])
    if feature.kind.categorical:
        negated = bool(passes[OTHER])
        named = np.flatnonzero(passes[FIRST_CATEGORY:] != negated)
        return Among(feature, tuple(feature.categories[index] for index in named), negated, missing)
    inside = np.flatnonzero(passes[1:])
    if not len(inside):
        return Range(feature, None, None, missing, present=False)
    bounds = (None, *feature.cuts, None)
    return Range(feature, bounds[inside[0]], bounds[inside[-1] + 1], missing)


def branch_boxes(features: Sequence[Feature], node: Node, branch: int) -> list[Box]:
    """A few boxes that do not overlap and together hold the cells of a branch."""
    return cell_boxes(features, node, node.branch_of_cell == branch)


def cell_boxes(features: Sequence[Feature], node: Node, chosen: Array) -> list[Box]:
    """A few boxes that do not overlap and together hold the chosen cells."""
    # For an ordered feature, the number of bins that hold values; 0 for a categorical one.
    ranges = [0 if features[b.feature].kind.categorical else b.of_code[-1] + 1 for b in node.bins]
    boxes = []
    for sides in _cover(chosen.reshape(node.shape), ranges):
        passing = {
            bins.feature: np.isin(np.arange(bins.size), side)[bins.array()]
            for bins, side in zip(node.bins, sides, strict=True)
        }
        if all(passes.any() for passes in passing.values()):
            boxes.append({feature: passes for feature, passes in passing.items() if not passes.all()})
    return boxes


def _cover(chosen: Array, ranges: list[int]) -> Iterator[tuple[list[int], ...]]:
    """Sets of bins, one for each axis, whose products tile `chosen`."""
    if not chosen.any():
        return
    if not ranges:
        yield ()
        return
    # Tile each slice of the first axis, then join the tiles that several slices have in common.
    owners: dict[tuple[tuple[int, ...], ...], list[int]] = {}
    for index, rest in enumerate(chosen):
        for tile in _cover(rest, ranges[1:]):
            owners.setdefault(tuple(map(tuple, tile)), []).append(index)
    for shared, indices in owners.items():
        for side in _runs(indices, ranges[0]):
            yield (side, *map(list, shared))


def _runs(indices: list[int], n_ranges: int) -> list[list[int]]:
    """Split bins where a range would have a hole. Categories and the missing bin go with anything."""
    runs = [indices[:1]]
    for index in indices[1:]:
        if index < n_ranges and index != runs[-1][-1] + 1:
            runs.append([])
        runs[-1].append(index)
    return runs
