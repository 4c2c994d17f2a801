"""The model so far, as the scores that it gives each row."""

from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.learners.boosting.finder import Partition
from pilzwald.learners.boosting.gradients import GRADIENT, HESSIAN, WEIGHT, Derivatives, route_and_tally
from pilzwald.learners.boosting.leaf_values import take_step
from pilzwald.learners.boosting.monotone import bin_orders, monotone_points
from pilzwald.learners.boosting.plan import StepRule
from pilzwald.learners.layout import Layout
from pilzwald.model.terms import Statistics, TableTerm
from pilzwald.threads import Threads, spans

SPAN_ROWS = 1 << 17
LEAST_NOISE = 1e-3
AMENDED = 2 / 3  # What a sample has missed shrinks as it is made good, so the whole of it would overshoot.


class Amendment(NamedTuple):
    """What all rows of a large table show of each cell, beyond what a sample of it does."""

    statistics: Statistics
    gradients: Array  # Their sum over all rows, less that over the sample.

    def apply(self, table: Array) -> None:
        table[:, 0, WEIGHT], table[:, 1, WEIGHT] = self.statistics.weights, 0
        table[:, 0, GRADIENT] += AMENDED * np.maximum(-self.gradients, 0)
        table[:, 1, GRADIENT] += AMENDED * np.maximum(self.gradients, 0)


class Ensemble:
    """Within a round, each output may be added to by one thread."""

    def __init__(
        self, data: TrainingSet, learnt: Array | bool, layout: Layout, start: Array, rule: StepRule, threads: Threads
    ) -> None:
        self.codes, self._layout, self._rule, self._threads = data.codes, layout, rule, threads
        self._monotone, self._is_single = bool(layout.directions.any()), len(start) == 1
        self._weights = np.ones(data.n_rows, np.float32) if data.weights is None else data.weights.astype(np.float32)
        self._weights *= learnt
        self.scores = data.objective.running(data, start)
        self._derivatives: dict[int, Derivatives] = {}
        mean_weight = float(self._weights.sum(dtype=float) / np.count_nonzero(self._weights))
        self.mean_weight = data.mean_weight if data.population else mean_weight
        # For each output, the sum of the gradients' sizes as of the last pass.
        self.sizes = [self.scores.first_size(output) * (mean_weight * data.n_rows) for output in range(len(start))]
        # With one output the threads share out the rows, in an even number of parts; with more, the outputs.
        parts = 2 * -(-data.n_rows // (4 * SPAN_ROWS)) if self._is_single and data.n_rows >= SPAN_ROWS else 1
        self._spans = spans(data.n_rows, -(-data.n_rows // parts))

    def derivatives(self, output: int) -> Derivatives:
        """Of many outputs, only those in use are kept."""
        if output not in self._derivatives:
            self._derivatives[output] = Derivatives(
                np.empty_like(self._weights), np.empty_like(self._weights), self._weights
            )
            self._threads.map(lambda span: self._refresh(output, *span), self._spans)
        return self._derivatives[output]

    def tally(self, output: int, partition: Partition) -> tuple[Array, Array]:
        """The table's sums over all rows, and each row's cell."""
        known, cells = (self.derivatives(output), self.codes, *partition[:2]), np.empty(len(self._weights), np.uint16)
        first, *rest = self._threads.map(
            lambda span: route_and_tally(*known, cells[slice(*span)], span[0]), self._spans
        )
        return sum(rest, first), cells

    def add(self, output: int, partition: Partition, amendment: Amendment | None = None) -> TableTerm:
        """As `step`, and gives the table with its points and its statistics."""
        table, cells = self.tally(output, partition)
        by_sign = table[:, :, WEIGHT]
        statistics = Statistics(by_sign.sum(axis=1), self.scores.cell_sums(output, cells, self._weights, by_sign))
        if amendment:
            amendment.apply(table)
        points = self._step(output, partition, table, cells)
        is_free = not (self._monotone and bin_orders(partition.axes, partition.of_code, self._layout))
        return TableTerm(output, partition.bins, points, amendment.statistics if amendment else statistics, is_free)

    def step(self, output: int, partition: Partition) -> None:
        """Give a table its points, from all rows, and add it to the scores."""
        self._step(output, partition, *self.tally(output, partition))

    def _step(self, output: int, partition: Partition, table: Array, cells: Array) -> Array:
        noise, rate = max(partition.noise, LEAST_NOISE * self.mean_weight), partition.learning_rate
        points, self.sizes[output] = take_step(
            table, noise, self._rule._replace(learning_rate=rate) if rate else self._rule
        )
        if orders := self._monotone and bin_orders(partition.axes, partition.of_code, self._layout):
            shape, masses = partition.axes[:, 1], table[:, :, HESSIAN].sum(axis=1) + 1e-3 * noise
            points = monotone_points(points.reshape(shape), masses.reshape(shape), orders).ravel()
        steps = points * self._rule.scale

        def apply(span: tuple[int, int]) -> None:
            self.scores.add(output, span[0], cells[slice(*span)], steps)
            if self._is_single:
                self._refresh(output, *span)

        self._threads.map(apply, self._spans)
        self.release(output)
        return points

    def release(self, output: int) -> None:
        if not self._is_single:
            self._derivatives.pop(output, None)

    def _refresh(self, output: int, start: int, stop: int) -> None:
        gradients, hessians, weights = self._derivatives[output]
        self.scores.fill(output, start, weights[start:stop], gradients[start:stop], hessians[start:stop])
