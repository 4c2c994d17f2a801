"""Growing one tree by the classic method."""

import heapq
import itertools
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.data.training_set import TrainingSet
from pilzwald.learners.classic.binning import bin_features
from pilzwald.learners.classic.branching import cell_diffs, merged_branches, three_way_branches
from pilzwald.learners.classic.sampling import sample_side
from pilzwald.learners.classic.search import correlation_table, median_winner, score_shortlist, search
from pilzwald.learners.layout import Layout
from pilzwald.model.features import MISSING
from pilzwald.model.terms import Bins, Node, Statistics, Tree
from pilzwald.settings import Settings


class Sides(NamedTuple):
    """The numbers of the rows that reach a node."""

    targets: Array
    others: Array


class Branch(NamedTuple):
    """A place in the tree that is to become a node or a spore."""

    siblings: Array  # Its parent's children.
    number: int
    depth: int
    counts: tuple[float, float]


# Given one side's rows in a node and in one of its branches, whether that branch must wait for more.
RunsShort = Callable[[Array, Array], bool]


class TreeGrower:
    """One tree. With all rows at hand, one call of `grow` finishes it."""

    def __init__(self, output: int, target: int, layout: Layout, settings: Settings, seed: list[int]) -> None:
        self.output, self.target, self.layout, self.settings = output, target, layout, settings
        self.rng = np.random.default_rng(seed)
        self.nodes: list[Node] = []
        self.spores: list[tuple[float, float]] = []
        self.open = [Branch(np.zeros(1, np.int32), 0, 0, (0.0, 0.0))]

    def tree(self) -> Tree:
        """Branches that are still open are its last spores. Points are set later."""
        for spore, branch in enumerate(self.open, len(self.spores)):
            branch.siblings[branch.number] = ~spore
        t, u = np.array(self.spores + [branch.counts for branch in self.open]).T
        return Tree(self.output, tuple(self.nodes), np.zeros(len(t), np.int32), Statistics(t + u, t))

    def grow(self, data: TrainingSet, starts: list[Sides], stopping: threading.Event, runs_short: RunsShort) -> None:
        """From the rows of each open branch. The most mixed branch is split first, until `max_nodes` are spent."""
        self.codes, self.weights = data.codes, np.empty(0) if data.weights is None else data.weights
        waiting: list[tuple[float, int, Branch, Sides, bool]] = []
        turn = itertools.count()

        def wait(branch: Branch, sides: Sides, short: bool) -> None:
            t, u = map(self.weigh, sides)
            if not self.nodes:
                self.totals = t, u
            mixed = t * u / (t * self.totals[1] + u * self.totals[0]) if t and u else 0.0
            heapq.heappush(waiting, (-mixed, next(turn), branch._replace(counts=(t, u)), sides, short))

        for branch, sides in zip(self.open, starts, strict=True):
            wait(branch, sides, False)
        self.open = []
        while waiting:
            _, _, branch, sides, short = heapq.heappop(waiting)
            affordable = len(self.nodes) + len(self.open) < self.settings.integer("max_nodes") and not stopping.is_set()
            if affordable and short and branch.depth < self.settings.integer("max_depth"):
                self.open.append(branch)
            elif affordable and (node := self.grow_node(sides, branch.depth)):
                branch.siblings[branch.number] = len(self.nodes)
                self.nodes.append(node)
                for number, below in enumerate(self.divide(node, sides)):
                    short = any(map(runs_short, sides, below))
                    wait(Branch(node.children, number, branch.depth + 1, (0.0, 0.0)), below, short)
            else:
                branch.siblings[branch.number] = ~len(self.spores)
                self.spores.append(branch.counts)
        del self.codes, self.weights  # The next sample needs their room.

    def grow_node(self, sides: Sides, depth: int) -> Node | None:
        """The method's six steps. None means a spore."""
        settings = self.settings
        if depth >= settings.integer("max_depth") or min(map(len, sides)) < max(2, settings.integer("min_eval_fit")):
            return None
        targets, others = (self.sample(rows) for rows in sides)
        n_cat, totals = settings.integer("n_cat"), ((targets.shape[1] + 1) // 2, (others.shape[1] + 1) // 2)

        # The first repetition searches all features. The later ones judge only what it shortlists.
        everything = np.arange(len(self.codes))
        first_bins, bits = bin_features(self.codes, self.layout, everything, targets[0], others[0], n_cat)
        shortlist = search(bits, n_cat + 1, settings.integer("n_dims"), settings.integer("calcs_per_dim"), *totals)
        features = np.flatnonzero(np.bincount(shortlist[shortlist >= 0]))
        places = np.where(shortlist < 0, -1, features.searchsorted(shortlist))
        repetitions = [(first_bins, bits, shortlist)] + [
            (*bin_features(self.codes, self.layout, features, *sample, n_cat), places)
            for sample in zip(targets[1:], others[1:], strict=True)
        ]
        scores = np.array([score_shortlist(bits, n_cat + 1, listed, *totals) for _, bits, listed in repetitions])

        winner, median = median_winner(scores)
        of_code, bits, listed = repetitions[median]
        order = [axis for axis in shortlist[winner].argsort().tolist() if shortlist[winner, axis] >= 0]
        bins = tuple(self.bins_of(feature, of_code) for feature in shortlist[winner, order].tolist())
        table = correlation_table(bits, n_cat + 1, listed[winner, order]).reshape(2, *[n_cat + 1] * len(bins))
        return self.branch(bins, table[:, *(slice(own.size) for own in bins)].reshape(2, -1).astype(float))

    def sample(self, rows: Array) -> Array:
        most, n_rep = self.settings.integer("max_eval_fit"), self.settings.integer("n_rep")
        # Equal weights, as of a rare class in a sample, let rows be drawn without replacement.
        weights = self.weights if len(self.weights) and np.ptp(self.weights[rows]) else self.weights[:0]
        return sample_side(rows, weights, most, n_rep, self.rng.bit_generator.random_raw() >> 1)

    def bins_of(self, feature: int, of_code: Array) -> Bins:
        own = of_code[self.layout.starts[feature] : self.layout.starts[feature + 1]].tobytes()
        return Bins(feature, own[MISSING] + 1, own)

    def branch(self, bins: tuple[Bins, ...], table: Array) -> Node | None:
        if not cell_diffs(table[0], table[1]).any():
            return None
        if self.settings.neutral_faktor is None:
            branch_of_cell, names = merged_branches(table, self.settings.spore_diff or 0.0)
        else:
            branch_of_cell, names = three_way_branches(table, self.settings.neutral_faktor)
        return Node(bins, branch_of_cell, np.empty(len(names), np.int32), names) if len(names) > 1 else None

    def divide(self, node: Node, sides: Sides) -> list[Sides]:
        parts = []
        for rows in sides:
            cells = np.zeros(len(rows), np.int32)
            for bins in node.bins:
                extend_cells(cells, rows, self.codes[bins.feature], bins.array(), bins.size)
            ordered, bounds = sort_by_branch(rows, cells, node.branch_of_cell, len(node.children))
            parts.append([ordered[start:stop] for start, stop in itertools.pairwise(bounds.tolist())])
        return [Sides(*pair) for pair in zip(*parts, strict=True)]

    def weigh(self, rows: Array) -> float:
        return float(self.weights[rows].sum() if len(self.weights) else len(rows))


@kernel
def extend_cells(cells: Array, rows: Array, codes: Array, of_code: Array, size: int) -> None:
    for i in range(len(rows)):
        cells[i] = cells[i] * size + of_code[codes[rows[i]]]


@kernel
def sort_by_branch(rows: Array, cells: Array, branch_of_cell: Array, n_branches: int) -> tuple[Array, Array]:
    """The rows, one branch after another, and the bounds between the branches."""
    bounds = np.zeros(n_branches + 2, np.int64)
    for cell in cells:
        bounds[branch_of_cell[cell] + 2] += 1
    for branch in range(n_branches):
        bounds[branch + 2] += bounds[branch + 1]
    ordered = np.empty_like(rows)
    for i in range(len(rows)):
        branch = branch_of_cell[cells[i]]
        ordered[bounds[branch + 1]] = rows[i]
        bounds[branch + 1] += 1
    return ordered, bounds[:-1]
