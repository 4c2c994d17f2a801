"""The model so far, as the odds that it gives each row."""

from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.growing.binning import Layout
from pilzwald.growing.finding import Cutting
from pilzwald.growing.mistakes import CURVATURE, MISTAKE, WEIGHT, Mistakes, multiply_odds, route_and_tally
from pilzwald.growing.monotone import bin_orders, monotone_points
from pilzwald.growing.plan import Stepping
from pilzwald.growing.stepping import take_step
from pilzwald.model.forest import scored_classes
from pilzwald.model.tree import RESIDUAL, Bins, Node, Tree, numbered
from pilzwald.threads import Threads, spans

SPAN_ROWS = 1 << 17
LEAST_NOISE = 1e-3
AMENDED = 2 / 3  # What a sample has missed shrinks as it is made good, so the whole of it would overshoot.


class Step(NamedTuple):
    """A table with its points."""

    cutting: Cutting
    table: Array
    branches: Array
    points: Array
    residual: bool

    def tree(self, target: int) -> Tree:
        counts = np.ascontiguousarray(self.table[:, ::-1, WEIGHT].T)
        if not len(self.cutting.axes):
            return Tree(target, (), self.points, *counts)
        count = len(self.points)
        names = (*numbered(count - 1), RESIDUAL) if self.residual else numbered(count)
        node = Node(cutting_bins(self.cutting), self.branches, np.arange(-1, -1 - count, -1, dtype=np.int32), names)
        return Tree(target, (node,), self.points, np.empty(0), np.empty(0)).with_table(counts)


class Amendment(NamedTuple):
    """What all rows of a large table show of each cell, beyond what a sample of it does."""

    t: Array
    u: Array
    errors: Array  # Their sum over all rows, less that over the sample.

    def apply(self, table: Array) -> None:
        table[:, 0, WEIGHT], table[:, 1, WEIGHT] = self.u, self.t
        table[:, 0, MISTAKE] += AMENDED * np.maximum(-self.errors, 0)
        table[:, 1, MISTAKE] += AMENDED * np.maximum(self.errors, 0)


def cutting_bins(cutting: Cutting) -> tuple[Bins, ...]:
    of_code = cutting.of_code.tobytes()
    return tuple(Bins(feature, size, of_code[a:b]) for feature, size, a, b in cutting.axes.tolist())


class Ensemble:
    """Classes are counted as in `scored_classes`. Within a round, each class may be added to by one thread."""

    def __init__(
        self, data: TrainingSet, layout: Layout, weights: Array, intercepts: Array, stepping: Stepping, threads: Threads
    ) -> None:
        self.codes, self.layout, self.stepping, self.threads = data.codes, layout, stepping, threads
        self._monotone = bool(layout.directions.any())
        self.odds = np.repeat(np.exp(intercepts).astype(np.float32)[:, None], data.n_rows, axis=1)
        self.total = np.empty(data.n_rows if data.n_classes > 2 else 0, np.float32)
        self.mistakes = [
            Mistakes(odds, self.total, (data.labels == target).view(np.uint8), weights)
            for odds, target in zip(self.odds, scored_classes(data.n_classes), strict=True)
        ]
        mean_weight = float(weights.sum(dtype=float) / np.count_nonzero(weights))
        self.mean_weight = data.mean_weight if data.whole else mean_weight
        # For each class, the sum of the errors' sizes as of the last pass.
        shares = data.prior[-len(self.odds) :]
        self.wrong: list[float] = (2 * shares * (1 - shares) * (mean_weight * data.n_rows)).tolist()
        # With two classes the threads share out the rows, in an even number of parts; with more, the classes.
        parts = 1 if len(self.total) or data.n_rows < SPAN_ROWS else 2 * -(-data.n_rows // (4 * SPAN_ROWS))
        self._spans = spans(data.n_rows, -(-data.n_rows // parts))
        self.end_round()

    def tally(self, score: int, cutting: Cutting) -> tuple[Array, Array]:
        """The table's sums over all rows, and each row's cell."""
        mistakes, cells = self.mistakes[score], np.empty(self.odds.shape[1], np.uint16)

        def count(span: tuple[int, int]) -> Array:
            return route_and_tally(mistakes, self.codes, cutting.axes, cutting.of_code, cells[slice(*span)], span[0])

        first, *others = self.threads.map(count, self._spans)
        return sum(others, first), cells

    def add(self, score: int, cutting: Cutting, amendment: Amendment | None = None) -> Step:
        """Give a table its points, from all rows, and add it to the odds."""
        mistakes, (table, cells) = self.mistakes[score], self.tally(score, cutting)
        if amendment:
            amendment.apply(table)
        noise = max(cutting.noise, LEAST_NOISE * self.mean_weight)
        stepping = self.stepping._replace(rate=cutting.rate) if cutting.rate else self.stepping
        branches, points, residual, factors, self.wrong[score] = take_step(table, noise, stepping)
        if self._monotone and (orders := bin_orders(cutting.axes, cutting.of_code, self.layout)):
            shape, masses = cutting.axes[:, 1], table[:, :, CURVATURE].sum(axis=1) + 1e-3 * noise
            of_cell = monotone_points(points[branches].reshape(shape), masses.reshape(shape), orders).ravel()
            points, residual = np.unique(of_cell), False
            branches = points.searchsorted(of_cell).astype(np.int32)
            factors = np.exp(of_cell * self.stepping.scale).astype(np.float32)
        self.threads.map(
            lambda span: multiply_odds(mistakes.odds[slice(*span)], cells[slice(*span)], factors), self._spans
        )
        return Step(cutting, table, branches, points, residual)

    def end_round(self) -> None:
        if len(self.total):
            self.odds.sum(axis=0, out=self.total)
