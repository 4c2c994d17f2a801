"""Branches spelt out as conditions on values: data that SQL and plain words are both made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from pilzwald.arrays import Array
from pilzwald.model.features import FIRST_CATEGORY, MISSING, OTHER, Category, Feature
from pilzwald.model.terms import Bins, Node, Path
from pilzwald.model.tiling import tile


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


class Conds:
    """Spells out paths, and each node on them only once."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._features = features
        self._known: dict[int, tuple[Node, list[Cond]]] = {}  # Holding the node keeps its id from being reused.

    def along(self, path: Path) -> list[Cond]:
        for node, _ in path:
            if id(node) not in self._known:
                self._known[id(node)] = node, branch_conds(self._features, node)
        return [self._known[id(node)][1][branch] for node, branch in path]


def branch_conds(features: Sequence[Feature], node: Node) -> list[Cond]:
    """One for each branch."""

    @cache
    def spelt(bins: Bins, chosen: int) -> tuple[Condition, ...] | None:
        """None if no value passes, and no condition if all do."""
        passes = passing_codes(bins, chosen)
        if 1 not in passes:
            return None
        return (condition(features[bins.feature], np.frombuffer(passes, bool)),) if 0 in passes else ()

    tiles = tile(features, [node])
    alternatives: list[list[tuple[Condition, ...]]] = [[] for _ in node.children]
    for branch, chosen in zip(tiles.branches.tolist(), tiles.bins.tolist(), strict=True):
        parts = [part for part in map(spelt, node.bins, chosen) if part is not None]
        if len(parts) == len(node.bins):
            alternatives[branch].append(sum(parts, ()))
    names = tuple(features[bins.feature].name for bins in node.bins)
    return [Cond(names, tuple(own)) for own in alternatives]


def passing_codes(bins: Bins, chosen: int) -> bytes:
    """For each code, 1 if its bin has a bit in `chosen`, and else 0."""
    return bins.of_code.translate(bytes(chosen >> bin_ & 1 for bin_ in range(bins.size)).ljust(256))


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
