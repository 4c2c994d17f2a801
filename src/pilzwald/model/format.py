"""The shape of a model file, and the checks that make a file safe to score with.

Kernels index arrays with these numbers unchecked, and SQL is written from them, so every number
is held to its range here.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from pilzwald.limits import (
    MAX_CATEGORIES,
    MAX_CELLS,
    MAX_CLASSES,
    MAX_COLUMNS,
    MAX_DEPTH,
    MAX_MODEL_BYTES,
    MAX_POINTS,
)
from pilzwald.model.forest import Summary, scored_classes
from pilzwald.model.schema import FLAG_SPELLINGS, Category, Kind, Label, Spelling

FORMAT_VERSION = 2

Index = Annotated[int, Meta(ge=0, lt=2**31)]
Count = Annotated[int, Meta(ge=0, lt=2**53)]
BinNumber = Annotated[int, Meta(ge=0, lt=255)]
Whole = Annotated[int, Meta(ge=-MAX_POINTS, le=MAX_POINTS)]
Weight = Annotated[float, Meta(ge=0, le=1e100)]


def json_schema() -> dict[str, Any]:
    """What `format.schema.json` holds. It covers shapes and ranges; the checks between fields are in the code below."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(ModelRecord)}


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _rising(values: Sequence[float]) -> bool:
    return all(low < high for low, high in pairwise(values))


class _Record(msgspec.Struct, forbid_unknown_fields=True):
    pass


class FeatureRecord(_Record):
    """A column that the model may cut on, and the training rows of each of its codes."""

    name: str
    kind: Kind
    counts: list[Count]
    cuts: Annotated[list[float], Meta(max_length=MAX_CATEGORIES)] = []
    categories: Annotated[list[Category], Meta(max_length=MAX_CATEGORIES)] = []
    spelling: Spelling = msgspec.field(default_factory=Spelling)

    def __post_init__(self) -> None:
        _require(not (self.cuts if self.kind.categorical else self.categories), "values of another kind")
        _require(_rising(self.cuts), "cuts do not rise")
        _require(not self.kind.temporal or all(abs(cut) < 2**53 for cut in self.cuts), "a cut is no time")
        _require(len(set(self.categories)) == len(self.categories), "a category is repeated")
        own_type = float if self.kind is Kind.CODE else str
        _require(all(type(value) is own_type for value in self.categories), "a category of another kind")
        _require(self.kind is not Kind.FLAG or self.categories == list(FLAG_SPELLINGS), "not a flag's categories")
        _require(len(self.counts) == 2 + len(self.cuts) + len(self.categories), "not one count for each code")
        _require(any(self.counts), "no training rows")


class BinsRecord(_Record):
    """An ordered feature has `cuts`; a categorical one has `groups` of category numbers and a bin for `other`."""

    feature: Index
    size: Annotated[int, Meta(ge=1, le=255)]
    missing: BinNumber
    cuts: list[float] = []
    groups: list[list[Index]] = []
    other: BinNumber = 0

    def check(self, feature: FeatureRecord, cuts: set[float]) -> None:
        _require(max(self.missing, self.other) < self.size, "a bin that does not exist")
        if feature.kind.categorical:
            named = [index for group in self.groups for index in group]
            _require(len(self.groups) == self.size and not self.cuts, "not one group for each bin")
            _require(len(set(named)) == len(named), "a category in two bins")
            _require(all(index < len(feature.categories) for index in named), "a category that does not exist")
        else:
            _require(self.size == max(len(self.cuts), self.missing) + 1, "not one bin for each range")
            _require(self.missing <= len(self.cuts) + 1 and not self.groups, "bins that hold nothing")
            _require(_rising(self.cuts) and cuts.issuperset(self.cuts), "a cut that its feature lacks")


class NodeRecord(_Record):
    """A table of cells, the branch of each cell, and where each branch leads."""

    bins: Annotated[list[Index], Meta(min_length=1, max_length=16)]
    cells: Annotated[list[Index], Meta(min_length=1, max_length=MAX_CELLS)]
    children: list[Whole]
    names: list[Annotated[str, Meta(pattern=r"^([0-9]{1,5}|[lnr])$(?!\n)")]] = []

    def check(self, all_bins: list[BinsRecord]) -> None:
        _require(max(self.bins) < len(all_bins), "bins that do not exist")
        own = [all_bins[index] for index in self.bins]
        _require(len({bins.feature for bins in own}) == len(own), "a feature twice in one node")
        _require(len(self.cells) == math.prod(bins.size for bins in own), "not one branch for each cell")
        _require(set(self.cells) == set(range(len(self.children))), "cells and branches do not match")
        _require(len(self.names) in (0, len(self.children)), "not one name for each branch")


class TreeRecord(_Record):
    """Nodes, the root first, and the points and training rows of each spore."""

    target: Index
    nodes: list[NodeRecord]
    points: Annotated[list[Whole], Meta(min_length=1)]
    t: list[Weight]
    u: list[Weight]
    table: list[list[Weight]] = []

    def __post_init__(self) -> None:
        _require(len(self.points) == len(self.t) == len(self.u), "spores lack their counts")
        shape = [len(self.nodes[0].cells)] * 2 if len(self.nodes) == 1 else []
        _require(not self.table or list(map(len, self.table)) == shape, "not two counts for each cell")
        reached = [0 if self.nodes else ~0] + [child for node in self.nodes for child in node.children]
        _require(sorted(reached) == list(range(-len(self.points), len(self.nodes))), "branches do not form a tree")
        depths = [1] * len(self.nodes)
        for number, node in enumerate(self.nodes):
            for child in node.children:
                if child >= 0:
                    _require(child > number, "a branch leads backwards")
                    depths[child] = depths[number] + 1
        _require(max(depths, default=0) <= MAX_DEPTH, f"a tree is more than {MAX_DEPTH} nodes deep")


class SpreadRecord(_Record):
    """How one score's points lay over the training rows."""

    edges: list[Whole]
    counts: list[Count]

    def __post_init__(self) -> None:
        in_step = _rising(self.edges) and len(self.counts) == len(self.edges) + 1
        _require(in_step and any(self.counts), "edges and counts do not match")


class CutoffRecord(_Record):
    """A row is flagged if class number `target` leads the best other class by at least `lead` points."""

    target: Index
    lead: Whole
    chosen_by: str


class ModelRecord(_Record):
    """A pilzwald model."""

    format: Literal["pilzwald"]
    version: Literal[2]
    checksum: str
    target: str
    classes: Annotated[list[Label], Meta(min_length=2, max_length=MAX_CLASSES)]
    columns: Annotated[list[str], Meta(max_length=MAX_COLUMNS)]
    settings: dict[str, Label | dict[str, int]]
    summary: Summary
    scale: Annotated[float, Meta(ge=1e-100, le=1e100)]
    intercepts: list[Whole]
    features: list[FeatureRecord]
    bins: list[BinsRecord]
    trees: list[TreeRecord]
    spreads: list[SpreadRecord] = []
    cutoff: CutoffRecord | None = None
    positive: Index | None = None

    def __post_init__(self) -> None:
        self._check_classes()
        self._check_summary()
        self._check_bins()
        self._check_scores()

    def _check_classes(self) -> None:
        _require(len({type(label) for label in self.classes}) == 1, "classes of several types")
        _require(self.classes == sorted(set(self.classes)), "classes are not sorted and distinct")
        whole = [label for label in self.classes if isinstance(label, int)]
        _require(all(-(2**63) <= label < 2**63 for label in whole), "a class that does not fit 64 bits")
        _require(not self.cutoff or self.cutoff.target < len(self.classes), "a cut-off for a class that does not exist")
        _require((self.positive or 0) < len(self.classes), "a positive class that does not exist")
        _require(self.positive is not None or len(self.classes) > 2, "two classes, and neither is positive")

    def _check_summary(self) -> None:
        rows, totals = self.summary.class_rows, self.summary.class_totals
        _require(len(rows) == len(self.classes) and all(0 < n < 2**53 for n in rows), "classes lack their counts")
        _require(len(totals) == len(rows) and all(0 < total < 1e100 for total in totals), "classes lack their weights")
        if backtest := self.summary.backtest:
            _require(max(abs(backtest.last_earlier), abs(backtest.first_latest)) < 2**53, "a time that is no time")

    def _check_bins(self) -> None:
        names = [feature.name for feature in self.features]
        _require(len(set(names)) == len(names) and set(names) <= set(self.columns), "features are not the columns")
        cuts = [set(feature.cuts) for feature in self.features]
        for bins in self.bins:
            _require(bins.feature < len(self.features), "a feature that does not exist")
            bins.check(self.features[bins.feature], cuts[bins.feature])
        # A few bytes of the file become a byte for each code of a feature.
        unpacked = sum(len(self.features[bins.feature].counts) for bins in self.bins)
        _require(unpacked <= MAX_MODEL_BYTES, f"bins that unpack to more than {MAX_MODEL_BYTES:,} bytes")

    def _check_scores(self) -> None:
        scored = scored_classes(len(self.classes), self.positive)
        _require(len(self.intercepts) == len(scored), "not one intercept for each score")
        _require(len(self.spreads) in (0, len(scored)), "not one spread for each score")
        reach = dict(zip(scored, map(abs, self.intercepts), strict=True))
        for tree in self.trees:
            _require(tree.target in scored, "a tree for a class that has no score")
            reach[tree.target] += max(map(abs, tree.points))
            for node in tree.nodes:
                node.check(self.bins)
        _require(max(reach.values()) <= MAX_POINTS // 2, "points that would overflow")
