"""Branches spelt out as conditions on values: data that SQL and plain words are both made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.model.schema import FIRST_CATEGORY, MISSING, OTHER, Category, Feature
from pilzwald.model.tree import Node

# An AND of conditions: for each feature that it restricts, which codes pass.
Box = dict[int, Array]


class Tile(NamedTuple):
    """Cells of one branch that one AND of conditions describes."""

    bins: tuple[int, ...]  # For each axis, a bit for each bin inside.
    branch: int
    cells: list[int]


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
    own = tiles(features, node, np.flatnonzero(node.branch_of_cell == branch))
    return Cond(
        tuple(features[bins.feature].name for bins in node.bins),
        tuple(conditions(features, box) for tile in own if (box := tile_box(node, tile)) is not None),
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


def tile_box(node: Node, tile: Tile) -> Box | None:
    """None if no value falls in the tile."""
    passing = {}
    for bins, chosen in zip(node.bins, tile.bins, strict=True):
        passes = np.array([chosen >> bin_ & 1 for bin_ in range(bins.size)], bool)[bins.array()]
        if not passes.any():
            return None
        if not passes.all():
            passing[bins.feature] = passes
    return passing


def tiles(features: Sequence[Feature], node: Node, cells: Array) -> list[Tile]:
    """A few tiles that do not overlap and together hold `cells`. No tile spans two branches."""
    # A tile is one number: for each axis a bit for each of its bins, and above those the branch.
    shifts = [0, *accumulate(node.shape)]
    keys = [0]
    for bins, shift in zip(node.bins, shifts, strict=False):
        keys = [key | 1 << shift + bin_ for key in keys for bin_ in range(bins.size)]
    branches = node.branch_of_cell.tolist()
    found = {keys[cell] | branches[cell] << shifts[-1]: [cell] for cell in cells.tolist()}
    for bins, shift in reversed(list(zip(node.bins, shifts, strict=False))):
        axis = (1 << bins.size) - 1 << shift
        # A range must have no hole. Categories and the missing bin go with anything.
        ranges = 0 if features[bins.feature].kind.categorical else (2 << bins.of_code[-1]) - 1 << shift
        latest: dict[int, int] = {}  # For the other axes and the branch, the last tile that has them.
        for key in sorted(found):
            rest, own = key & ~axis, key & axis
            before = latest.get(rest)
            if before is not None and (not own & ranges or before & own >> 1):
                found[before | own] = found.pop(before) + found.pop(key)
                key |= before
            latest[rest] = key
    axes = [(shift, (1 << size) - 1) for shift, size in zip(shifts, node.shape, strict=False)]
    return [
        Tile(tuple(key >> shift & mask for shift, mask in axes), key >> shifts[-1], own)
        for key, own in sorted(found.items(), key=lambda item: item[1][0])
    ]
