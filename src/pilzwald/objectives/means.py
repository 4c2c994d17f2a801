"""The running scores of a loss for numbers. They are kept as standardised means, so a log link needs no `exp`."""

from typing import ClassVar, Protocol

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.objectives.base import Targets
from pilzwald.objectives.odds import multiply_odds

BLOCK = 32_768  # Rows whose temporary arrays stay in the processor's cache.


class Loss(Protocol):
    """The part of a `NumberLoss` that is needed here."""

    has_log_link: ClassVar[bool]
    fits_mean: ClassVar[bool]

    def targets(self, rows: Targets) -> Array: ...
    def means(self, scores: Array) -> Array: ...
    def deviances(self, values: Array, means: Array) -> Array: ...
    def derivatives(self, values: Array, means: Array, width: float) -> tuple[Array, Array | float]: ...


class Means:
    def __init__(self, loss: Loss, rows: Targets, start: Array) -> None:
        self._loss, self._values, self._targets = loss, rows.standardised, loss.targets(rows)[0]
        self.state = np.full((1, len(self._values)), loss.means(start)[0], np.float32)
        self._some, self._width = slice(None, None, -(-len(self._values) // 1024)), 1.0
        self._weights = rows.row_weights
        self.end_round()

    def fill(self, output: int, start: int, weights: Array, gradients: Array, hessians: Array) -> None:
        for first in range(0, len(weights), BLOCK):
            own, rows = slice(first, first + BLOCK), slice(start + first, start + min(first + BLOCK, len(weights)))
            gradient, hessian = self._loss.derivatives(self._values[rows], self.state[0, rows], self._width)
            np.multiply(gradient, weights[own], out=gradients[own])
            np.multiply(hessian, weights[own], out=hessians[own])

    def add(self, output: int, start: int, cells: Array, steps: Array) -> None:
        (multiply_odds if self._loss.has_log_link else add_steps)(self.state[0, start:], cells, steps)

    def end_round(self) -> None:
        if not self._loss.fits_mean:
            residuals = np.abs(self._values[self._some] - self.state[0, self._some])
            self._width = 1.3 * float(np.median(residuals[residuals > 0])) + 1e-3 if residuals.any() else 1e-3

    def first_size(self, output: int) -> float:
        sizes = np.abs(self._loss.derivatives(self._values, self.state[0], self._width)[0])
        return float(np.average(sizes, weights=self._weights)) + 1e-30

    def cell_sums(self, output: int, cells: Array, weights: Array, by_sign: Array) -> Array:
        return weighted_sums(cells, weights, self._targets, len(by_sign))

    def losses(self, state: Array, rows: Targets) -> Array:
        return self._loss.deviances(rows.standardised, state[0] if self._loss.fits_mean else state[0].astype(float))

    def scores(self, state: Array) -> Array:
        return np.log(state, dtype=float) if self._loss.has_log_link else state.astype(float)


@kernel
def add_steps(means: Array, cells: Array, steps: Array) -> None:
    short = steps.astype(np.float32)
    for i in range(len(cells)):
        means[i] += short[cells[i]]


@kernel
def weighted_sums(cells: Array, weights: Array, values: Array, n_cells: int) -> Array:
    sums = np.zeros(n_cells)
    for i in range(len(cells)):
        sums[cells[i]] += weights[i] * values[i]
    return sums
