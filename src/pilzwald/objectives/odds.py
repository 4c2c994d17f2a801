"""The running scores of the log loss. They are kept as odds, so that adding a term is a product and needs no `exp`."""

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.objectives.base import Targets


class Odds:
    """A class's probability is its odds over the total. With one output, the total is 1 more than the odds."""

    def __init__(self, rows: Targets, classes: range, start: Array) -> None:
        self._labels, self._classes, self._prior = rows.labels, classes, rows.prior
        self.state = np.repeat(np.exp(start).astype(np.float32)[:, None], len(rows.labels), axis=1)
        self._total = np.empty(len(rows.labels) if len(classes) > 1 else 0, np.float32)
        self.end_round()

    def fill(self, output: int, start: int, weights: Array, gradients: Array, hessians: Array) -> None:
        odds, labels, total = self.state[output, start:], self._labels[start:], self._total[start:]
        fill_derivatives(odds, total, labels, self._classes[output], weights, gradients, hessians)

    def add(self, output: int, start: int, cells: Array, steps: Array) -> None:
        multiply_odds(self.state[output, start:], cells, steps)

    def end_round(self) -> None:
        if len(self._total):
            self.state.sum(axis=0, out=self._total)

    def first_size(self, output: int) -> float:
        share = self._prior[self._classes[output]]
        return float(2 * share * (1 - share))

    def cell_sums(self, output: int, cells: Array, weights: Array, by_sign: Array) -> Array:
        return by_sign[:, 1].copy()  # Just the rows of the class have a gradient above 0.

    def losses(self, state: Array, rows: Targets) -> Array:
        if len(state) == 1:
            return np.log((1 + state[0]) / np.where(rows.labels == self._classes[0], state[0], 1))
        return np.log(state.sum(axis=0) / state[rows.labels, np.arange(state.shape[1])])

    def scores(self, state: Array) -> Array:
        return np.log(state, dtype=float)


@kernel
def fill_derivatives(
    odds: Array, total: Array, labels: Array, label: int, weights: Array, gradients: Array, hessians: Array
) -> None:
    """A gradient is `1 - p` for a row of the class and `-p` for another, and a hessian is `p * (1 - p)`."""
    base = np.float32(0 if len(total) else 1)
    total = total if len(total) else odds
    for i in range(len(gradients)):
        share = np.float32(1) / (base + total[i])
        p, q = odds[i] * share, (total[i] - odds[i] + base) * share
        gradients[i] = (q if labels[i] == label else -p) * weights[i]
        hessians[i] = p * q * weights[i]


@kernel
def multiply_odds(odds: Array, cells: Array, steps: Array) -> None:
    factors = np.empty(len(steps), np.float32)
    for cell in range(len(steps)):
        factors[cell] = np.exp(steps[cell])
    for i in range(len(cells)):
        odds[i] = min(max(odds[i] * factors[cells[i]], np.float32(1e-15)), np.float32(1e15))
