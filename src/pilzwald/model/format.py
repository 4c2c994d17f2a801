"""The shape of a model file, and the checks that make a file safe to score with.

Kernels index arrays with these numbers unchecked, and SQL is written from them, so every number
is held to its range here.
"""

import math
import operator
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from msgspec import Meta

from pilzwald.limits import (
    MAX_CATEGORIES,
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_DEPTH,
    MAX_MODEL_BYTES,
    MAX_POINTS,
)
from pilzwald.model.features import FLAG_SPELLINGS, Category, Kind, Spelling
from pilzwald.model.forest import Origin, Summary
from pilzwald.objectives import OBJECTIVES, LogLoss
from pilzwald.objectives.base import Label

FORMAT_VERSION = 2

Index = Annotated[int, Meta(ge=0, lt=2**31)]
Count = Annotated[int, Meta(ge=0, lt=2**53)]
BinNumber = Annotated[int, Meta(ge=0, lt=255)]
Int32 = Annotated[int, Meta(ge=-MAX_POINTS, le=MAX_POINTS)]
Weight = Annotated[float, Meta(ge=0, le=1e100)]
if TYPE_CHECKING:
    from pilzwald.objectives import Objective as AnyObjective
else:
    AnyObjective = reduce(operator.or_, OBJECTIVES)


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


def _n_cells(numbers: list[int], all_bins: list[BinsRecord]) -> int:
    _require(max(numbers, default=-1) < len(all_bins), "bins that do not exist")
    _require(
        len({all_bins[number].feature for number in numbers}) == len(numbers), "a feature twice in one combination"
    )
    return math.prod(all_bins[number].size for number in numbers)


class TableRecord(_Record, tag="table"):
    """For one output, or with a null `output` for each, the points of every cell."""

    output: Index | None
    bins: Annotated[list[Index], Meta(max_length=16)]
    points: list[Annotated[list[Int32], Meta(max_length=MAX_CELLS)]]
    has_residual: bool = False

    def check(self, all_bins: list[BinsRecord]) -> None:
        _require(
            set(map(len, self.points)) == {_n_cells(self.bins, all_bins)}, "not one number of points for each cell"
        )


class NodeRecord(_Record):
    """A table of cells, the branch of each cell, and where each branch leads."""

    bins: Annotated[list[Index], Meta(min_length=1, max_length=16)]
    cells: Annotated[list[Index], Meta(min_length=1, max_length=MAX_CELLS)]
    children: list[Int32]
    names: list[Annotated[str, Meta(pattern=r"^([0-9]{1,5}|[lnr])$(?!\n)")]] = []


class TreeRecord(_Record, tag="tree"):
    """Nodes, the root first, and one list with the points of every spore."""

    output: Index
    nodes: list[NodeRecord]
    points: Annotated[list[Annotated[list[Int32], Meta(min_length=1)]], Meta(min_length=1)]

    def check(self, all_bins: list[BinsRecord]) -> None:
        reached = [0 if self.nodes else ~0] + [child for node in self.nodes for child in node.children]
        _require(sorted(reached) == list(range(-len(self.points[0]), len(self.nodes))), "branches do not form a tree")
        depths = [1] * len(self.nodes)
        for number, node in enumerate(self.nodes):
            _require(len(node.cells) == _n_cells(node.bins, all_bins), "not one branch for each cell")
            _require(set(node.cells) == set(range(len(node.children))), "cells and branches do not match")
            _require(len(node.names) in (0, len(node.children)), "not one name for each branch")
            for child in node.children:
                if child >= 0:
                    _require(child > number, "a branch leads backwards")
                    depths[child] = depths[number] + 1
        _require(max(depths, default=0) <= MAX_DEPTH, f"a tree is more than {MAX_DEPTH} nodes deep")


class StatisticsRecord(_Record):
    """One term's training rows: each leaf's weight and, shaped as the points are, its weighted sum of targets."""

    weights: list[Weight]
    sums: list[list[Annotated[float, Meta(ge=-1e200, le=1e200)]]]


class HistogramRecord(_Record):
    """How one score's points lay over the training rows."""

    edges: list[Int32]
    counts: list[Count]

    def __post_init__(self) -> None:
        in_step = _rising(self.edges) and len(self.counts) == len(self.edges) + 1
        _require(in_step and any(self.counts), "edges and counts do not match")


class CutoffRecord(_Record):
    """A row is flagged if class number `target` leads the best other class by at least `lead` points."""

    target: Index
    lead: Int32
    chosen_by: str


class ModelRecord(_Record):
    """A pilzwald model."""

    format: Literal["pilzwald"]
    version: Literal[2]
    checksum: str
    target: str
    objective: AnyObjective
    columns: Annotated[list[str], Meta(max_length=MAX_COLUMNS)]
    settings: dict[str, Label | dict[str, int]]
    summary: Summary
    scale: Annotated[float, Meta(ge=1e-100, le=1e100)]
    intercepts: list[Int32]
    features: list[FeatureRecord]
    bins: list[BinsRecord]
    terms: list[TableRecord | TreeRecord]
    statistics: list[StatisticsRecord]
    histograms: list[HistogramRecord] = []
    cutoff: CutoffRecord | None = None
    origin: Origin = msgspec.field(default_factory=Origin)

    def __post_init__(self) -> None:
        self._check_summary()
        self._check_bins()
        self._check_terms()

    def _check_summary(self) -> None:
        rows, totals = self.summary.class_rows, self.summary.class_totals
        _require(all(0 < n < 2**53 for n in rows), "classes lack their counts")
        _require(len(totals) == len(rows) and all(0 < total < 1e100 for total in totals), "classes lack their weights")
        classes = list(self.objective.classes) if isinstance(self.objective, LogLoss) else []
        _require(classes == sorted(classes), "classes are not sorted")
        _require(len(rows) == (len(classes) or 1), "classes lack their counts")
        _require(not self.cutoff or self.cutoff.target < len(classes), "a cut-off for a class that does not exist")
        _require(bool(classes) or self.summary.mean is not None, "a number lacks its mean")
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

    def _check_terms(self) -> None:
        n_outputs, reach = self.objective.n_outputs, list(map(abs, self.intercepts))
        _require(len(self.intercepts) == n_outputs, "not one intercept for each output")
        _require(len(self.histograms) <= n_outputs, "not one histogram for each output")
        _require(len(self.statistics) == len(self.terms), "terms lack their statistics")
        for term, own in zip(self.terms, self.statistics, strict=True):
            outputs = range(n_outputs) if term.output is None else [term.output]
            _require(outputs[-1] < n_outputs and len(term.points) == len(outputs), "points for no output")
            term.check(self.bins)
            sizes = [len(own.weights)] * len(outputs)
            _require(list(map(len, own.sums)) == list(map(len, term.points)) == sizes, "leaves lack their statistics")
            for output, points in zip(outputs, term.points, strict=True):
                reach[output] += max(max(points), -min(points))
        _require(max(reach) <= MAX_POINTS // 2, "points that would overflow")
